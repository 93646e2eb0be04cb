package stage

import (
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// vacancy locates a name that must not exist.
func (s *FS) vacancy(name string) (place, error) {
	at, err := s.locate(name)
	if err == nil && at.node != nil {
		err = syscall.EEXIST
	}
	return at, err
}

// create puts a new node, with the given mode and target or blob, at a place.
func (s *FS) create(at place, m meta) (*node, error) {
	dir, err := s.place(at.dir)
	if err != nil {
		return nil, err
	}
	if err := s.takeSidesAt(place{dir, at.name, at.node}); err != nil {
		return nil, err
	}
	s.serial++
	owner := mounts.NewAttr(m.Mode, time.Now())
	m.Ino, m.Own, m.UID, m.GID, m.Ctime = madeIno|s.serial, true, owner.UID, owner.GID, owner.Ctime.UnixNano()
	if m.Blob == 0 {
		m.Atime, m.Mtime = m.Ctime, m.Ctime
	}
	if dir.Mode&fs.ModeSetgid != 0 {
		if m.GID = dir.GID; m.Mode.IsDir() {
			m.Mode |= fs.ModeSetgid
		}
	}
	r := &record{Nodes: []meta{m}, Entries: []entry{{Dir: dir.Ino, Name: text(at.name), Node: m.Ino}}, Time: m.Ctime}
	err = s.commitOver(r, at.node)
	return s.nodes[m.Ino], err
}

func (s *FS) createAt(op, name string, m meta) error {
	return backend.PathError(op, name, s.changing(func() error {
		at, err := s.vacancy(name)
		if err == nil {
			_, err = s.create(at, m)
		}
		return err
	}))
}

// Mkdir makes a directory.
func (s *FS) Mkdir(name string, perm fs.FileMode) error {
	m := meta{Mode: fs.ModeDir | perm&backend.Permissions}
	if s.partial {
		if s.checkBaseDir(backend.Clean(name)) != nil {
			m.Origin = text(backend.Clean(name)) // so that it shows the base's, should that come to be
		}
	}
	return s.createAt("mkdir", name, m)
}

// MkdirAll makes a directory and its missing parents.
func (s *FS) MkdirAll(name string, perm fs.FileMode) error { return backend.MkdirAll(s, name, perm) }

// Mknod implements [mounts.NodeMaker].
func (s *FS) Mknod(name string, mode fs.FileMode) error {
	if mode.Type() != fs.ModeNamedPipe && mode.Type() != fs.ModeSocket {
		return backend.PathError("mknod", name, syscall.EPERM)
	}
	return s.createAt("mknod", name, meta{Mode: mode.Type() | mode&backend.Permissions})
}

// SymlinkIfPossible makes a symbolic link to target.
func (s *FS) SymlinkIfPossible(target, name string) error {
	if err := backend.CheckTarget(target); err != nil {
		return backend.PathError("symlink", name, err)
	}
	return s.createAt("symlink", name, meta{Mode: fs.ModeSymlink | fs.ModePerm, Target: text(target)})
}

// Link implements [mounts.HardLinker].
func (s *FS) Link(oldname, newname string) error {
	return backend.LinkError("link", oldname, newname, s.changing(func() error {
		n, err := s.find(oldname)
		if err != nil {
			return err
		}
		to, err := s.vacancy(newname)
		if err != nil {
			return err
		}
		if n.isDir() {
			return syscall.EPERM
		}
		r := &record{Time: now()}
		if err := s.put(r, to, n); err != nil {
			return err
		}
		return s.commit(r)
	}))
}

// put adds to r that n takes a place. A nil n empties it.
func (s *FS) put(r *record, at place, n *node) error {
	dir, err := s.place(at.dir)
	if err != nil {
		return err
	}
	e := entry{Dir: dir.Ino, Name: text(at.name), Clear: n == nil}
	if n != nil {
		if n, err = s.place(n); err != nil {
			return err
		}
		if err := s.takeSidesAt(place{dir, at.name, at.node}); err != nil {
			return err
		}
		e.Node = n.Ino
	} else if dir.Origin != "" {
		_, err := s.baseAttr(path.Join(string(dir.Origin), at.name))
		e.Clear = isAbsent(err)
	}
	r.Entries = append(r.Entries, e)
	return nil
}

// leave adds to r that the stage touches what n shows of the base, as n loses its name.
func (s *FS) leave(r *record, n *node) {
	if !n.placed {
		s.touch(r, n.Origin, n.seen)
	} else if n.isDir() && n.Origin != "" {
		if attr, err := s.baseAttr(string(n.Origin)); err == nil {
			s.touch(r, n.Origin, attr)
		}
	}
}

// commitOver commits a record that removes or replaces old, if that is not nil.
func (s *FS) commitOver(r *record, old *node) error {
	if old == nil {
		return s.commit(r)
	}
	s.leave(r, old)
	err := s.commit(r)
	if open := s.nodes[old.Ino]; err == nil && open != nil {
		open.placed = true // one of the base is thereby removed, with no copy
	}
	return err
}

func (s *FS) checkEmpty(n *node) error {
	if !n.isDir() {
		return nil
	}
	names, err := s.names(n)
	if len(names) > 0 {
		return syscall.ENOTEMPTY
	}
	return err
}

// Remove removes a file or an empty directory.
func (s *FS) Remove(name string) error {
	return backend.PathError("remove", name, s.changing(func() error {
		at, err := s.locate(name)
		switch {
		case err != nil:
			return err
		case at.node == nil:
			return syscall.ENOENT
		case at.dir == nil:
			return syscall.EBUSY
		}
		if err := s.checkEmpty(at.node); err != nil {
			return err
		}
		r := &record{Time: now()}
		if err := s.put(r, at, nil); err != nil {
			return err
		}
		return s.commitOver(r, at.node)
	}))
}

// RemoveAll removes a tree.
func (s *FS) RemoveAll(name string) error { return backend.RemoveAll(s, name) }

// Rename moves a file or directory, replacing what rename(2) would.
func (s *FS) Rename(oldname, newname string) error { return s.RenameWith(oldname, newname, 0) }

// RenameWith implements [mounts.FlagRenamer].
func (s *FS) RenameWith(oldname, newname string, flags mounts.RenameFlags) error {
	return backend.LinkError("rename", oldname, newname, s.changing(func() error {
		from, err := s.locate(oldname)
		if err != nil {
			return err
		}
		to, err := s.locate(newname)
		if err != nil {
			return err
		}
		if err := backend.CheckRename(from.end(oldname), to.end(newname), flags); err != nil {
			return err
		}
		if to.node != nil && from.node.Ino == to.node.Ino {
			return nil
		}
		return s.rename(from, to, flags == mounts.Exchange)
	}))
}

func (s *FS) rename(from, to place, exchange bool) error {
	back, replaced := to.node, (*node)(nil)
	if !exchange {
		back, replaced = nil, to.node
	}
	if err := s.checkEmpty(replaced); err != nil {
		return err
	}
	r := &record{Time: now(), Moves: map[text]int64{}}
	for _, moved := range []*node{from.node, back} {
		if moved.isDir() && moved.Origin != "" && s.moves[moved.Origin] == 0 {
			s.leave(r, moved)
			r.Moves[moved.Origin] = r.Time
		}
	}
	if err := s.put(r, to, from.node); err != nil {
		return err
	}
	if err := s.put(r, from, back); err != nil {
		return err
	}
	return s.commitOver(r, replaced)
}

func (at place) end(name string) backend.RenameEnd {
	return backend.RenameEnd{Path: backend.Clean(name), Exists: at.node != nil, Dir: at.node.isDir()}
}
