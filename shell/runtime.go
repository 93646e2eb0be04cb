package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os/exec"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// The runtimes that have a fixed meaning.
const (
	// Workspace has only the built-in commands, and never starts a program of the host.
	Workspace = "workspace"
	// Sandbox, if it is registered, runs real programs.
	Sandbox = "sandbox"
	// Auto takes the built-in command where there is one, and otherwise the sandbox.
	Auto = "auto"
)

const statusNotFound = 127

// A Runtime runs the programs of a line. The language and its builtins stay the shell's, so
// each command is judged before it gets here. Pipelines call it concurrently.
type Runtime interface {
	// LookPath says where a program appears to be, for type and which.
	LookPath(name, searchPath string) (path string, ok bool)
	// Run runs a program and returns its status, soon after ctx ends at the latest. An error
	// is printed. Its status is 127 if it wraps [exec.ErrNotFound], and otherwise 126.
	Run(ctx context.Context, call *Invocation) (status int, err error)
}

// A Command is a program written in Go. It returns its status, soon after ctx ends at the latest.
type Command func(ctx context.Context, call *Invocation) int

// An Invocation is one run of a program. It is valid until the program returns.
type Invocation struct {
	// Args starts with the program's name as it was typed.
	Args []string
	// Env holds the exported variables as NAME=value.
	Env   []string
	Dir   string
	Umask fs.FileMode
	// A stream that is the caller's terminal is an *os.File. A write to a pipe that has no
	// reader fails with EPIPE. Stdout and Stderr are equal if they lead to the same place.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// FS is the session's files as this command may use them. Give it absolute names.
	FS        *dispatcher.View
	SessionID string
	Line      string
	Caller    policy.Caller

	pipes *pipes
}

// CheckRuntime returns an error unless the session has a runtime of that name.
func (s *Session) CheckRuntime(name string) error {
	if name == Auto || name == Workspace || s.opts.Runtimes[name] != nil {
		return nil
	}
	known := append([]string{Auto, Workspace}, slices.Sorted(maps.Keys(s.opts.Runtimes))...)
	return fmt.Errorf("there is no runtime %q: use one of %s", name, strings.Join(known, ", "))
}

// placement says which programs the worker runs under a runtime.
func (s *Session) placement(runtime string) wire.Placement {
	p := wire.Placement{Builtins: runtime == Auto || runtime == Workspace, Except: slices.Collect(maps.Keys(s.opts.Commands))}
	for name, captor := range s.opts.Captures {
		if runtime == Auto && s.opts.Runtimes[captor] != nil {
			p.Except = append(p.Except, name)
		}
	}
	return p
}

// provider returns what runs a program that the worker does not: a command, a runtime or neither.
func (r *run) provider(word string) (Command, Runtime) {
	name := worker.BareName(word)
	if registered := r.opts.Commands[name]; registered != nil {
		return registered, nil
	}
	r.mu.Lock()
	runtime := r.runtime
	r.mu.Unlock()
	if captor := r.opts.Captures[name]; runtime == Auto && captor != "" {
		runtime = captor
	}
	if runtime == Auto {
		runtime = Sandbox
	}
	return nil, r.opts.Runtimes[runtime]
}

func (r *run) lookup(_ context.Context, query *wire.Lookup) *wire.Lookup {
	switch registered, runtime := r.provider(query.Name); {
	case registered != nil:
		return &wire.Lookup{Name: "/usr/bin/" + query.Name}
	case runtime != nil:
		if found, ok := runtime.LookPath(query.Name, query.SearchPath); ok {
			return &wire.Lookup{Name: found}
		}
	}
	return &wire.Lookup{}
}

// exec runs the command of a ticket. Its words are those that were judged, not the worker's.
func (r *run) exec(ctx context.Context, request *wire.Exec) *wire.Admission {
	t := r.ticket(request.Ticket)
	r.mu.Lock()
	unplanned := r.gates.Plan && r.planned == nil
	r.mu.Unlock()
	if t == nil || t.cmd.Function || unplanned {
		return refusedWhole("bash")
	}
	call := r.invocation(ctx, t, request)
	defer call.pipes.close()

	status, err := 0, exec.ErrNotFound
	switch registered, runtime := r.provider(call.Args[0]); {
	case registered != nil:
		status, err = registered(ctx, call), nil
	case runtime != nil:
		status, err = runtime.Run(ctx, call)
	}
	if err != nil {
		return r.notStarted(t, err)
	}
	return &wire.Admission{Status: status & 0xff}
}

func (r *run) notStarted(t *ticket, err error) *wire.Admission {
	name := t.cmd.Args[0]
	failure := func(status int, cause string) *wire.Admission {
		return &wire.Admission{Message: name + ": " + cause, Status: status}
	}
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		r.note(refusal)
		return refusedWhole(name)
	}
	if !errors.Is(err, exec.ErrNotFound) {
		return failure(StatusRefused, safetext.Line(err.Error()))
	}
	if !strings.Contains(name, "/") {
		return failure(statusNotFound, "command not found")
	}
	switch files := r.filesOf(t); {
	case errors.Is(files.Access(name, 0), fs.ErrNotExist):
		return failure(statusNotFound, "No such file or directory")
	case files.Access(name+"/", 0) == nil:
		return failure(StatusRefused, "Is a directory")
	default:
		if err := files.Access(name, command.Execute); err != nil {
			return failure(StatusRefused, command.Describe(err))
		}
	}
	return failure(StatusRefused, "cannot execute: this runtime starts no real programs")
}

func (r *run) invocation(ctx context.Context, t *ticket, request *wire.Exec) *Invocation {
	stream := func(number int) *remoteStream { return &remoteStream{ctx, r.conn, request.Ticket, number} }
	call := &Invocation{
		Args: slices.Clone(t.cmd.Args), Env: request.Env, Dir: t.cmd.Dir, Umask: request.Umask & fs.ModePerm,
		Stdin: stream(0), Stdout: stream(wire.Stdout), Stderr: stream(wire.Stderr),
		FS: t.view.As(ctx, t.caller), SessionID: t.view.Session().ID, Line: r.line.Text, Caller: t.caller,
		pipes: &pipes{stream: stream, inputs: request.Inputs, outputs: request.Outputs},
	}
	if request.Merged {
		call.Stderr = call.Stdout
	}
	terminals := r.terminals()
	if terminals[0] && request.Terminal[0] {
		call.Stdin = r.line.Stdin
	}
	if terminals[1] && request.Terminal[1] {
		call.Stdout = r.line.Stdout
	}
	if terminals[2] && request.Terminal[2] {
		call.Stderr = r.line.Stderr
	}
	return call
}
