package disk

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

var _ mounts.Xattrer = (*FS)(nil)

// Most values and lists fit in smallXattr bytes, and Linux allows maxXattr.
const (
	smallXattr = 256
	maxXattr   = 64 << 10
)

func (f *FS) xattrCall(op, name string, call func(path string) error) error {
	return backend.PathError(op, name, f.pinned(name, unix.O_NOFOLLOW, func(fd int) error { return call(pathOf(fd)) }))
}

func (f *FS) xattrChange(op, name string, change func(path string) error) error {
	if err := f.unshareName(name, wholeFile); err != nil {
		return backend.PathError(op, name, err)
	}
	return f.xattrCall(op, name, change)
}

func (f *FS) xattrRead(op, name string, read func(path string, into []byte) (int, error)) (data []byte, err error) {
	err = f.xattrCall(op, name, func(path string) error {
		buffer := make([]byte, smallXattr)
		n, err := read(path, buffer)
		if errors.Is(err, unix.ERANGE) {
			buffer = make([]byte, maxXattr)
			n, err = read(path, buffer)
		}
		if err == nil {
			data = buffer[:n]
		}
		return err
	})
	return data, err
}

// GetXattr implements [mounts.Xattrer].
func (f *FS) GetXattr(name, attr string) ([]byte, error) {
	return f.xattrRead("getxattr", name, func(path string, into []byte) (int, error) {
		return unix.Getxattr(path, attr, into)
	})
}

// ListXattr implements [mounts.Xattrer].
func (f *FS) ListXattr(name string) ([]string, error) {
	list, err := f.xattrRead("listxattr", name, unix.Listxattr)
	return strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 }), err
}

// SetXattr implements [mounts.Xattrer].
func (f *FS) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) error {
	return f.xattrChange("setxattr", name, func(path string) error { return unix.Setxattr(path, attr, value, int(flags)) })
}

// RemoveXattr implements [mounts.Xattrer].
func (f *FS) RemoveXattr(name, attr string) error {
	return f.xattrChange("removexattr", name, func(path string) error { return unix.Removexattr(path, attr) })
}

// copyXattrs copies those that this user may read and set.
func copyXattrs(to, from int) {
	if size, _ := unix.Flistxattr(from, nil); size <= 0 {
		return
	}
	list, value := make([]byte, maxXattr), make([]byte, maxXattr)
	size, _ := unix.Flistxattr(from, list)
	for attr := range strings.SplitSeq(string(list[:max(size, 0)]), "\x00") {
		if size, err := unix.Fgetxattr(from, attr, value); err == nil {
			_ = unix.Fsetxattr(to, attr, value[:size], 0)
		}
	}
}
