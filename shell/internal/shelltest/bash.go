package shelltest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
)

// A missingError says that a row needs a real program that this machine lacks.
type missingError struct{ program string }

func (e missingError) Error() string { return "this machine has no " + e.program }

// resetSignals keeps bash from inheriting a signal that is ignored, as under nohup: "trap" lists those.
var resetSignals = sync.OnceFunc(func() {
	for _, s := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
})

func runOnBash(ctx context.Context, base, line string) (result, error) {
	resetSignals()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-c", line)
	cmd.Dir, cmd.Env = base+"/row", environment(base)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second

	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return result{}, missingError{"bash"}
	}
	if _, exited := errors.AsType[*exec.ExitError](err); ctx.Err() != nil || err != nil && !exited {
		return result{}, fmt.Errorf("bash did not finish: %w", err)
	}
	if program := missingProgram(stderr.String()); program != "" {
		return result{}, missingError{program}
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return result{
		stdout: strings.ReplaceAll(stdout.String(), base, root),
		stderr: strings.ReplaceAll(stderr.String(), base, root),
		status: status,
	}, nil
}

// missingProgram returns a command of ours that bash says it could not find.
func missingProgram(stderr string) string {
	for line := range strings.Lines(stderr) {
		before, found := strings.CutSuffix(line, ": command not found\n")
		name := before[strings.LastIndexByte(before, ' ')+1:]
		if _, ours := cmds.Lookup(name); !found || !ours {
			continue
		}
		if _, err := exec.LookPath(name); err != nil {
			return name
		}
	}
	return ""
}
