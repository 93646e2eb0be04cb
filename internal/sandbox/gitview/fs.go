package gitview

import (
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// FS is the view of one directory. It does not embed that, so that no method of the disk's goes around it.
type FS struct {
	set          *Set
	disk         Disk
	prefix, root string
	// ofProject is set for a part of the project's repository that lies outside the project.
	ofProject bool
}

var _ interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	mounts.FlagRenamer
	mounts.NodeMaker
	mounts.Xattrer
	mounts.Watchable
	capability.Statfser
	capability.CaseIgnorer
	capability.Reshaper
	capability.Rooted
} = (*FS)(nil)

// outer returns the workspace's name for a path in the view.
func (f *FS) outer(inner string) string {
	switch {
	case inner == "/":
		return f.prefix
	case f.prefix == "/":
		return inner
	}
	return f.prefix + inner
}

// Name returns the disk's name.
func (f *FS) Name() string { return f.disk.Name() }

// Root returns the directory's path on the host.
func (f *FS) Root() string { return f.disk.Root() }

// Traits implements [mounts.Describer].
func (f *FS) Traits() mounts.Traits { return f.disk.Traits() }

// Statfs implements [capability.Statfser].
func (f *FS) Statfs() (capability.Usage, error) { return f.disk.Statfs() }

// MayIgnoreCase implements [capability.CaseIgnorer].
func (f *FS) MayIgnoreCase(dir string) bool { return f.disk.MayIgnoreCase(dir) }

// Reshapes implements [capability.Reshaper].
func (f *FS) Reshapes(name string) capability.Reshaping {
	switch at := f.locate(name); {
	case at.inStore():
		return capability.Absorbed
	case at != nil && at.file != nil:
		return capability.Rewritten
	}
	return capability.Kept
}

// failure gives an error the caller's name for the file.
func failure(op, name string, err error) error {
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // only the outermost is replaced
		err = inner.Err
	}
	return backend.PathError(op, name, err)
}

// Stat describes a file, or a symbolic link itself.
func (f *FS) Stat(name string) (fs.FileInfo, error) {
	at := f.locate(name)
	if at == nil {
		return f.disk.Stat(name)
	}
	attr, err := f.set.stat(at)
	if err != nil {
		return nil, failure("lstat", name, err)
	}
	return attr.Info(path.Base(name)), nil
}

func (s *Set) stat(at *spot) (mounts.Attr, error) {
	switch {
	case at.store != nil:
		found, err := at.store.find(at.item)
		return found.attr, err
	case at.file != nil:
		if shown, err := s.show(at); shown != nil || err != nil {
			return shown.attrOrZero(), err
		}
	case at.inner == "info":
		at.worktree.makeRoomForPatterns()
	}
	return s.files.attr(at.path)
}

// LstatIfPossible is Stat.
func (f *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.Stat(name)
	return info, true, err
}

// Create makes or empties a file and opens it for reading and writing.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o644)
}

// Open opens a file or directory for reading.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

func changes(flag int) bool { return backend.Writable(flag) || flag&os.O_CREATE != 0 }

// OpenFile opens a file or directory.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if shown, err := f.masked(name); err != nil {
		return nil, failure("open", name, err)
	} else if shown != nil && (backend.Writable(flag) || flag&os.O_EXCL != 0) {
		return nil, failure("open", name, f.keepMasked(name))
	} else if shown != nil {
		return inMemory(name, shown.attr, shown.data), nil
	}
	at := f.locate(name)
	if at == nil {
		return f.openPlain(name, flag, perm)
	}
	file, err := f.open(at, name, flag, perm)
	return file, failure("open", name, err)
}

func (f *FS) openPlain(name string, flag int, perm fs.FileMode) (afero.File, error) {
	file, err := f.disk.OpenFile(name, flag, perm)
	if err != nil || !backend.Writable(flag) {
		return file, err
	}
	return &workingFile{diskFile{file.(diskMethods)}, f}, nil
}

func (f *FS) open(at *spot, name string, flag int, perm fs.FileMode) (afero.File, error) {
	switch {
	case at.store != nil:
		return at.store.open(at.item, flag, perm, func(file afero.File) afero.File {
			return &directory{File: file, view: f, name: name, list: func() ([]string, error) { return at.store.list(at.item) }}
		})
	case at.worktree != nil:
		if err := at.worktree.admitOpen(at.inner, changes(flag)); err != nil {
			return nil, err
		}
	}
	if at.file != nil {
		if file, err := f.set.openTranslated(at, flag, perm); file != nil || err != nil {
			return file, err
		}
	}
	file, err := f.openPlain(name, flag, perm)
	if err != nil || changes(flag) || !at.worktree.listsTranslations(at.inner) {
		return file, err
	}
	if info, err := file.Stat(); err == nil && !info.IsDir() {
		if path.Base(at.path) == ".git" {
			f.set.followPointer(at.path)
		}
		return file, nil
	}
	return &directory{File: file, view: f, name: name, list: func() ([]string, error) { return at.worktree.list(at.inner) }}, nil
}

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	at := f.locate(name)
	if at != nil && at.store != nil {
		return failure("mkdir", name, at.store.mkdir(at.item, perm))
	}
	err := f.disk.Mkdir(name, perm)
	if err == nil && at != nil && at.worktree != nil && at.inner == "" {
		f.set.setMade(at.path)
		at.worktree.renew()
	}
	return err
}

// MkdirAll makes a directory and its missing parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	at := f.locate(name)
	if at == nil {
		return f.disk.Remove(name)
	}
	return failure("remove", name, f.set.remove(at))
}

func (s *Set) remove(at *spot) error {
	if at.store != nil {
		return at.store.remove(at.item)
	}
	if err := at.worktree.admitRemoval(at.inner); err != nil {
		return err
	}
	if at.inner == "info" || at.inner == "HEAD" {
		at.worktree.dismantled.Store(true)
	}
	if at.file == nil {
		return s.files.Remove(at.path)
	}
	shown, _ := s.show(at) // It also notes what the index held. One that cannot be shown can still go.
	s.dropOwn(at.path)
	if err := s.files.Remove(at.path); shown == nil || !isAbsent(err) {
		return err
	}
	return nil
}

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }

// admitSpecial lets a link or FIFO be made, but not where git's files are judged by their content.
func (f *FS) admitSpecial(op, name string) error {
	at := f.locate(name)
	switch {
	case at == nil:
		return nil
	case at.store != nil || at.file != nil && at.file.applies():
		return backend.PathError(op, name, f.set.refuse("%s can only be a regular file or a directory", at.path))
	}
	return failure(op, name, at.worktree.admitOpen(at.inner, true))
}

// SymlinkIfPossible makes a symbolic link to target.
func (f *FS) SymlinkIfPossible(target, name string) error {
	if err := f.admitSpecial("symlink", name); err != nil {
		return err
	}
	return f.disk.SymlinkIfPossible(target, name)
}

// Mknod implements [mounts.NodeMaker].
func (f *FS) Mknod(name string, mode fs.FileMode) error {
	maker, ok := afero.Fs(f.disk).(mounts.NodeMaker)
	if !ok {
		return backend.PathError("mknod", name, syscall.EPERM)
	}
	if err := f.admitSpecial("mknod", name); err != nil {
		return err
	}
	return maker.Mknod(name, mode)
}

// ReadlinkIfPossible returns the target of a symbolic link.
func (f *FS) ReadlinkIfPossible(name string) (string, error) {
	if at := f.locate(name); at != nil && at.store != nil {
		if _, err := at.store.find(at.item); err != nil {
			return "", failure("readlink", name, err)
		}
	}
	return f.disk.ReadlinkIfPossible(name)
}

// setMetadata changes the file that is behind a name. The change is dropped if that is an
// object of the host's, or has no file behind it.
func (f *FS) setMetadata(op, name string, set func(files afero.Fs, name string) error) error {
	at := f.locate(name)
	switch {
	case at != nil && at.store != nil:
		return failure(op, name, at.store.setMetadata(at.item, set))
	case at != nil && at.file != nil && !f.set.files.exists(at.path):
		_, err := f.Stat(name)
		return err
	}
	return set(f.disk, name)
}

// Chmod sets the permission bits.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.setMetadata("chmod", name, func(files afero.Fs, name string) error { return files.Chmod(name, mode) })
}

// Chown sets the owner and group.
func (f *FS) Chown(name string, uid, gid int) error {
	return f.setMetadata("chown", name, func(files afero.Fs, name string) error { return files.Chown(name, uid, gid) })
}

// Chtimes sets the access and modification times.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	if at := f.locate(name); at != nil && at.store != nil {
		at.store.freshen(at.item, mtime)
	}
	return f.setMetadata("chtimes", name, func(files afero.Fs, name string) error { return files.Chtimes(name, atime, mtime) })
}

// xattrs calls do with the disk, but for a file that only the view has.
func (f *FS) xattrs(op, name string, do func(mounts.Xattrer) error) error {
	keeper, ok := afero.Fs(f.disk).(mounts.Xattrer)
	if at := f.locate(name); !ok || at != nil && (at.store != nil || at.file != nil && !f.set.files.exists(at.path)) {
		return backend.PathError(op, name, syscall.ENOTSUP)
	}
	return do(keeper)
}

// GetXattr implements [mounts.Xattrer].
func (f *FS) GetXattr(name, attr string) (value []byte, err error) {
	err = f.xattrs("getxattr", name, func(x mounts.Xattrer) (err error) {
		value, err = x.GetXattr(name, attr)
		return err
	})
	return value, err
}

// ListXattr implements [mounts.Xattrer].
func (f *FS) ListXattr(name string) (attrs []string, err error) {
	err = f.xattrs("listxattr", name, func(x mounts.Xattrer) (err error) {
		attrs, err = x.ListXattr(name)
		return err
	})
	return attrs, err
}

// SetXattr implements [mounts.Xattrer].
func (f *FS) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) error {
	return f.xattrs("setxattr", name, func(x mounts.Xattrer) error { return x.SetXattr(name, attr, value, flags) })
}

// RemoveXattr implements [mounts.Xattrer].
func (f *FS) RemoveXattr(name, attr string) error {
	return f.xattrs("removexattr", name, func(x mounts.Xattrer) error { return x.RemoveXattr(name, attr) })
}

func (f *FS) overlaps(dir string) bool { return posix.Holds(dir, f.root) || posix.Holds(f.root, dir) }
