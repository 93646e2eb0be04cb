package stage

import (
	"bytes"
	"io/fs"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// edit changes a node's metadata.
func (s *FS) edit(n *node, change func(*meta)) (err error) {
	if !n.Own {
		if n, err = s.own(n, everything); err != nil {
			return err
		}
	}
	m := n.meta
	m.Ctime = now()
	change(&m)
	return s.update(&record{}, n, m)
}

func (s *FS) chmod(n *node, mode fs.FileMode) error {
	if n.Mode.Type() == fs.ModeSymlink {
		return syscall.ELOOP
	}
	return s.edit(n, func(m *meta) { m.Mode = m.Mode.Type() | mode&backend.Permissions })
}

func (s *FS) chown(n *node, uid, gid int) error {
	return s.edit(n, func(m *meta) {
		attr := mounts.Attr{Mode: m.Mode, UID: m.UID, GID: m.GID}
		backend.Chown(&attr, uid, gid)
		m.Mode, m.UID, m.GID = attr.Mode, attr.UID, attr.GID
	})
}

func (s *FS) chtimes(n *node, atime, mtime time.Time) (err error) {
	if n, err = s.own(n, everything); err != nil {
		return err
	}
	switch {
	case n.file != nil:
		return n.file.(capability.AttrSetter).Chtimes(atime, mtime)
	case n.Blob != 0:
		return s.blobs.Chtimes(blobName(n.Blob), atime, mtime)
	}
	return s.edit(n, func(m *meta) {
		if !atime.IsZero() {
			m.Atime = atime.UnixNano()
		}
		if !mtime.IsZero() {
			m.Mtime = mtime.UnixNano()
		}
	})
}

// Chmod sets the permission bits.
func (s *FS) Chmod(name string, mode fs.FileMode) error {
	return s.change("chmod", name, func(n *node) error { return s.chmod(n, mode) })
}

// Chown sets the owner and group; -1 leaves one as it is.
func (s *FS) Chown(name string, uid, gid int) error {
	return s.change("chown", name, func(n *node) error { return s.chown(n, uid, gid) })
}

// Chtimes sets the access and modification times; a zero time leaves one as it is.
func (s *FS) Chtimes(name string, atime, mtime time.Time) error {
	return s.change("chtimes", name, func(n *node) error { return s.chtimes(n, atime, mtime) })
}

// GetXattr implements [mounts.Xattrer].
func (s *FS) GetXattr(name, attr string) (value []byte, err error) {
	err = s.inspect("getxattr", name, func(n *node) error {
		all, err := s.xattrs(n)
		stored, exists := all[text(attr)]
		if value = bytes.Clone(stored); err == nil && !exists {
			return syscall.ENODATA
		}
		return err
	})
	return value, err
}

// ListXattr implements [mounts.Xattrer].
func (s *FS) ListXattr(name string) (attrs []string, err error) {
	err = s.inspect("listxattr", name, func(n *node) error {
		all, err := s.xattrs(n)
		for _, attr := range slices.Sorted(maps.Keys(all)) {
			attrs = append(attrs, string(attr))
		}
		return err
	})
	return attrs, err
}

// maxXattrs bounds the bytes of one file's extended attributes, which are kept in memory.
const maxXattrs = 128 << 10

// SetXattr implements [mounts.Xattrer], for the "user." namespace.
func (s *FS) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) error {
	return s.editXattrs("setxattr", name, func(n *node, all map[text][]byte) error {
		_, exists := all[text(attr)]
		if err := backend.CheckXattr(n.Mode, attr, value, flags, exists); err != nil {
			return err
		}
		all[text(attr)] = bytes.Clone(value)
		total := 0
		for key, stored := range all {
			total += len(key) + len(stored)
		}
		if total > maxXattrs {
			return syscall.ENOSPC
		}
		return nil
	})
}

// RemoveXattr implements [mounts.Xattrer].
func (s *FS) RemoveXattr(name, attr string) error {
	return s.editXattrs("removexattr", name, func(_ *node, all map[text][]byte) error {
		if _, exists := all[text(attr)]; !exists {
			return syscall.ENODATA
		}
		delete(all, text(attr))
		return nil
	})
}

func (s *FS) editXattrs(op, name string, change func(*node, map[text][]byte) error) error {
	return s.change(op, name, func(n *node) error {
		old, err := s.xattrs(n)
		if err != nil {
			return err
		}
		all := map[text][]byte{}
		maps.Copy(all, old)
		if err := change(n, all); err != nil {
			return err
		}
		return s.edit(n, func(m *meta) { m.Xattrs = all })
	})
}
