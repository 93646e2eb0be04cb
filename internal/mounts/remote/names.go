package remote

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	name = backend.Clean(name)
	f.naming.RLock()
	defer f.naming.RUnlock()
	return f.pathError("mkdir", name, f.mkdir(name, perm&backend.Permissions))
}

func (f *FS) mkdir(name string, perm fs.FileMode) error {
	switch end, err := f.find(name); {
	case err != nil:
		return err
	case end.Exists:
		return syscall.EEXIST
	case f.writer == nil:
		return syscall.EROFS
	}
	entry, err := f.writer.Mkdir(name, perm)
	f.meta.changed(name, &entry, err)
	return err
}

// find is lookup for a name that may be free.
func (f *FS) find(name string) (backend.RenameEnd, error) {
	if err := f.checkWay(name); err != nil {
		return backend.RenameEnd{}, err
	}
	entry, err := f.lookupLast(name)
	if errors.Is(err, syscall.ENOENT) {
		return backend.RenameEnd{Path: name}, nil
	}
	return backend.RenameEnd{Path: name, Exists: true, Dir: entry.Mode.IsDir()}, err
}

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	name = backend.Clean(name)
	f.naming.Lock()
	defer f.naming.Unlock()
	return f.pathError("remove", name, f.remove(name))
}

func (f *FS) remove(name string) error {
	if name == "/" {
		return syscall.EBUSY
	}
	if f.writer == nil {
		return syscall.EROFS
	}
	return f.displace(name, func() error {
		entry, err := f.lookup(name)
		if err != nil || f.isOnlySpooled(name) {
			return err
		}
		err = f.writer.Remove(name, entry)
		f.meta.changed(name, nil, err)
		return err
	})
}

func (f *FS) isOnlySpooled(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	entry, isUnsent := f.unsent[name]
	return isUnsent && entry.Version == ""
}

// displace runs a change that takes a name from whatever has it. A file that is open lives on.
func (f *FS) displace(name string, change func() error) error {
	defer f.readings.forget(name)
	if len(f.unsentIn(name)) > 0 {
		return syscall.ENOTEMPTY
	}
	f.mu.Lock()
	n := f.open[name]
	f.mu.Unlock()
	if n == nil {
		return change()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.keepContent()
	if err := change(); err != nil {
		return err
	}
	n.unlinked = true
	f.detach(n)
	return nil
}

// Rename moves a name, and replaces what has the new one.
func (f *FS) Rename(oldname, newname string) error {
	oldname, newname = backend.Clean(oldname), backend.Clean(newname)
	f.naming.Lock()
	defer f.naming.Unlock()
	err := f.rename(oldname, newname)
	f.warn(err)
	return backend.LinkError("rename", oldname, newname, err)
}

func (f *FS) rename(oldname, newname string) error {
	if f.writer == nil {
		return syscall.EROFS
	}
	from, err := f.find(oldname)
	if err != nil {
		return err
	}
	to, err := f.find(newname)
	if err != nil {
		return err
	}
	err = backend.CheckRename(from, to, 0)
	if err != nil || oldname == newname {
		return err
	}
	if err := f.checkUnchanged(newname); err != nil {
		return err
	}
	moving := f.openUnder(oldname)
	for _, n := range moving {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.name == oldname {
			n.doubt()
		}
		if err := n.send(); err != nil {
			return err
		}
	}
	before, err := f.lookupLast(oldname)
	if err != nil {
		return err
	}
	var after Entry
	err = f.displace(newname, func() (err error) {
		after, err = f.writer.Rename(oldname, newname, before)
		if from.Dir {
			f.meta.forgetAll()
		}
		f.readings.forget(oldname)
		f.meta.changed(oldname, nil, err)
		f.meta.changed(newname, &after, err)
		return err
	})
	if err != nil {
		return err
	}
	for _, n := range moving {
		if n.name == oldname && n.entry.Version == before.Version {
			n.entry = after
		}
		f.move(n, newname+n.name[len(oldname):])
	}
	return nil
}
