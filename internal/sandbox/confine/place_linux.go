package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// spare returns a new name in RunDir.
func (r *root) spare() string {
	r.spares++
	return fmt.Sprintf("%s/parts/%d", RunDir, r.spares)
}

// put makes a file. One that exists is covered, and a read-only directory is first given a writable double.
func (r *root) put(name string, content []byte) error {
	if fd, err := r.open(name); err == nil {
		unix.Close(fd)
		source := r.spare()
		if err := r.write(source, content, 0o644); err != nil {
			return err
		}
		return r.bind(r.fd, "."+source, name, readOnly)
	}
	err := r.write(name, content, 0o644)
	if !errors.Is(err, unix.EROFS) {
		return err
	}
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		fd, err := r.open(dir)
		if err != nil {
			continue
		}
		defer unix.Close(fd)
		if err := r.double(fd, dir); err != nil {
			return err
		}
		return errors.Join(r.write(name, content, 0o644), r.within(dir, seal))
	}
	return err
}

// double covers a directory with an empty one, and binds each of its entries there.
func (r *root) double(dir int, name string) error {
	entries, err := readDir(dir)
	if err != nil {
		return err
	}
	if err := r.mountNew("tmpfs", name, harmless, "mode=755"); err != nil {
		return err
	}
	for _, entry := range entries {
		inner := path.Join(name, entry.Name())
		err := r.bind(dir, entry.Name(), inner, readOnly)
		if errors.Is(err, unix.ELOOP) {
			text := make([]byte, unix.PathMax)
			n, readErr := unix.Readlinkat(dir, entry.Name(), text)
			err = errors.Join(readErr, r.add(Entry{Kind: Link, Path: inner, Source: string(text[:max(n, 0)])}))
		}
		if err != nil && !errors.Is(err, unix.ENOENT) { // The host may have removed it since.
			return err
		}
	}
	return nil
}

func readDir(dir int) ([]os.DirEntry, error) {
	fd, err := unix.Openat(dir, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), strconv.Itoa(fd))
	defer file.Close()
	return file.ReadDir(-1)
}

// serveFile binds a link over name, which leads to that file in a second view of its directory. A bind of
// the file itself would go stale when the host replaces it, and a plain link could be replaced inside.
func (r *root) serveFile(name string, attributes uint64) error {
	view, link := r.spare(), r.spare()
	if err := r.bind(r.served, "."+path.Dir(name), view, attributes); err != nil {
		return err
	}
	if err := r.add(Entry{Kind: Link, Path: link, Source: path.Join(view, path.Base(name))}); err != nil {
		return err
	}
	fd, err := r.open(link)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return r.bindOpen(fd, name, readOnly)
}
