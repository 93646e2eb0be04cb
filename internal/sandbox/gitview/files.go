package gitview

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"path"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// diskMethods is what the disk's open files have on every system.
type diskMethods interface {
	afero.File
	backend.Directory
	capability.AttrSetter
	capability.HostFile
	capability.Lockable
	capability.Yielder
}

// A diskFile adds what they have on Linux alone.
type diskFile struct{ diskMethods }

func (f diskFile) Allocate(mode uint32, offset, length int64) error {
	if allocator, ok := f.diskMethods.(capability.Allocator); ok {
		return allocator.Allocate(mode, offset, length)
	}
	return backend.PathError("allocate", f.Name(), syscall.ENOTSUP)
}

func (f diskFile) WriteAtEnd(p []byte) (int, error) {
	if appender, ok := f.diskMethods.(capability.Appender); ok {
		return appender.WriteAtEnd(p)
	}
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return f.WriteAt(p, info.Size())
}

// A workingFile is a file of the host that is open for writing. It takes no stand-in.
type workingFile struct {
	diskFile
	view *FS
}

func (f *workingFile) admit(p []byte) error {
	if hasMarker(p) {
		return backend.PathError("write", f.Name(), f.view.refuseStandIn(f.Name()))
	}
	return nil
}

func (f *workingFile) Write(p []byte) (int, error) {
	if err := f.admit(p); err != nil {
		return 0, err
	}
	return f.diskFile.Write(p)
}

func (f *workingFile) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

func (f *workingFile) WriteAt(p []byte, offset int64) (int, error) {
	if offset == 0 {
		if err := f.admit(p); err != nil {
			return 0, err
		}
	}
	return f.diskFile.WriteAt(p, offset)
}

func (f *workingFile) WriteAtEnd(p []byte) (int, error) {
	if err := f.admit(p); err != nil {
		return 0, err
	}
	return f.diskFile.WriteAtEnd(p)
}

// A directory lists what the view shows in it.
type directory struct {
	afero.File
	view    *FS
	name    string
	list    func() ([]string, error)
	listing backend.Listing
}

func (d *directory) Name() string            { return d.name }
func (d *directory) List() ([]string, error) { return d.list() }
func (d *directory) Lookup(name string) (fs.FileInfo, error) {
	return d.view.Stat(path.Join(d.name, name))
}
func (d *directory) Readdir(count int) ([]fs.FileInfo, error) { return d.listing.Infos(d, count) }
func (d *directory) Readdirnames(count int) ([]string, error) { return d.listing.Names(d, count) }

func (d *directory) Seek(offset int64, whence int) (int64, error) {
	d.listing.Rewind()
	return d.File.Seek(offset, whence)
}

// A fixedFile is open for reading, and has only what every file must: through a descriptor, nothing
// of the host's can be changed.
type fixedFile struct {
	content
	name  string
	attr  mounts.Attr
	close func() error
}

type content interface {
	io.ReadSeeker
	io.ReaderAt
}

func inMemory(name string, attr mounts.Attr, data []byte) *fixedFile {
	return &fixedFile{bytes.NewReader(data), name, attr, func() error { return nil }}
}

func (f *fixedFile) Name() string                     { return f.name }
func (f *fixedFile) Close() error                     { return f.close() }
func (f *fixedFile) Stat() (fs.FileInfo, error)       { return f.attr.Info(path.Base(f.name)), nil }
func (*fixedFile) Sync() error                        { return nil }
func (*fixedFile) Truncate(int64) error               { return syscall.EINVAL }
func (*fixedFile) Write([]byte) (int, error)          { return 0, syscall.EBADF }
func (*fixedFile) WriteAt([]byte, int64) (int, error) { return 0, syscall.EBADF }
func (*fixedFile) WriteString(string) (int, error)    { return 0, syscall.EBADF }
func (*fixedFile) Readdir(int) ([]fs.FileInfo, error) { return nil, syscall.ENOTDIR }
func (*fixedFile) Readdirnames(int) ([]string, error) { return nil, syscall.ENOTDIR }

// An arrivingFile is a private file that is being written under the name of an object.
type arrivingFile struct {
	diskFile
	store *store
	item  string
}

// Close need not be the last, so what is not whole yet is tried again later.
func (f *arrivingFile) Close() error {
	err := f.diskFile.Close()
	f.store.setWaiting(f.item, true)
	if landErr := f.store.land(f.item); landErr == nil {
		f.store.setWaiting(f.item, false)
	} else if _, refused := errors.AsType[*Refusal](landErr); refused {
		err = errors.Join(err, landErr)
	}
	return err
}
