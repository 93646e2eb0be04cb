package disk

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	mode := permissions(perm)
	return backend.PathError("mkdir", name, f.makeNode(name, mode, func(dir int, base string) error {
		return unix.Mkdirat(dir, base, mode)
	}))
}

// makeNode calls create, then gives back what the umask took from the mode. A new
// directory keeps the set-group-ID bit that it inherits.
func (f *FS) makeNode(name string, mode uint32, create func(dir int, base string) error) error {
	return f.at(name, func(dir int, base string) error {
		if err := create(dir, base); err != nil {
			return err
		}
		var st unix.Stat_t
		if unix.Fstatat(dir, base, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			return nil // somebody has moved it already
		}
		made := uint32(st.Mode) & permissionBits //nolint:unconvert // the type differs between systems
		if wanted := mode | made&unix.S_ISGID; made != wanted {
			_ = f.chmod(name, wanted) // a filesystem without modes refuses, and the node is made
		}
		return nil
	})
}

// MkdirAll makes a directory and its missing parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// SymlinkIfPossible makes a symbolic link to target.
func (f *FS) SymlinkIfPossible(target, name string) error {
	return backend.PathError("symlink", name, f.at(name, func(dir int, base string) error {
		return unix.Symlinkat(target, dir, base)
	}))
}

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	return backend.PathError("remove", name, f.at(name, func(dir int, base string) error {
		if base == "." {
			return unix.EBUSY
		}
		err := unix.Unlinkat(dir, base, 0)
		if !errors.Is(err, unlinkedDirectory) {
			return err
		}
		if dirErr := unix.Unlinkat(dir, base, unix.AT_REMOVEDIR); !errors.Is(dirErr, unix.ENOTDIR) {
			return dirErr
		}
		return err
	}))
}

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }

// A pairCall is a system call on two names, each in a directory.
type pairCall func(oldDir int, oldBase string, newDir int, newBase string) error

func (f *FS) atBoth(op, oldname, newname string, call pairCall) error {
	return backend.LinkError(op, oldname, newname, f.at(oldname, func(oldDir int, oldBase string) error {
		return f.at(newname, func(newDir int, newBase string) error {
			return call(oldDir, oldBase, newDir, newBase)
		})
	}))
}

// Rename moves a file or directory, replacing what rename(2) would.
func (f *FS) Rename(oldname, newname string) error {
	return f.rename(oldname, newname, unix.Renameat)
}

func (f *FS) rename(oldname, newname string, call pairCall) error {
	if err := f.atBoth("rename", oldname, newname, call); err != nil {
		return err
	}
	f.noteMove(oldname, newname)
	return nil
}

// Link implements [mounts.HardLinker].
func (f *FS) Link(oldname, newname string) error {
	var old unix.Stat_t
	if err := f.lstat(oldname, &old); err != nil { // link(2) looks the old name up first
		return backend.PathError("lstat", oldname, err)
	}
	return f.links.link(&old, oldname, newname, func() error { return f.atBoth("link", oldname, newname, linkAt) })
}

func linkAt(oldDir int, oldBase string, newDir int, newBase string) error {
	return unix.Linkat(oldDir, oldBase, newDir, newBase, 0)
}
