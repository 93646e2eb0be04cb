package interp

import (
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
)

// shellFS adds the working directory and the files under /dev to the host's files.
type shellFS struct {
	sh   *shell
	host command.FS
}

var _ command.FS = shellFS{}

func (sh *shell) files() shellFS                  { return sh.filesOf(sh.runner.config.Host.FS()) }
func (sh *shell) filesOf(host command.FS) shellFS { return shellFS{sh, host} }

// abs leaves an empty name as it is, for the host to refuse with ENOENT.
func (f shellFS) abs(name string) string {
	if name == "" || name[0] == '/' {
		return name
	}
	return strings.TrimSuffix(f.sh.dir, "/") + "/" + name
}

// descriptorPath returns the descriptor that a name such as /dev/stdin stands for.
func descriptorPath(name string) (fd int, ok bool) {
	switch name {
	case "/dev/stdin":
		return 0, true
	case "/dev/stdout":
		return 1, true
	case "/dev/stderr":
		return 2, true
	}
	for _, dir := range [...]string{"/dev/fd/", "/proc/self/fd/"} {
		if number, ok := strings.CutPrefix(name, dir); ok {
			fd, err := strconv.Atoi(number)
			return fd, err == nil
		}
	}
	return 0, false
}

func isDevicePath(name string) bool {
	_, ok := descriptorPath(name)
	return ok || stream.Device(name) != nil
}

// device returns the stream that a name under /dev stands for, or nil for any other name.
func (f shellFS) device(name string) (*stream.Stream, error) {
	fd, ok := descriptorPath(name)
	if !ok && name != "" {
		return stream.Device(name), nil
	}
	if s := f.sh.fds.get(fd); ok && s != nil {
		return s, nil
	}
	return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
}

func (f shellFS) openStream(name string, flag int, perm fs.FileMode) (*stream.Stream, error) {
	if s, err := f.device(name); err != nil {
		return nil, err
	} else if s != nil {
		return s.Share(), nil
	}
	file, err := f.host.OpenFile(f.abs(name), flag, perm)
	if err != nil {
		return nil, err
	}
	return stream.File(file), nil
}

func (f shellFS) OpenFile(name string, flag int, perm fs.FileMode) (command.File, error) {
	if s, err := f.device(name); err != nil {
		return nil, err
	} else if s != nil {
		return s.Share().Open(f.sh.ctx), nil
	}
	return f.host.OpenFile(f.abs(name), flag, perm)
}

func (f shellFS) ReadFiles(names []string, opts command.ReadOptions) []command.Content {
	var ordinary []string
	for _, name := range names {
		if !isDevicePath(name) {
			ordinary = append(ordinary, f.abs(name))
		}
	}
	read := f.host.ReadFiles(ordinary, opts)
	if len(ordinary) == len(names) {
		return read
	}
	contents := make([]command.Content, len(names))
	for i, name := range names {
		if isDevicePath(name) {
			contents[i].Skipped = true
		} else {
			contents[i], read = read[0], read[1:]
		}
	}
	return contents
}

func (f shellFS) describe(name string, ordinary func(string) (mounts.Attr, error)) (mounts.Attr, error) {
	if s, err := f.device(name); err != nil {
		return mounts.Attr{}, err
	} else if s != nil {
		return s.Attr()
	}
	return ordinary(f.abs(name))
}

func (f shellFS) Stat(name string) (mounts.Attr, error)  { return f.describe(name, f.host.Stat) }
func (f shellFS) Lstat(name string) (mounts.Attr, error) { return f.describe(name, f.host.Lstat) }

func (f shellFS) Realpath(name string) (string, error) {
	if s, err := f.device(name); s != nil || err != nil {
		return name, err
	}
	return f.host.Realpath(f.abs(name))
}

func (f shellFS) Access(name string, use command.Use) error {
	s, err := f.device(name)
	switch {
	case s == nil && err == nil:
		return f.host.Access(f.abs(name), use)
	case s != nil && use&command.Execute != 0:
		return syscall.EACCES
	}
	return err
}

func (f shellFS) ReadDir(name string) ([]command.Entry, error) {
	if isDevicePath(name) {
		return nil, syscall.ENOTDIR
	}
	return f.host.ReadDir(f.abs(name))
}

func (f shellFS) Readlink(name string) (string, error) {
	if isDevicePath(name) {
		return "", syscall.EINVAL
	}
	return f.host.Readlink(f.abs(name))
}

func (f shellFS) Chtimes(name string, atime, mtime time.Time) error {
	if isDevicePath(name) {
		return nil
	}
	return f.host.Chtimes(f.abs(name), atime, mtime)
}

func (f shellFS) Lchtimes(name string, atime, mtime time.Time) error {
	return f.host.Lchtimes(f.abs(name), atime, mtime)
}

func (f shellFS) Statfs(name string) (capability.Usage, string, error) {
	return f.host.Statfs(f.abs(name))
}
func (f shellFS) Mkdir(name string, perm fs.FileMode) error { return f.host.Mkdir(f.abs(name), perm) }
func (f shellFS) Symlink(text, name string) error           { return f.host.Symlink(text, f.abs(name)) }
func (f shellFS) Unlink(name string) error                  { return f.host.Unlink(f.abs(name)) }
func (f shellFS) Rmdir(name string) error                   { return f.host.Rmdir(f.abs(name)) }
func (f shellFS) Chmod(name string, mode fs.FileMode) error { return f.host.Chmod(f.abs(name), mode) }

func (f shellFS) Link(oldname, newname string) error {
	return f.host.Link(f.abs(oldname), f.abs(newname))
}

func (f shellFS) Rename(oldname, newname string, flags mounts.RenameFlags) error {
	return f.host.Rename(f.abs(oldname), f.abs(newname), flags)
}

func (f shellFS) CheckRename(oldname, newname string) error {
	return f.host.CheckRename(f.abs(oldname), f.abs(newname))
}
