package sandbox

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/limits"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/stdio"
	"github.com/mirage-mount/mirage-mount/shell"
)

// maxIdleTime is how long a session's sandbox outlasts its last program.
const maxIdleTime = 5 * time.Minute

// A Runtime runs the real programs of one shell session, all in one sandbox. That is made for
// the first of them, and ends when none has run for a while.
type Runtime struct {
	config func() Config
	// opened is told of the runtime whenever it makes a sandbox, so that someone will close it.
	opened func(*Runtime)

	mu      sync.Mutex
	sandbox *Sandbox
	users   int
	expiry  *time.Timer
	closed  bool
	// failure is what went wrong in ending an idle sandbox.
	failure error
}

var _ shell.Runtime = (*Runtime)(nil)

// NewRuntime returns a runtime that holds nothing, and needs no closing, until it has called opened.
func NewRuntime(config func() Config, opened func(*Runtime)) *Runtime {
	return &Runtime{config: config, opened: opened}
}

func (r *Runtime) acquire() (_ *Sandbox, err error) {
	r.opened(r)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, confine.ErrClosed
	}
	if r.sandbox != nil && r.users == 0 && r.sandbox.box.Ended() {
		r.end()
	}
	if r.sandbox == nil {
		if r.sandbox, err = Open(confine.Start(), r.config()); err != nil {
			return nil, err
		}
		r.expiry = time.AfterFunc(maxIdleTime, r.expire)
	}
	r.expiry.Stop()
	r.users++
	return r.sandbox, nil
}

func (r *Runtime) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users--; r.users == 0 && r.sandbox != nil {
		r.expiry.Reset(maxIdleTime)
	}
}

func (r *Runtime) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.users == 0 {
		r.end()
	}
}

func (r *Runtime) end() {
	if r.sandbox != nil {
		r.expiry.Stop()
		r.failure, r.sandbox = errors.Join(r.failure, r.sandbox.Close()), nil
	}
}

// Close ends the sandbox, and whatever runs in it.
func (r *Runtime) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.end()
	return r.failure
}

// LookPath implements [shell.Runtime].
func (r *Runtime) LookPath(name, searchPath string) (path string, ok bool) {
	s, err := r.acquire()
	if _, ok := errors.AsType[*limits.UnenforceableError](err); ok {
		return name, true // Run tells why it cannot.
	} else if err != nil {
		return "", false
	}
	defer r.release()
	path, err = s.box.LookPath(name, searchPath, s.config.View.Session().State.Dir())
	return path, err == nil
}

// Run implements [shell.Runtime].
func (r *Runtime) Run(ctx context.Context, call *shell.Invocation) (int, error) {
	s, err := r.acquire()
	if err != nil {
		return 0, err
	}
	defer r.release()
	stdin, err := call.StdinFile()
	if err != nil {
		return 0, err
	}
	extra, err := call.ExtraFiles()
	if err != nil {
		return 0, err
	}
	streams, err := stdio.Connect(s.streamsTo(nil), stdin, call.Stdout, call.Stderr)
	if err != nil {
		return 0, err
	}
	defer s.PrintBreaches(call.Stderr)
	defer streams.Finish()
	process, err := s.run(confine.Program{
		Args: call.Args, Env: s.environment(s.fittings.Inherited, s.ownEnv(), call.Env),
		Dir: call.Dir, Umask: call.Umask, Stdio: streams.Files, Extra: extra,
	}, call.Caller)
	if failure, ok := errors.AsType[*StartError](err); ok && failure.NotFound() {
		return 0, exec.ErrNotFound
	} else if err != nil {
		return 0, err
	}
	if streams.Interactive() {
		defer followSize(streams)()
	}
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	defer s.guard.Time(kill)()
	defer s.config.View.SettleDrafts(ctx)
	return s.outcome(await(ctx, process))
}

func followSize(streams *stdio.Streams) (stop func()) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			streams.Resize()
		}
	}()
	return func() {
		signal.Stop(resized)
		close(resized)
	}
}
