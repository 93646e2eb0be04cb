package snapshot

import (
	"archive/tar"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A Reader is a snapshot whose manifest has been read, and whose files have not.
type Reader struct {
	Manifest
	input   io.Reader
	archive *tar.Reader
}

// Open reads the manifest.
func Open(input io.Reader) (*Reader, error) {
	r := &Reader{input: input, archive: tar.NewReader(input)}
	header, err := r.archive.Next()
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is not a snapshot: %w", err)
	case header.Name != manifestName || header.Size > maxManifest:
		return nil, fmt.Errorf("this is not a snapshot: it must start with a %s of %d MiB at most", manifestName, maxManifest>>20)
	}
	text, err := io.ReadAll(r.archive)
	if err != nil {
		return nil, damaged(err)
	}
	// The version is looked at before any error, since a newer manifest may have another shape.
	err = json.Unmarshal(text, &r.Manifest)
	switch {
	case r.Version > Version:
		return nil, fmt.Errorf("the snapshot has version %d, and this program reads up to %d: upgrade mirage-mount", r.Version, Version)
	case err != nil:
		return nil, damaged(err)
	case r.Version < 1:
		return nil, damaged(errors.New("it has no version"))
	}
	return r, nil
}

func damaged(err error) error { return fmt.Errorf("the snapshot is damaged: %w", err) }

// Restore puts the files into the empty mounts that have their prefixes, as far as their capacity
// allows. The files of a mount that is not in the list are passed over.
func (r *Reader) Restore(list []mounts.Mount) (err error) {
	views := map[string]*dispatcher.View{}
	for i, prefix := range r.Mounts {
		base := fmt.Sprintf("mounts/%d", i)
		views[base] = nil
		if at := slices.IndexFunc(list, func(m mounts.Mount) bool { return m.Prefix == prefix }); at >= 0 {
			if views[base], err = alone(list[at]); err != nil {
				return err
			}
		}
	}
	// A directory gets its mode and time last, since filling it would change them.
	var dirs []entry
	for {
		header, err := r.archive.Next()
		if err != nil {
			return damaged(fmt.Errorf("it breaks off before its end: %w", err))
		}
		if header.Name == endName {
			break
		}
		e, err := place(header, views)
		if err == nil && e.view != nil {
			if err = e.make(r.archive); header.Typeflag == tar.TypeDir {
				dirs = append(dirs, entry{e.view, e.name, "", &tar.Header{Mode: header.Mode, ModTime: header.ModTime}})
			}
		}
		if err != nil {
			return fmt.Errorf("cannot load %q: %w", header.Name, err)
		}
	}
	for _, dir := range slices.Backward(dirs) {
		err = cmp.Or(err, dir.setAttrs())
	}
	_, rest := io.Copy(io.Discard, r.input)
	return cmp.Or(err, rest)
}

// An entry is a file of the archive at its place in a mount.
type entry struct {
	view *dispatcher.View
	// name is the path in the mount, and original that of the file that a hard link shares.
	name, original string
	header         *tar.Header
}

func place(header *tar.Header, views map[string]*dispatcher.View) (entry, error) {
	base, name := split(header.Name)
	view, known := views[base]
	e := entry{view: view, name: name, header: header}
	if header.Typeflag == tar.TypeLink {
		var linkBase string
		linkBase, e.original = split(header.Linkname)
		known = known && linkBase == base
	}
	if !known {
		return entry{}, errors.New("it does not lie in a mount of the manifest")
	}
	return e, nil
}

// split gives no base for a name that is not clean, such as one with "..".
func split(name string) (base, inner string) {
	name = strings.TrimSuffix(name, "/")
	parts := strings.SplitN(name, "/", 3)
	if len(parts) < 2 || name != path.Clean(name) {
		return "", ""
	}
	return path.Join(parts[:2]...), "/" + path.Join(parts[2:]...)
}

func (e entry) make(content io.Reader) (err error) {
	switch e.header.Typeflag {
	case tar.TypeLink:
		return e.view.Link(e.original, e.name)
	case tar.TypeSymlink:
		if err := e.view.Symlink(e.header.Linkname, e.name); err != nil {
			return err
		}
		return e.view.Lchtimes(e.name, e.header.ModTime, e.header.ModTime)
	case tar.TypeDir:
		if e.name != "/" {
			err = e.view.Mkdir(e.name, 0o700)
		}
		return cmp.Or(err, e.setXattrs())
	case tar.TypeFifo:
		err = e.view.Mknod(e.name, fs.ModeNamedPipe|0o600)
	case tar.TypeReg:
		err = e.fill(content)
	default:
		return errors.New("a snapshot holds no file of this kind")
	}
	return cmp.Or(err, e.setXattrs(), e.setAttrs())
}

func (e entry) fill(content io.Reader) error {
	file, err := e.view.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return cmp.Or(err, file.Close())
}

func (e entry) setXattrs() (err error) {
	for record, value := range e.header.PAXRecords {
		if key, ok := strings.CutPrefix(record, xattrRecord); ok {
			err = cmp.Or(err, e.view.SetXattr(e.name, key, []byte(value), 0))
		}
	}
	return err
}

func (e entry) setAttrs() error {
	mode := posix.FileMode(uint32(e.header.Mode&0o7777)) &^ fs.ModeType
	return cmp.Or(e.view.Chmod(e.name, mode), e.view.Chtimes(e.name, e.header.ModTime, e.header.ModTime))
}
