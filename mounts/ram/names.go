package ram

import (
	"io/fs"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

func nameCost(name string) int64 { return entryCost + int64(len(name)) }

// attach puts n at a vacant place, and detach empties one. Neither does any accounting.
func attach(at place, n *inode) {
	if at.dir.entries == nil {
		at.dir.entries = map[string]*inode{}
	}
	at.dir.entries[strings.Clone(at.name)] = n
	n.attr.Nlink++
	if n.isDir() {
		n.attr.Nlink++
		at.dir.attr.Nlink++
	}
	at.dir.modified()
	n.attr.Ctime = at.dir.attr.Ctime
}

func detach(at place) {
	delete(at.dir.entries, at.name)
	if len(at.dir.entries) == 0 {
		at.dir.entries = nil // a map never shrinks
	}
	at.node.attr.Nlink--
	if at.node.isDir() {
		at.node.attr.Nlink--
		at.dir.attr.Nlink--
	}
	at.dir.modified()
	at.node.attr.Ctime = at.dir.attr.Ctime
}

func (f *FS) create(at place, mode fs.FileMode, target string) (*inode, error) {
	if err := f.charge(inodeCost + nameCost(at.name) + int64(len(target))); err != nil {
		return nil, err
	}
	n := f.newInode(mode)
	n.target, n.attr.Size = strings.Clone(target), int64(len(target))
	if at.dir.attr.Mode&fs.ModeSetgid != 0 {
		n.attr.GID = at.dir.attr.GID
		if n.isDir() {
			n.attr.Mode |= fs.ModeSetgid
		}
	}
	attach(at, n)
	return n, nil
}

func (f *FS) createAt(op, name string, mode fs.FileMode, target string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, err := f.vacancy(name)
	if err == nil {
		_, err = f.create(at, mode, target)
	}
	return backend.PathError(op, name, err)
}

// Mkdir makes a directory.
func (f *FS) Mkdir(name string, perm fs.FileMode) error {
	return f.createAt("mkdir", name, fs.ModeDir|perm&backend.Permissions, "")
}

// MkdirAll makes a directory and its missing parents.
func (f *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(f, name, perm) }

// Mknod implements [mounts.NodeMaker].
func (f *FS) Mknod(name string, mode fs.FileMode) error {
	if mode.Type() != fs.ModeNamedPipe && mode.Type() != fs.ModeSocket {
		return backend.PathError("mknod", name, syscall.EPERM)
	}
	return f.createAt("mknod", name, mode.Type()|mode&backend.Permissions, "")
}

// SymlinkIfPossible makes a symbolic link to target.
func (f *FS) SymlinkIfPossible(target, name string) error {
	if err := backend.CheckTarget(target); err != nil {
		return backend.PathError("symlink", name, err)
	}
	return f.createAt("symlink", name, fs.ModeSymlink|fs.ModePerm, target)
}

// Link implements [mounts.HardLinker].
func (f *FS) Link(oldname, newname string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return backend.LinkError("link", oldname, newname, f.link(oldname, newname))
}

func (f *FS) link(oldname, newname string) error {
	from, err := f.find(oldname)
	if err != nil {
		return err
	}
	to, err := f.vacancy(newname)
	if err != nil {
		return err
	}
	if from.node.isDir() {
		return syscall.EPERM
	}
	if err := f.charge(nameCost(to.name)); err != nil {
		return err
	}
	attach(to, from.node)
	return nil
}

// Remove removes a file or an empty directory.
func (f *FS) Remove(name string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, err := f.find(name)
	switch {
	case err != nil:
	case at.dir == nil:
		err = syscall.EBUSY
	case len(at.node.entries) > 0:
		err = syscall.ENOTEMPTY
	default:
		f.unlink(at)
	}
	return backend.PathError("remove", name, err)
}

func (f *FS) unlink(at place) {
	detach(at)
	f.used -= nameCost(at.name)
	f.collect(at.node)
}

// RemoveAll removes a tree.
func (f *FS) RemoveAll(name string) error { return backend.RemoveAll(f, name) }

// Rename moves a file or directory, replacing what rename(2) would.
func (f *FS) Rename(oldname, newname string) error { return f.RenameWith(oldname, newname, 0) }

// RenameWith implements [mounts.FlagRenamer].
func (f *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return backend.LinkError("rename", oldname, newname, f.rename(oldname, newname, flags))
}

func (f *FS) rename(oldname, newname string, flags mounts.RenameFlags) error {
	from, err := f.locate(oldname)
	if err != nil {
		return err
	}
	to, err := f.locate(newname)
	if err != nil {
		return err
	}
	if err := backend.CheckRename(from.end(oldname), to.end(newname), flags); err != nil {
		return err
	}
	switch {
	case from.node == to.node:
		return nil
	case flags == mounts.Exchange:
		detach(from)
		detach(to)
		attach(from, to.node)
		attach(to, from.node)
		return nil
	case to.node != nil && len(to.node.entries) > 0:
		return syscall.ENOTEMPTY
	case to.node != nil:
		f.unlink(to)
	}
	// This cannot fail after an unlink, which gave back more.
	if err := f.charge(nameCost(to.name) - nameCost(from.name)); err != nil {
		return err
	}
	detach(from)
	attach(to, from.node)
	return nil
}

func (at place) end(name string) backend.RenameEnd {
	exists := at.node != nil
	return backend.RenameEnd{Path: backend.Clean(name), Exists: exists, Dir: exists && at.node.isDir()}
}
