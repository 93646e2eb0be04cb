package script

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.starlark.net/starlark"

	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	contextVariable = "MIRAGE_POLICY_CTX"
	// The kernel takes no longer variable than 128 KiB.
	maxContextVariable = 100 << 10
	maxReply           = 1 << 20
)

// A Program is a hook that runs on the host, unconfined, once for each call.
type Program struct {
	// Name stands for it in refusals.
	Name string
	// Argv is the command. Its first word is looked up in PATH once, when the policy is made.
	Argv []string
	// Env is added to this process's environment.
	Env   []string
	Hooks []policy.Hook
	// Calls narrows the file hooks, unless it is nil.
	Calls []policy.Call
	// Requests is as for [policy.RequestReader].
	Requests bool
}

// Policy returns the policy that runs the program. It gets the context as JSON on standard input,
// and prints its answers as JSON, or nothing.
func (p Program) Policy() (policy.Policy, error) {
	if len(p.Argv) == 0 {
		return nil, errors.New("a program hook needs a command")
	}
	found, err := exec.LookPath(p.Argv[0])
	if err != nil {
		return nil, fmt.Errorf("the hook %s cannot run: %w", p.Name, err)
	}
	p.Argv = append([]string{found}, p.Argv[1:]...)
	return &scripted{name: p.Name, hooks: p.Hooks, calls: p.Calls, requests: p.Requests, answer: p.answer}, nil
}

func (p Program) answer(ctx context.Context, q question) ([]policy.Action, error) {
	q.fields["hook"] = text(q.hook)
	if q.scope != nil && q.scope.Session != nil {
		q.fields["session"] = record(fields{"profile": text(q.scope.Session.Profile()), "cwd": text(q.scope.Session.Dir())})
	}
	encoded, err := callJSON("encode", record(q.fields))
	if err != nil {
		return nil, err
	}
	input := string(encoded.(starlark.String))

	cmd := exec.CommandContext(ctx, p.Argv[0], p.Argv[1:]...)
	// In the project, a tool such as git would read settings that the agent wrote.
	cmd.Dir, cmd.Stdin = "/", strings.NewReader(input)
	cmd.Env = slices.DeleteFunc(append(os.Environ(), p.Env...), func(pair string) bool { return strings.HasPrefix(pair, contextVariable+"=") })
	if len(input) <= maxContextVariable {
		cmd.Env = append(cmd.Env, contextVariable+"="+input)
	}
	var stdout, stderr capped
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }

	switch err := cmd.Run(); {
	case stdout.overflowed:
		return nil, fmt.Errorf("it printed over %d bytes", maxReply)
	case err != nil:
		lines := strings.Split(strings.TrimSpace(stderr.kept.String()), "\n")
		return nil, fmt.Errorf("%w: %.200s", err, lines[len(lines)-1])
	}
	return parseAnswers(stdout.kept.Bytes())
}

// capped keeps what is written to it, and fails once that is too much.
type capped struct {
	kept       bytes.Buffer
	overflowed bool
}

func (c *capped) Write(p []byte) (int, error) {
	if c.overflowed = c.overflowed || c.kept.Len()+len(p) > maxReply; c.overflowed {
		return 0, syscall.EFBIG
	}
	return c.kept.Write(p)
}
