package stage

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// Create makes or empties a file and opens it for reading and writing.
func (s *FS) Create(name string) (afero.File, error) {
	return s.OpenFile(name, backend.CreateFlags, 0o644)
}

// Open opens a file or directory for reading.
func (s *FS) Open(name string) (afero.File, error) { return s.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile opens a file or directory. It copies nothing: the first write does.
func (s *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	if flag&(os.O_CREATE|os.O_TRUNC) != 0 {
		s.gate.RLock()
		defer s.gate.RUnlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	n, err := s.openNode(name, flag, perm)
	if err == nil {
		n, err = s.hold(n)
	}
	if err != nil {
		return nil, backend.PathError("open", name, err)
	}
	f := &file{fs: s, tree: s.tree, node: n, name: name, flag: flag}
	f.File, f.Append = f, flag&os.O_APPEND != 0
	return f, nil
}

func (s *FS) openNode(name string, flag int, perm fs.FileMode) (n *node, err error) {
	var at place
	if flag&os.O_CREATE == 0 {
		at.node, err = s.find(name)
	} else {
		at, err = s.locate(name)
	}
	if err != nil {
		return nil, err
	}
	if at.node == nil {
		return s.createFile(at, perm)
	}
	if err := backend.CheckOpen(at.node.Mode, flag); err != nil || flag&os.O_TRUNC == 0 || !backend.Writable(flag) {
		return at.node, err
	}
	if n, err = s.own(at.node, 0); err != nil {
		return nil, err
	}
	if n.file == nil {
		if n.file, err = s.openContent(n); err != nil {
			return nil, err
		}
	}
	return n, n.file.Truncate(0)
}

func (s *FS) createFile(at place, perm fs.FileMode) (*node, error) {
	blob, content, err := s.newBlob()
	if err != nil {
		return nil, err
	}
	n, err := s.create(at, meta{Mode: perm & backend.Permissions, Blob: blob})
	if err != nil {
		s.removeBlob(blob)
		return nil, errors.Join(err, content.Close())
	}
	n.file = content
	return n, nil
}

// hold counts one more user of a node. All of them share its content, so that they all
// follow it to its copy.
func (s *FS) hold(n *node) (_ *node, err error) {
	n = s.current(n)
	if n.file == nil && n.Mode.IsRegular() {
		content, err := s.openContent(n)
		if err != nil {
			return nil, err
		}
		n.file = content
	}
	n.opens++
	s.nodes[n.Ino] = n
	return n, nil
}

func (s *FS) unhold(n *node) (err error) {
	if n.opens--; n.opens > 0 {
		return nil
	}
	if n.file != nil {
		err, n.file = n.file.Close(), nil
	}
	if n.links == 0 {
		s.forget(n)
	}
	return err
}

// rebind finds an open file's node again after the tree was replaced. A removed file stays
// as it is; one that the new tree lacks is stale.
func (s *FS) rebind(f *file) error {
	old := f.node
	n := s.nodes[old.Ino]
	switch {
	case old.removed() && (n == nil || n == old):
		s.nodes[old.Ino], f.tree = old, s.tree
		return nil
	case old.removed() || n != nil && n.removed():
		return syscall.ESTALE
	case n == nil:
		for _, name := range []string{f.name, string(old.Origin)} {
			found, err := s.find(name)
			if err == nil && found.Ino == old.Ino {
				n = found
			}
		}
	}
	if n == nil {
		return syscall.ESTALE
	}
	n, err := s.hold(n)
	if err != nil {
		return err
	}
	f.node, f.tree = n, s.tree
	return s.unhold(old)
}
