// Package single is a backend whose root is one file or symbolic link of the host, and no directory.
package single

import (
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// FS shows whatever has one name in a directory, also after the host has replaced it.
type FS struct {
	dir  *disk.FS
	name string
}

var _ interface {
	afero.Fs
	afero.LinkReader
	mounts.Describer
} = (*FS)(nil)

// Open follows the links above the file, now and never again.
func Open(name string) (*FS, error) {
	dir, err := disk.Open(path.Dir(name))
	if err != nil {
		return nil, err
	}
	return &FS{dir, "/" + path.Base(name)}, nil
}

// at keeps every path to the one file, even if the host has made it a directory.
func at[T any](f *FS, name string, do func(string) (T, error)) (result T, err error) {
	if path.Clean("/"+name) != "/" {
		return result, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	return do(f.name)
}

func (f *FS) change(name string, do func(string) error) error {
	_, err := at(f, name, func(name string) (struct{}, error) { return struct{}{}, do(name) })
	return err
}

// Root returns the file's path on the host.
func (f *FS) Root() string { return path.Join(f.dir.Root(), f.name) }

// Close releases the directory.
func (f *FS) Close() error { return f.dir.Close() }

// Name implements [afero.Fs].
func (*FS) Name() string { return "file" }

// Traits implements [mounts.Describer].
func (f *FS) Traits() mounts.Traits { return mounts.Traits{NoFollow: true} }

// Stat describes the file, or the link itself.
func (f *FS) Stat(name string) (fs.FileInfo, error) { return at(f, name, f.dir.Stat) }

// ReadlinkIfPossible implements [afero.LinkReader].
func (f *FS) ReadlinkIfPossible(name string) (string, error) {
	return at(f, name, f.dir.ReadlinkIfPossible)
}

// OpenFile implements [afero.Fs].
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if flag&syscall.O_DIRECTORY != 0 {
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.ENOTDIR}
	}
	return at(f, name, func(name string) (afero.File, error) { return f.dir.OpenFile(name, flag, perm) })
}

// Open implements [afero.Fs].
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// Create implements [afero.Fs].
func (f *FS) Create(name string) (afero.File, error) { return at(f, name, f.dir.Create) }

// Chmod implements [afero.Fs].
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.change(name, func(name string) error { return f.dir.Chmod(name, mode) })
}

// Chown implements [afero.Fs].
func (f *FS) Chown(name string, uid, gid int) error {
	return f.change(name, func(name string) error { return f.dir.Chown(name, uid, gid) })
}

// Chtimes implements [afero.Fs].
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	return f.change(name, func(name string) error { return f.dir.Chtimes(name, atime, mtime) })
}

// Mkdir fails, as all calls on names do.
func (*FS) Mkdir(string, fs.FileMode) error { return syscall.ENOTDIR }

// MkdirAll fails.
func (*FS) MkdirAll(string, fs.FileMode) error { return syscall.ENOTDIR }

// Remove fails.
func (*FS) Remove(string) error { return syscall.EBUSY }

// RemoveAll fails.
func (*FS) RemoveAll(string) error { return syscall.EBUSY }

// Rename fails.
func (*FS) Rename(string, string) error { return syscall.EBUSY }
