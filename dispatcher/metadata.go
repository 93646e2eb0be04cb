package dispatcher

import (
	"io/fs"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Chmod changes a file's mode, following links.
func (v *View) Chmod(name string, mode fs.FileMode) error {
	return v.setAttr("chmod", name, follow, func(s capability.AttrSetter) error { return s.Chmod(mode) })
}

// Chown changes a file's owner, following links. An id of -1 is left as it is.
func (v *View) Chown(name string, uid, gid int) error { return v.chown(name, follow, uid, gid) }

// Lchown is Chown on a link itself.
func (v *View) Lchown(name string, uid, gid int) error { return v.chown(name, noFollow, uid, gid) }

func (v *View) chown(name string, last lastLink, uid, gid int) error {
	return v.setAttr("chown", name, last, func(s capability.AttrSetter) error { return s.Chown(uid, gid) })
}

// Chtimes changes a file's times, following links. A zero time is left as it is.
func (v *View) Chtimes(name string, atime, mtime time.Time) error {
	return v.chtimes(name, follow, atime, mtime)
}

// Lchtimes is Chtimes on a link itself.
func (v *View) Lchtimes(name string, atime, mtime time.Time) error {
	return v.chtimes(name, noFollow, atime, mtime)
}

func (v *View) chtimes(name string, last lastLink, atime, mtime time.Time) error {
	return v.setAttr("chtimes", name, last, func(s capability.AttrSetter) error { return s.Chtimes(atime, mtime) })
}

// onBackend sets the metadata of a target by its name.
type onBackend struct{ *target }

func (t onBackend) Chmod(mode fs.FileMode) error { return t.vol.FS.Chmod(t.inner, mode) }
func (t onBackend) Chown(uid, gid int) error     { return t.vol.FS.Chown(t.inner, uid, gid) }

func (t onBackend) Chtimes(atime, mtime time.Time) error {
	if mtime.IsZero() && !t.vol.exact {
		mtime = t.attr.Mtime
	}
	return t.vol.FS.Chtimes(t.inner, atime, mtime)
}

func (v *View) setAttr(op, name string, last lastLink, act func(capability.AttrSetter) error) (err error) {
	v = v.current()
	defer blame(&err, op, name)
	c, err := v.begin(policy.CallSetAttr, name, last)
	if err == nil {
		err = v.present(&c)
	}
	if err != nil {
		return err
	}
	if drafted, err := v.changeDraftAt(&c, onSetter(act)); drafted {
		return err
	}
	if err := v.admit(&c); err != nil {
		return err
	}
	if c.at.isLink() && !c.at.vol.exact {
		return syscall.ENOTSUP // the backend would follow it, past the rules on its target
	}
	return v.change(&c, func() error { return act(onBackend{&c.at}) })
}

// Only attributes of the user namespace pass. The others grant privileges or change who
// may use a file, and the backend would apply them with our own rights.
const xattrNamespace = "user."

func (v *View) enterXattr(kind policy.Call, name, attr string) (call, mounts.Xattrer, error) {
	if !strings.HasPrefix(attr, xattrNamespace) {
		return call{}, nil, syscall.ENOTSUP
	}
	drafted := target{path: name}
	if v.drafts.cover(&drafted); drafted.draft != nil && !drafted.draft.existed {
		return call{}, nil, syscall.ENOTSUP
	}
	c, err := v.enter(kind, name, noFollow)
	if err != nil {
		return c, nil, err
	}
	if c.at.vol != nil && (c.at.vol.exact || !c.at.isLink()) {
		if backend, ok := c.at.vol.FS.(mounts.Xattrer); ok {
			return c, backend, nil
		}
	}
	return c, nil, syscall.ENOTSUP
}

// GetXattr returns an extended attribute. None of the xattr calls follows a final link,
// and only names that start with "user." exist.
func (v *View) GetXattr(name, attr string) (_ []byte, err error) {
	v = v.current()
	defer blame(&err, "getxattr", name)
	c, backend, err := v.enterXattr(policy.CallGetXattr, name, attr)
	if err != nil {
		return nil, err
	}
	value, err := backend.GetXattr(c.at.inner, attr)
	if err == nil {
		err = v.review(&c, result{data: value})
	}
	if err != nil {
		return nil, err
	}
	return value, nil
}

// ListXattr returns the names of a file's extended attributes.
func (v *View) ListXattr(name string) (_ []string, err error) {
	v = v.current()
	defer blame(&err, "listxattr", name)
	c, backend, err := v.enterXattr(policy.CallListXattr, name, xattrNamespace)
	if err != nil {
		return nil, err
	}
	names, err := backend.ListXattr(c.at.inner)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(attr string) bool { return !strings.HasPrefix(attr, xattrNamespace) })
	if err := v.review(&c, result{names: slices.Clone(names)}); err != nil {
		return nil, err
	}
	return names, nil
}

// SetXattr sets an extended attribute.
func (v *View) SetXattr(name, attr string, value []byte, flags mounts.XattrFlags) (err error) {
	v = v.current()
	defer blame(&err, "setxattr", name)
	c, backend, err := v.enterXattr(policy.CallSetXattr, name, attr)
	if err != nil {
		return err
	}
	return v.change(&c, func() error { return backend.SetXattr(c.at.inner, attr, value, flags) })
}

// RemoveXattr removes an extended attribute.
func (v *View) RemoveXattr(name, attr string) (err error) {
	v = v.current()
	defer blame(&err, "removexattr", name)
	c, backend, err := v.enterXattr(policy.CallRemoveXattr, name, attr)
	if err != nil {
		return err
	}
	return v.change(&c, func() error { return backend.RemoveXattr(c.at.inner, attr) })
}
