package interp_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
)

// A host has no files and a few programs, refuses the command "banned", and notes what it is asked.
type host struct {
	mu     sync.Mutex
	calls  []interp.Call
	opened []string
	done   int
	// blocked receives when the program "block" starts.
	blocked chan struct{}
}

func (h *host) FS() command.FS { return noFiles{host: h} }

func (h *host) Lookup(context.Context, string, string) (string, bool) { return "", false }

func (h *host) Admit(_ context.Context, call *interp.Call) (interp.Admission, *interp.Refusal) {
	if call.Args[0] == "banned" {
		return nil, &interp.Refusal{Message: "banned: Permission denied\n", Status: 126}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, *call)
	return admission{h, call.Args[0]}, nil
}

type admission struct {
	*host
	name string
}

func (admission) Wrap(stdout, stderr io.Writer, _ bool) (io.Writer, io.Writer) { return stdout, stderr }

func (a admission) Run(p *command.Proc) int {
	switch p.Args[0] {
	case "env":
		fmt.Fprintln(p.Stdout, strings.Join(p.Env, "\n"))
	case "spawn":
		return p.Spawn(p.Child(p.Args[1:]...))
	case "block":
		a.blocked <- struct{}{}
		<-p.Ctx.Done()
	case "crash":
		panic("two\nlines")
	}
	return 0
}

func (a admission) Done(status int, _ io.Writer) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.done++; a.name == "overruled" {
		return 126
	}
	return status
}

// noFiles leaves out the calls that only programs make.
type noFiles struct {
	command.FS
	host *host
}

func (noFiles) Stat(string) (mounts.Attr, error)        { return mounts.Attr{}, syscall.ENOENT }
func (noFiles) Lstat(string) (mounts.Attr, error)       { return mounts.Attr{}, syscall.ENOENT }
func (noFiles) ReadDir(string) ([]command.Entry, error) { return nil, syscall.ENOENT }
func (noFiles) Realpath(string) (string, error)         { return "", syscall.ENOENT }
func (noFiles) Access(string, command.Use) error        { return syscall.ENOENT }

func (f noFiles) OpenFile(name string, _ int, _ fs.FileMode) (command.File, error) {
	f.host.mu.Lock()
	defer f.host.mu.Unlock()
	f.host.opened = append(f.host.opened, name)
	return nil, syscall.ENOENT
}

type outcome struct {
	interp.Result
	stdout, stderr string
}

func run(ctx context.Context, r *interp.Runner, text string) outcome {
	var stdout, stderr strings.Builder
	result := r.Run(ctx, interp.Script{Text: text, Stdout: &stdout, Stderr: &stderr})
	return outcome{result, stdout.String(), stderr.String()}
}

func newRunner(config interp.Config) (*interp.Runner, *host) {
	h := &host{blocked: make(chan struct{})}
	config.Host = h
	return interp.New(config, interp.State{Dir: "/work", Umask: 0o022}), h
}
