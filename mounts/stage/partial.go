package stage

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A partial stage takes only some of the changes to its base, which gets the others. Its owner
// moves no directory in it, so each one shows the base's directory of the same name.

// OpenPartial is [Open] for a partial stage, which several processes may have open. They must take turns
// at opening and changing it, and each must [FS.Reload] it when its [Revision] has changed.
func OpenPartial(base afero.Fs, dir string) (*FS, error) { return open(base, dir, true) }

// A Revision tells one state of a stage's log from another. It is zero if there is none.
type Revision struct {
	ino        uint64
	size, time int64
}

// RevisionOf returns the revision of the stage kept in dir.
func RevisionOf(dir string) Revision {
	info, err := os.Stat(filepath.Join(dir, logName))
	if err != nil {
		return Revision{}
	}
	return Revision{info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()}
}

// Revise changes the revision, as a write to a staged file does not.
func (s *FS) Revise() error {
	return os.Chtimes(filepath.Join(s.dir, logName), time.Time{}, time.Now())
}

// Reload takes in what other processes have changed.
func (s *FS) Reload() error { return s.changing(s.resume) }

// Erase removes the log of a stage that keeps nothing, so that nobody need open it.
func (s *FS) Erase() error { return os.Remove(filepath.Join(s.dir, logName)) }

// A Keeping says how much of a path a stage answers for.
type Keeping uint8

// The keepings.
const (
	KeepsNothing Keeping = iota
	KeepsBeneath         // it is the base's directory, and leads to something that is kept
	KeepsItself          // the stage has the file, or has removed it
)

// Keeps says what the stage keeps of a clean, absolute path, and looks at no file.
func (s *FS) Keeps(name string) Keeping {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := s.root
	for rest := name[1:]; rest != ""; {
		first, after, _ := strings.Cut(rest, "/")
		child, staged := n.children[first]
		switch {
		case !staged && n.Origin != "":
			return KeepsNothing
		case !child.isDir():
			return KeepsItself
		}
		n, rest = child, after
	}
	switch {
	case n.Own:
		return KeepsItself
	case n == s.root && len(n.children) == 0:
		return KeepsNothing
	}
	return KeepsBeneath
}

// Kept lists the paths that have an entry in the stage, changed or not.
func (s *FS) Kept() (names []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var list func(dir string, n *node)
	list = func(dir string, n *node) {
		for name, child := range n.children {
			names = append(names, path.Join(dir, name))
			if child.isDir() {
				list(path.Join(dir, name), child)
			}
		}
	}
	list("/", s.root)
	return names
}

// ChangeAt describes a path as [FS.Changes] would, and reports whether it differs.
func (s *FS) ChangeAt(name string) (change Change, differs bool, err error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, err := s.find(name)
	if err != nil && !isAbsent(err) {
		return change, false, err
	}
	return (&comparison{FS: s}).describe(name, n)
}

// Put makes name a file like attr, in one step, in place of any but a directory. The content of a
// symbolic link is its target.
func (s *FS) Put(name string, attr mounts.Attr, content io.Reader) error {
	s.gate.RLock()
	defer s.gate.RUnlock()
	m, err := s.fill(attr, content)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		err = s.createOver(name, m)
	}
	if err != nil {
		s.removeBlob(m.Blob)
	}
	return backend.PathError("put", name, err)
}

func (s *FS) createOver(name string, m meta) error {
	at, err := s.locate(name)
	if err != nil {
		return err
	}
	if at.node.isDir() {
		return syscall.EISDIR
	}
	_, err = s.create(at, m)
	return err
}

// fill holds no lock while it reads, since the content may be the stage's own.
func (s *FS) fill(attr mounts.Attr, content io.Reader) (m meta, err error) {
	m.Mode = attr.Mode
	switch attr.Mode.Type() {
	case fs.ModeSymlink:
		target, err := io.ReadAll(content)
		m.Target = text(target)
		return m, err
	case 0:
		var blob afero.File
		s.mu.Lock()
		m.Blob, blob, err = s.newBlob()
		s.mu.Unlock()
		if err != nil {
			return m, err
		}
		_, err = io.Copy(blob, content)
		return m, errors.Join(err, blob.(capability.AttrSetter).Chtimes(attr.Atime, attr.Mtime), blob.Close())
	}
	return m, nil
}
