package dispatcher

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

func (v *View) record(c *call, errno syscall.Errno, refusal *policy.Refusal) {
	if v.d.recorder == nil || v.quiet {
		return
	}
	event := policy.Event{
		Time: time.Now(), SessionID: v.session.ID, Caller: v.namedCaller(),
		Action: string(c.kind), Path: c.at.path, Target: c.targetName(), Refusal: refusal,
	}
	if errno != 0 {
		event.Errno = unix.ErrnoName(errno)
	}
	v.d.recorder.Record(event)
}

// conceal fails a call on a hidden path with a bare errno. Only the record names the rule.
// Looking for what is not there anyway is no refusal.
func (v *View) conceal(c *call, t *target, errno syscall.Errno) error {
	if t.exists || errno != syscall.ENOENT {
		refusal := pathrule.Denial(t.Hidden)
		if t.Hidden.Reason == "" {
			refusal.Reason = "hidden"
		}
		v.record(c, errno, refusal)
	}
	return errno
}

// refuse fails a call on the grounds of the mount table.
func (v *View) refuse(c *call, errno syscall.Errno, reason string) error {
	v.record(c, errno, &policy.Refusal{Kind: policy.Denied, Reason: reason, Policy: "mounts", Scope: policy.OneOperand})
	return errno
}

// blame makes *err an error about the name that the caller gave.
func blame(err *error, op, name string) {
	if *err != nil {
		*err = &fs.PathError{Op: op, Path: name, Err: cause(*err)}
	}
}

func blameBoth(err *error, op, oldname, newname string) {
	if *err != nil {
		*err = &os.LinkError{Op: op, Old: oldname, New: newname, Err: cause(*err)}
	}
}

// cause drops the path that a backend put in its error: it may be one of the host.
func cause(err error) error {
	switch e := err.(type) { //nolint:errorlint // Only the outer layer is ours to drop.
	case *fs.PathError:
		return cause(e.Err)
	case *os.LinkError:
		return cause(e.Err)
	case *os.SyscallError:
		return cause(e.Err)
	case *policy.Refusal:
		return e
	}
	if errno := mounts.Errno(err); errno == syscall.ENOENT || errno == syscall.EEXIST {
		return errno // os.IsNotExist and os.IsExist, which afero uses, do not unwrap
	}
	return err
}
