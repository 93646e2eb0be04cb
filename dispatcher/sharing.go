package dispatcher

import (
	"os"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// These calls are for a kernel mount, whose files the host's programs use at the same time.

// OpenForLocks opens the host's file behind this one, for the caller to lock, and fails with ENOTSUP if
// there is none. The result can take a write lock only if that is wanted and the session may write.
func (f *File) OpenForLocks(forWriting bool) (*os.File, error) {
	host, ok := f.own().(capability.Lockable)
	if !ok {
		return nil, syscall.ENOTSUP
	}
	f = f.current()
	c, err := f.begin(policy.CallWrite)
	if err != nil {
		return nil, err
	}
	if forWriting && c.ruling.Deny == nil && f.view.mode(&c.at) >= mounts.Write {
		if opened, err := host.OpenForLocks(true); err == nil {
			return opened, nil
		}
	}
	return host.OpenForLocks(false)
}

// Yield lets the host execute the file although it stays open. Write and WriteString must not follow.
func (f *File) Yield() {
	if yielder, ok := f.own().(capability.Yielder); ok {
		yielder.Yield()
	}
}

// AdmitWrite puts a write that is about to come to the path rules and the mount's mode, and has its asks
// settled. The data is only for a person to look at, and may be nil. The hooks wait for the write itself.
func (f *File) AdmitWrite(data []byte, offset int64) (err error) {
	defer blame(&err, "write", f.name)
	f = f.current()
	c, err := f.begin(policy.CallWrite)
	if err != nil {
		return err
	}
	c.offset, c.data, c.foretold = offset, data, true
	if drafted, err := f.changeDraft(&c, func(afero.File) error { return nil }); drafted {
		return err
	}
	return f.admit(&c)
}

// MayIgnoreCase reports whether an entry of a directory could answer to other spellings of its name.
func (v *View) MayIgnoreCase(dir string) bool { return v.d.mayIgnoreCase(join(dir, "entry")) }
