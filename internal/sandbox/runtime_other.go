//go:build !linux

package sandbox

import (
	"context"
	"os/exec"

	"github.com/mirage-mount/mirage-mount/shell"
)

// A Runtime finds no program on a system that has no sandbox.
type Runtime struct{}

var _ shell.Runtime = (*Runtime)(nil)

// NewRuntime returns a runtime that never calls either function.
func NewRuntime(func() Config, func(*Runtime)) *Runtime { return &Runtime{} }

// Close has nothing to end.
func (*Runtime) Close() error { return nil }

// LookPath implements [shell.Runtime].
func (*Runtime) LookPath(string, string) (string, bool) { return "", false }

// Run implements [shell.Runtime].
func (*Runtime) Run(context.Context, *shell.Invocation) (int, error) { return 0, exec.ErrNotFound }

// Visit has nowhere to run a program.
func (*Runtime) Visit(context.Context, Visit) (int, error) { return 0, exec.ErrNotFound }
