package ram

import (
	"maps"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

func xattrCost(attr, value string) int64 { return nameCost(attr) + int64(len(value)) }

func (n *inode) xattrCost() (total int64) {
	for attr, value := range n.xattrs {
		total += xattrCost(attr, value)
	}
	return total
}

// GetXattr implements [mounts.Xattrer].
func (f *FS) GetXattr(name, attr string) (value []byte, err error) {
	err = f.inspect("getxattr", name, func(n *inode) error {
		stored, ok := n.xattrs[attr]
		if !ok {
			return syscall.ENODATA
		}
		value = []byte(stored)
		return nil
	})
	return value, err
}

// ListXattr implements [mounts.Xattrer].
func (f *FS) ListXattr(name string) (attrs []string, err error) {
	err = f.inspect("listxattr", name, func(n *inode) error {
		attrs = slices.Sorted(maps.Keys(n.xattrs))
		return nil
	})
	return attrs, err
}

// SetXattr implements [mounts.Xattrer], for the "user." namespace.
func (f *FS) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) error {
	return f.change("setxattr", name, func(n *inode) error {
		old, exists := n.xattrs[attr]
		if err := backend.CheckXattr(n.attr.Mode, attr, value, flags, exists); err != nil {
			return err
		}
		stored := string(value)
		cost := xattrCost(attr, stored)
		if exists {
			cost -= xattrCost(attr, old)
		}
		if err := f.charge(cost); err != nil {
			return err
		}
		if n.xattrs == nil {
			n.xattrs = map[string]string{}
		}
		n.xattrs[strings.Clone(attr)] = stored
		n.changed()
		return nil
	})
}

// RemoveXattr implements [mounts.Xattrer].
func (f *FS) RemoveXattr(name, attr string) error {
	return f.change("removexattr", name, func(n *inode) error {
		old, exists := n.xattrs[attr]
		if !exists {
			return syscall.ENODATA
		}
		delete(n.xattrs, attr)
		f.used -= xattrCost(attr, old)
		n.changed()
		return nil
	})
}
