package confine

import (
	"errors"
	"syscall"
)

// A Step is a part of making a sandbox, or of running a program in it.
type Step string

// The steps that callers tell apart.
const (
	StepNamespaces Step = "create namespaces"
	StepPrivilege  Step = "use the new user namespace"
	StepDevice     Step = "open /dev/fuse"
	StepFUSE       Step = "mount FUSE"
	StepProc       Step = "mount /proc"
	StepLandlock   Step = "set up Landlock"
	StepSeccomp    Step = "set up seccomp"
	StepEnter      Step = "enter the working directory"
	StepExec       Step = "execute"
)

// An Error says which step failed.
type Error struct {
	Step  Step
	Cause string
	Errno syscall.Errno
}

func (e *Error) Error() string {
	if e.Step == "" {
		return e.Cause
	}
	return "cannot " + string(e.Step) + ": " + e.Cause
}

// Unwrap returns the errno, if there is one.
func (e *Error) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return e.Errno
}

// failed blames a step for err, unless err is nil or already blames one.
func failed(step Step, err error) error {
	if err == nil {
		return nil
	}
	return asError(step, err)
}

func asError(step Step, err error) *Error {
	e := &Error{Step: step, Cause: err.Error()}
	if !errors.As(err, &e) {
		errors.As(err, &e.Errno)
	}
	return e
}
