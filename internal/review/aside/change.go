package aside

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// existing stands for the kind of the file that is there.
const existing Kinds = 0

// isReserved is true of the names under which files are made ready to land, and so must be out of reach.
func isReserved(name string) bool { return strings.Contains(name, stage.Reserved) }

// guards reports whether the border guards a file of some kind at name, or the one that is there.
func (f *FS) guards(name string, kind Kinds) bool {
	guarded := f.border.Guards(name)
	switch {
	case guarded == 0:
		return false
	case guarded&kind != 0:
		return true
	}
	attr, err := f.look(name)
	return err != nil || attr != nil && guarded&KindOf(attr.Mode) != 0
}

// isLinked reports whether any of a file's hard links is guarded.
func (f *FS) isLinked(links detail.Links) bool {
	if links == nil {
		return false
	}
	names, err := links.Names()
	return err != nil || slices.ContainsFunc(names, func(name string) bool { return f.border.Guards(name)&Files != 0 })
}

func (f *FS) isLinkedAt(name string) bool {
	attr, _ := f.look(name) // the change itself reports it
	return attr != nil && f.isLinked(attr.Links)
}

// direct makes a change in the base, and reports whether that was the whole of it.
func (f *FS) direct(name string, kind Kinds, change func() error) (done bool, err error) {
	if isReserved(name) {
		return true, backend.PathError("change", name, syscall.EPERM)
	}
	if f.keepsNow(name) != stage.KeepsNothing {
		return false, nil
	}
	f.changes.RLock()
	defer f.changes.RUnlock()
	if f.keeps(name) != stage.KeepsNothing || f.guards(name, kind) {
		return false, nil
	}
	err = change()
	return !isAbsent(err) || f.keeps(path.Dir(name)) == stage.KeepsNothing, err
}

// sideFor returns the side that is to take a change, and makes the base ready if it is that.
//
// Preconditions: the caller has the turn.
func (f *FS) sideFor(name string, kind Kinds) (afero.Fs, error) {
	if f.holder(name, f.keeps(name)) != f.base || f.guards(name, kind) || f.isLinkedAt(name) {
		return f.stagedFor(name)
	}
	if kind == existing || f.keeps(path.Dir(name)) == stage.KeepsNothing {
		return f.base, nil
	}
	made, err := f.makeWay(path.Dir(name))
	if err != nil || made {
		return f.base, err
	}
	return f.stagedFor(name)
}

// change makes a change to one name, on the side where it belongs.
func (f *FS) change(name string, kind Kinds, change func(side afero.Fs) error) error {
	name = backend.Clean(name)
	done, err := f.direct(name, kind, func() error {
		if kind == existing && f.isLinkedAt(name) {
			return errLinked
		}
		return change(f.base)
	})
	if done && !errors.Is(err, errLinked) {
		return err
	}
	return f.inTurn(func() error {
		side, err := f.sideFor(name, kind)
		if err != nil {
			return err
		}
		if side == f.base {
			return change(side)
		}
		if err := f.inStage(name, func() error { return change(side) }); err != nil {
			return err
		}
		f.settle(name)
		return nil
	})
}

// inStage runs a change that may have the stage copy the file at name.
func (f *FS) inStage(name string, change func() error) error {
	before, _ := f.look(name) // the change itself reports it
	err := change()
	if before != nil {
		f.succeed(before.ID(), name)
	}
	f.settleSoon()
	return err
}

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	return f.change(name, Dirs, func(side afero.Fs) error { return f.mkdir(side, name, perm) })
}

// mkdir takes back the removal of a directory that the base still has.
func (f *FS) mkdir(side afero.Fs, name string, perm fs.FileMode) error {
	if side != f.base {
		if kept, _ := attrOf(lstat(f.base, name)); isDir(kept) {
			perm = kept.Mode
		}
	}
	return side.Mkdir(name, perm)
}

// MkdirAll makes a directory and its missing parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// SymlinkIfPossible makes a symbolic link to target.
func (f *FS) SymlinkIfPossible(target, name string) error {
	return f.change(name, Links, func(side afero.Fs) error { return makeSymlink(side, target, name) })
}

func makeSymlink(fsys afero.Fs, target, name string) error {
	if linker, ok := fsys.(afero.Linker); ok {
		return linker.SymlinkIfPossible(target, name)
	}
	return backend.PathError("symlink", name, syscall.EPERM)
}

// Mknod implements [mounts.NodeMaker].
func (f *FS) Mknod(name string, mode fs.FileMode) error {
	return f.change(name, Links, func(side afero.Fs) error { return mknod(side, name, mode) })
}

func mknod(fsys afero.Fs, name string, mode fs.FileMode) error {
	if maker, ok := fsys.(mounts.NodeMaker); ok {
		return maker.Mknod(name, mode)
	}
	return backend.PathError("mknod", name, syscall.EPERM)
}

// Chmod sets the permission bits.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.change(name, existing, func(side afero.Fs) error { return side.Chmod(name, mode) })
}

// Chown sets the owner and group.
func (f *FS) Chown(name string, uid, gid int) error {
	return f.change(name, existing, func(side afero.Fs) error { return side.Chown(name, uid, gid) })
}

// Chtimes sets the access and modification times.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	return f.change(name, existing, func(side afero.Fs) error { return side.Chtimes(name, atime, mtime) })
}

// SetXattr implements [mounts.Xattrer].
func (f *FS) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) error {
	return f.changeXattr(name, func(side mounts.Xattrer) error { return side.SetXattr(name, attr, value, flags) })
}

// RemoveXattr implements [mounts.Xattrer].
func (f *FS) RemoveXattr(name, attr string) error {
	return f.changeXattr(name, func(side mounts.Xattrer) error { return side.RemoveXattr(name, attr) })
}

func (f *FS) changeXattr(name string, change func(mounts.Xattrer) error) error {
	return f.change(name, existing, func(side afero.Fs) error {
		if capable, ok := side.(mounts.Xattrer); ok {
			return change(capable)
		}
		return backend.PathError("setxattr", name, syscall.ENOTSUP)
	})
}

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	name = backend.Clean(name)
	done, err := f.direct(name, existing, func() error {
		err := f.base.Remove(name)
		if err == nil {
			f.loseName(name)
		}
		return err
	})
	if !done {
		err = f.inTurn(func() error { return f.remove(name) })
	}
	if err == nil {
		f.passed(name)
	}
	return err
}

// Preconditions: the caller has the turn.
func (f *FS) remove(name string) error {
	if f.keeps(name) == stage.KeepsNothing {
		before, err := f.look(name)
		if err != nil {
			return err
		}
		if before == nil || !f.guards(name, existing) || f.border.Judge(f.removalOf(name, before)).Lands {
			f.orphan(name)
			return f.base.Remove(name)
		}
	}
	s, err := f.stagedFor(name)
	if err != nil {
		return err
	}
	f.orphan(name)
	if err := s.Remove(name); err != nil {
		return err
	}
	f.settleSoon()
	f.settle(name)
	return nil
}

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }
