package stage

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// everything is the length to keep of a file that is copied whole.
const everything = math.MaxInt64

func now() int64 { return time.Now().UnixNano() }

// touch notes the state of a file of the base, unless that was done before.
func (s *FS) touch(r *record, origin text, attr mounts.Attr) {
	if _, done := s.stamps[origin]; done {
		return
	}
	if r.Stamps == nil {
		r.Stamps = map[text]stamp{}
	}
	r.Stamps[origin] = stampOf(attr)
}

// placeDir returns the placed node of the directory that shows origin.
func (s *FS) placeDir(origin text) (*node, error) {
	if dir := s.dirs[origin]; dir != nil {
		return dir, nil
	}
	attr, err := s.baseAttr(string(origin))
	if err == nil {
		err = checkDir(attr.Mode)
	}
	if err != nil {
		return nil, err
	}
	m := s.baseNode(string(origin), attr).meta
	r := &record{Nodes: []meta{m}}
	if err := s.enterAtOrigin(r, m); err != nil {
		return nil, err
	}
	if err := s.commit(r); err != nil {
		return nil, err
	}
	return s.nodes[m.Ino], nil
}

// enterAtOrigin gives a node of the base the name under which it shows already.
func (s *FS) enterAtOrigin(r *record, m meta) error {
	parent, name := backend.Split(string(m.Origin))
	dir, err := s.placeDir(text(parent))
	if err != nil {
		return err
	}
	if _, taken := dir.children[name]; taken || dir.removed() {
		return fs.ErrNotExist
	}
	r.Entries = append(r.Entries, entry{Dir: dir.Ino, Name: text(name), Node: m.Ino})
	return nil
}

// place returns n as a placed node, ready to get or lose a name.
func (s *FS) place(n *node) (*node, error) {
	switch n = s.current(n); {
	case n.placed:
		return n, nil
	case n.isDir():
		return s.placeDir(n.Origin)
	}
	return s.own(n, everything)
}

// writable reports whether n can be changed without a copy.
func (s *FS) writable(n *node) bool {
	return n.Own && (!n.Mode.IsRegular() || n.Blob > s.shared)
}

// own returns n as a node that can be changed, with at most keep bytes of its content.
func (s *FS) own(n *node, keep int64) (_ *node, err error) {
	if n = s.current(n); s.writable(n) {
		return n, nil
	}
	if n.isDir() {
		if n, err = s.place(n); err != nil {
			return nil, err
		}
	}
	if err := s.takeSidesOf(n); err != nil {
		return nil, err
	}
	r := &record{}
	m, content, err := s.copyOf(n, keep)
	if err != nil {
		return nil, err
	}
	if err = s.adopt(r, n, m); err != nil && content != nil {
		s.removeBlob(m.Blob)
		content.Close()
	}
	if err != nil {
		return nil, err
	}
	if n = s.current(n); content == nil {
		return n, nil
	}
	if n.opens > 0 {
		n.file, content = content, n.file
	}
	return n, content.Close()
}

// adopt makes m the state of n. A file that is open but has lost its name, to the stage or
// to the host, stays out of the log.
func (s *FS) adopt(r *record, n *node, m meta) error {
	if !n.Own && !n.removed() {
		attr, err := s.baseAttr(string(n.Origin))
		if err == nil && (n.placed || attr.Ino == n.seen.Ino) {
			if s.touch(r, n.Origin, attr); !n.placed {
				err = s.enterAtOrigin(r, m)
			}
		} else if err == nil {
			err = fs.ErrNotExist
		}
		switch {
		case isAbsent(err) && (n.placed || n.opens > 0):
			n.placed = true
		case err != nil:
			return err
		}
	}
	return s.update(r, n, m)
}

func (s *FS) update(r *record, n *node, m meta) error {
	if n.removed() {
		n.meta = m
		s.removeBlob(m.Blob)
		return nil
	}
	r.Nodes = append(r.Nodes, m)
	return s.commit(r)
}

// copyOf returns the state of n with nothing left in the base or shared with a snapshot, and
// for a regular file its new blob, open.
func (s *FS) copyOf(n *node, keep int64) (m meta, content afero.File, err error) {
	attr, err := s.attr(n)
	if err != nil {
		return m, nil, err
	}
	m = n.meta
	m.Own, m.Mode, m.UID, m.GID = true, attr.Mode, attr.UID, attr.GID
	if m.Xattrs, err = s.xattrs(n); err != nil {
		return m, nil, err
	}
	switch m.Mode.Type() {
	case fs.ModeSymlink:
		var target string
		target, err = s.target(n)
		m.Target = text(target)
	case 0:
		if m.Blob, content, err = s.filledBlob(n, attr, min(keep, attr.Size)); err != nil {
			break
		}
		if err = content.(capability.AttrSetter).Chtimes(attr.Atime, attr.Mtime); err != nil {
			s.removeBlob(m.Blob)
			return m, nil, errors.Join(err, content.Close())
		}
	}
	return m, content, err
}

func (s *FS) newBlob() (uint64, afero.File, error) {
	s.serial++
	f, err := s.blobs.OpenFile(blobName(s.serial), backend.CreateFlags, 0o600)
	return s.serial, f, err
}

func (s *FS) openContent(n *node) (afero.File, error) {
	if n.Blob != 0 {
		return s.blobs.OpenFile(blobName(n.Blob), os.O_RDWR|syscall.O_NONBLOCK, 0) // a blob is always regular
	}
	if s.baseIsHost() {
		return s.base.OpenFile(string(n.Origin), os.O_RDONLY|syscall.O_NONBLOCK, 0) // faster, for a file seen to be regular
	}
	return s.base.Open(string(n.Origin))
}

func (s *FS) copyContent(blob afero.File, n *node, size int64) (err error) {
	source := n.file
	if source == nil {
		if source, err = s.openContent(n); err != nil {
			return err
		}
		defer source.Close()
	}
	return copyBytes(blob, source, size)
}

func copyBytes(blob, source afero.File, size int64) error {
	to := blob.(capability.HostFile).HostFile()
	if host, ok := source.(capability.HostFile); ok && host.HostFile() != nil {
		return backend.CopySparse(to, host.HostFile(), size)
	}
	_, err := io.Copy(to, io.NewSectionReader(source, 0, size))
	return err
}

// xattrs returns the extended attributes in the "user." namespace, the only one that a stage has.
func (s *FS) xattrs(n *node) (map[text][]byte, error) {
	base, ok := s.base.(mounts.Xattrer)
	if n.Own || !ok || n.removed() {
		return n.Xattrs, nil
	}
	origin := string(n.Origin)
	names, err := base.ListXattr(origin)
	if isAbsent(err) || errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	all := map[text][]byte{}
	for _, name := range names {
		if err == nil && strings.HasPrefix(name, "user.") {
			all[text(name)], err = base.GetXattr(origin, name)
		}
	}
	return all, err
}
