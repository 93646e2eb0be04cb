// Package backend holds the parts of afero.Fs and afero.File that are the same for
// every backend.
package backend

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"
)

// The limits that Linux puts on a name and on a link's target, in bytes.
const (
	MaxName   = 255
	MaxTarget = 4095
)

// Permissions are the mode bits that Chmod sets.
const Permissions = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// CreateFlags are the flags of afero.Fs.Create.
const CreateFlags = os.O_RDWR | os.O_CREATE | os.O_TRUNC

// Clean returns name as a clean absolute path; ".." stops at the root. It does not
// allocate for a name that is one already.
func Clean(name string) string {
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	return path.Clean(name)
}

// Split returns the directory and last name of a clean absolute path. The root's last
// name is "".
func Split(name string) (dir, base string) {
	slash := strings.LastIndexByte(name, '/')
	return name[:max(slash, 1)], name[slash+1:]
}

// Readable reports whether open flags allow reading.
func Readable(flag int) bool { return flag&syscall.O_ACCMODE != os.O_WRONLY }

// Writable reports whether open flags allow writing.
func Writable(flag int) bool { return flag&syscall.O_ACCMODE != os.O_RDONLY }

// PathError wraps err with the call and its path. It returns nil for nil.
func PathError(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// LinkError wraps err with the call and its two paths. It returns nil for nil.
func LinkError(op, oldname, newname string, err error) error {
	if err == nil {
		return nil
	}
	return &os.LinkError{Op: op, Old: oldname, New: newname, Err: err}
}

// MkdirAll makes a directory and its missing parents, with Mkdir and Stat.
func MkdirAll(fsys afero.Fs, name string, perm fs.FileMode) error {
	name = Clean(name)
	err := fsys.Mkdir(name, perm)
	if errors.Is(err, fs.ErrNotExist) && name != "/" {
		if err := MkdirAll(fsys, path.Dir(name), perm); err != nil {
			return err
		}
		err = fsys.Mkdir(name, perm)
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := fsys.Stat(name)
	if err == nil && !info.IsDir() {
		return PathError("mkdir", name, syscall.ENOTDIR)
	}
	return err
}

// RemoveAll removes a tree from a backend that follows no links. A missing one is no error.
func RemoveAll(fsys afero.Fs, name string) error {
	name = Clean(name)
	err := fsys.Remove(name)
	if errors.Is(err, syscall.ENOTEMPTY) {
		err = removeChildren(fsys, name)
		if err == nil {
			err = fsys.Remove(name)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func removeChildren(fsys afero.Fs, dir string) error {
	names, err := Names(fsys, dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := RemoveAll(fsys, path.Join(dir, name)); err != nil {
			return err
		}
	}
	return nil
}

// Names returns the names in a directory, in no particular order.
func Names(fsys afero.Fs, dir string) ([]string, error) {
	f, err := fsys.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return f.Readdirnames(-1)
}
