package dispatcher

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// This file holds the rest of afero's interfaces, each made of judged calls.

var (
	_ afero.Fs           = (*View)(nil)
	_ afero.Symlinker    = (*View)(nil)
	_ mounts.HardLinker  = (*View)(nil)
	_ mounts.FlagRenamer = (*View)(nil)
	_ mounts.NodeMaker   = (*View)(nil)
	_ mounts.Xattrer     = (*View)(nil)
)

// Name names this kind of afero.Fs.
func (*View) Name() string { return "mirage" }

// Open opens a file for reading.
func (v *View) Open(name string) (afero.File, error) { return v.OpenFile(name, os.O_RDONLY, 0) }

// Create makes or empties a file, and opens it for reading and writing. A new one has mode 0644.
func (v *View) Create(name string) (afero.File, error) {
	return v.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
}

// MkdirAll makes a directory and those above it that are missing.
func (v *View) MkdirAll(name string, perm fs.FileMode) error {
	err := v.Mkdir(name, perm)
	if parent, _ := path.Split(strings.TrimRight(name, "/")); errors.Is(err, fs.ErrNotExist) && parent != "" {
		if err := v.MkdirAll(parent, perm); err != nil {
			return err
		}
		err = v.Mkdir(name, perm)
	}
	if errors.Is(err, fs.ErrExist) {
		info, statErr := v.Stat(name)
		if statErr != nil || !info.IsDir() {
			return &fs.PathError{Op: "mkdir", Path: name, Err: syscall.ENOTDIR}
		}
		return nil
	}
	return err
}

// Remove removes a file or an empty directory.
func (v *View) Remove(name string) error {
	t, err := v.current().resolve(name, theName)
	if err == nil && t.isDir() {
		return v.Rmdir(name)
	}
	return v.Unlink(name)
}

// RemoveAll removes all that it may of a tree, and returns the first error. Hidden entries
// stay, and so do the directories that hold them.
func (v *View) RemoveAll(name string) error {
	err := v.Remove(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if !errors.Is(err, syscall.ENOTEMPTY) || isDots(name) {
		return err
	}
	entries, err := v.ReadDir(name)
	for _, e := range entries {
		err = cmp.Or(err, v.RemoveAll(name+"/"+e.Name))
	}
	if err != nil {
		return err
	}
	return v.Rmdir(name)
}

// LstatIfPossible is Lstat.
func (v *View) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := v.Lstat(name)
	return info, true, err
}

// SymlinkIfPossible is Symlink.
func (v *View) SymlinkIfPossible(text, name string) error { return v.Symlink(text, name) }

// ReadlinkIfPossible is Readlink.
func (v *View) ReadlinkIfPossible(name string) (string, error) { return v.Readlink(name) }
