package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/lanes"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Config is one session, as a sandbox needs it.
type Config struct {
	View *dispatcher.View
	// Backends are those of the mounts, in the order of View.Mounts. No call on one is judged.
	Backends []mounts.Mount
	Gate     *netgate.Gate
	Host     *hostview.View
	// Authority is the gate's.
	Authority *broker.Authority
	// IsGuest is set if the private HOME is another profile's.
	IsGuest bool
	// OwnRules compiles the path rules without the presets and the sandbox's own.
	OwnRules func() (*ruleset.Set, error)
	// Lanes may be nil.
	Lanes     *lanes.Judge
	LaneRules lanes.Rules
	// Judge decides about each program that is executed.
	Judge func(ctx context.Context, caller policy.Caller, argv []string, dir string) *policy.Refusal
	// Written lists the host's directories in which writes to the mounts end up.
	Written []string
	// Env returns the variables that the configuration sets, as NAME=value, and the names of those that it passes.
	Env func() (set, passed []string)
	// Typed is told of each key on a program's terminal.
	Typed func()
}

// A Visit is a program that another process has a live sandbox run.
type Visit struct {
	Args, Env []string
	Dir       string
	Umask     fs.FileMode
	Stdio     [3]*os.File
	Signals   <-chan syscall.Signal
}

// A StartError says that a program could not be executed.
type StartError struct {
	Name  string
	Errno syscall.Errno
}

func (e *StartError) Error() string {
	if e.NotFound() && !strings.Contains(e.Name, "/") {
		return e.Name + ": command not found in the sandbox"
	}
	return e.Name + ": " + e.Errno.Error()
}

// NotFound tells a shell's status 127 from its 126.
func (e *StartError) NotFound() bool { return e.Errno == syscall.ENOENT }

// StatusOf returns the status that a shell gives for a program that was refused or could not be executed, or else 0.
func StatusOf(err error) int {
	const notRunnable, notFound = 126, 127
	failure, failed := errors.AsType[*StartError](err)
	switch _, refused := errors.AsType[*policy.Refusal](err); {
	case failed && failure.NotFound():
		return notFound
	case failed || refused:
		return notRunnable
	}
	return 0
}
