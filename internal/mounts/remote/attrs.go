package remote

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// sameMoment is how near a time must be to count as the one that a store has set by itself.
// It lets touch make a file where times cannot be set.
const sameMoment = time.Minute

// Chmod sets the permissions.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.pathError("chmod", name, f.setAttr(backend.Clean(name), mode&backend.Permissions, time.Time{}))
}

// Chtimes sets the time of the last change. That of the last access is not kept.
func (f *FS) Chtimes(name string, _, mtime time.Time) error {
	if mtime.IsZero() {
		_, err := f.Stat(name)
		return err
	}
	return f.pathError("chtimes", name, f.setAttr(backend.Clean(name), 0, mtime))
}

// Chown accepts only the owner that every file is shown with.
func (f *FS) Chown(name string, uid, gid int) error {
	_, err := f.lookup(backend.Clean(name))
	if err == nil && (uid != -1 && uid != os.Getuid() || gid != -1 && gid != os.Getgid()) {
		err = syscall.EPERM
	}
	return f.pathError("chown", name, err)
}

// setAttr sets the mode or, if it is not zero, the time.
func (f *FS) setAttr(name string, perm fs.FileMode, mtime time.Time) error {
	if f.writer == nil {
		return syscall.EROFS
	}
	f.naming.RLock()
	defer f.naming.RUnlock()
	n := f.acquire(name)
	defer f.release(n)
	n.doubt()
	entry, err := f.lookup(name)
	if err != nil {
		return err
	}
	wanted := entry
	if mtime.IsZero() {
		wanted.Mode = entry.Mode.Type() | perm
	} else {
		wanted.Mtime = mtime
	}
	store, keeps := f.store.(AttrWriter)
	switch {
	case entry.Mode.Type() == fs.ModeSymlink:
		return syscall.ELOOP
	case (!keeps || name == "/") && wanted.Mode == entry.Mode && wanted.Mtime.Sub(entry.Mtime).Abs() < sameMoment:
		return nil
	case !keeps || name == "/":
		return syscall.ENOTSUP
	case n.dirty:
		n.entry = wanted
		f.publish(n)
		return nil
	}
	after, err := store.SetAttr(name, perm, mtime)
	f.meta.changed(name, &after, err)
	read, ok := f.readings.last(name)
	if ok && err == nil && read.entry.Version == entry.Version && !mtime.IsZero() {
		f.readings.forget(name) // a new time may be a new version
	}
	if err == nil && n.entry.Version == entry.Version && n.entry.Size == after.Size {
		n.entry = after
	}
	return err
}
