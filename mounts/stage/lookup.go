package stage

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// isAbsent reports whether err says that a path leads nowhere.
func isAbsent(err error) bool {
	errno := mounts.Errno(err)
	return errno == syscall.ENOENT || errno == syscall.ENOTDIR || errno == syscall.ELOOP
}

func (s *FS) baseIsHost() bool {
	_, ok := s.base.(capability.Rooted)
	return ok
}

// baseAttr describes a path of the base, following no link.
func (s *FS) baseAttr(name string) (mounts.Attr, error) {
	if strings.HasPrefix(name, Reserved) {
		return mounts.Attr{}, syscall.ENOENT
	}
	lstater, hasLinks := s.base.(afero.Lstater)
	var info fs.FileInfo
	var err error
	if s.baseTraits.NoFollow || !hasLinks || name == "/" {
		info, err = s.base.Stat(name)
	} else if err = s.checkBaseDir(path.Dir(name)); err == nil {
		info, _, err = lstater.LstatIfPossible(name)
	}
	if err != nil {
		return mounts.Attr{}, err
	}
	return mounts.AttrOf(info), nil
}

func (s *FS) checkBaseDir(name string) error {
	attr, err := s.baseAttr(name)
	if err != nil {
		return err
	}
	return checkDir(attr.Mode)
}

func checkDir(mode fs.FileMode) error {
	switch mode.Type() {
	case fs.ModeDir:
		return nil
	case fs.ModeSymlink:
		return syscall.ELOOP
	}
	return syscall.ENOTDIR
}

func (s *FS) baseTarget(name string) (string, error) {
	if links, ok := s.base.(afero.LinkReader); ok {
		return links.ReadlinkIfPossible(name)
	}
	return "", syscall.EINVAL
}

// baseNames lists a directory of the base. One that is gone is empty.
func (s *FS) baseNames(dir string) ([]string, error) {
	var names []string
	err := s.checkBaseDir(dir)
	if err == nil {
		names, err = backend.Names(s.base, dir)
	}
	if isAbsent(err) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(dir+name, Reserved) && dir == "/" }), err
}

// baseNode returns the node for a file of the base.
func (s *FS) baseNode(name string, attr mounts.Attr) *node {
	return &node{seen: attr, meta: meta{
		Ino: s.number(name, attr), Origin: text(name), Mode: attr.Mode, UID: attr.UID, GID: attr.GID,
		Atime: attr.Atime.UnixNano(), Mtime: attr.Mtime.UnixNano(), Ctime: attr.Ctime.UnixNano(),
	}}
}

// current returns the one node that stands for the same file as n, if it is placed or open.
func (s *FS) current(n *node) *node {
	if known := s.nodes[n.Ino]; known != nil {
		return known
	}
	return n
}

// find returns the node at a path. From where the placed nodes end, it asks the base once.
func (s *FS) find(name string) (*node, error) {
	if strings.IndexByte(name, 0) >= 0 {
		return nil, syscall.EINVAL
	}
	n := s.root
	for rest := backend.Clean(name)[1:]; rest != ""; {
		if err := checkDir(n.Mode); err != nil {
			return nil, err
		}
		first, after, _ := strings.Cut(rest, "/")
		child, staged := n.children[first]
		switch {
		case len(first) > backend.MaxName:
			return nil, syscall.ENAMETOOLONG
		case !staged && s.isForeignSide(n, first):
			return nil, syscall.ENOENT
		case !staged && n.Origin != "":
			return s.findInBase(string(n.Origin), rest)
		case child == nil:
			return nil, syscall.ENOENT
		}
		n, rest = child, after
	}
	return n, nil
}

func (s *FS) findInBase(origin, rest string) (*node, error) {
	name := path.Join(origin, rest)
	attr, err := s.baseAttr(name)
	if err == nil {
		return s.baseNode(name, attr), nil
	}
	if errno := mounts.Errno(err); errno != syscall.ENOENT && (!isAbsent(err) || s.checkBaseDir(origin) == nil) {
		return nil, errno
	}
	return nil, syscall.ENOENT // also if the origin is no longer a directory
}

// child returns the node of a name in a directory, or nil.
func (s *FS) child(dir *node, name string) (*node, error) {
	if child, staged := dir.children[name]; staged || dir.Origin == "" || s.isForeignSide(dir, name) {
		return child, nil
	}
	child, err := s.findInBase(string(dir.Origin), name)
	if errors.Is(err, syscall.ENOENT) {
		return nil, nil
	}
	return child, err
}

// A place is a name in a directory, and what is there, if anything. The root's has no directory.
type place struct {
	dir  *node
	name string
	node *node
}

func (s *FS) locate(name string) (at place, err error) {
	name = backend.Clean(name)
	parent, last := backend.Split(name)
	if last == "" {
		return place{node: s.root}, nil
	}
	if at.dir, err = s.find(parent); err == nil {
		err = checkDir(at.dir.Mode)
	}
	switch {
	case err != nil:
	case strings.IndexByte(last, 0) >= 0:
		err = syscall.EINVAL
	case len(last) > backend.MaxName:
		err = syscall.ENAMETOOLONG
	case strings.HasPrefix(name, Reserved):
		err = syscall.EPERM
	default:
		at.name = strings.Clone(last)
		at.node, err = s.child(at.dir, last)
	}
	return at, err
}

func (s *FS) names(dir *node) (names []string, err error) {
	if dir.Origin != "" && !dir.removed() {
		if names, err = s.baseNames(string(dir.Origin)); err != nil {
			return nil, err
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, staged := dir.children[name]
		return staged || s.isForeignSide(dir, name)
	})
	for name, child := range dir.children {
		if child != nil {
			names = append(names, name)
		}
	}
	return names, nil
}

func (s *FS) attr(n *node) (attr mounts.Attr, err error) {
	attr = mounts.Attr{Size: int64(len(n.Target)), Atime: time.Unix(0, n.Atime), Mtime: time.Unix(0, n.Mtime), Ctime: time.Unix(0, n.Ctime)}
	switch {
	case n.file != nil:
		attr, err = attrOf(n.file.Stat())
	case n.Blob != 0:
		attr, err = attrOf(s.blobs.Stat(blobName(n.Blob)))
	case !n.Own && !n.isDir(), !n.placed && n.opens == 0:
		attr = n.seen
	case n.isDir():
		attr = s.dirAttr(n, attr)
	}
	if n.Own {
		attr.Mode, attr.UID, attr.GID = n.Mode, n.UID, n.GID
		attr.Ctime = time.Unix(0, max(attr.Ctime.UnixNano(), n.Ctime))
	}
	attr.Dev, attr.Ino, attr.Nlink = s.dev, n.Ino, n.links
	switch {
	case !n.placed && n.isDir():
		attr.Nlink = n.seen.Nlink
	case !n.placed:
		attr.Nlink = 1
	case n.isDir() && n.links > 0:
		attr.Nlink = s.linksOfDir(n)
	}
	return attr, err
}

// dirAttr lets the origin's own changes show through.
func (s *FS) dirAttr(n *node, attr mounts.Attr) mounts.Attr {
	attr.Mode, attr.UID, attr.GID, attr.Size = n.Mode, n.UID, n.GID, int64(os.Getpagesize())
	if n.Origin == "" {
		return attr
	}
	origin, err := s.baseAttr(string(n.Origin))
	if err != nil || !origin.Mode.IsDir() {
		return attr
	}
	if origin.Ctime.UnixNano() <= n.Ctime {
		origin.Atime, origin.Mtime, origin.Ctime = attr.Atime, attr.Mtime, attr.Ctime
	}
	return origin
}

func attrOf(info fs.FileInfo, err error) (mounts.Attr, error) {
	if err != nil {
		return mounts.Attr{}, err
	}
	return mounts.AttrOf(info), nil
}
