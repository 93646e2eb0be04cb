package sandbox

import (
	"context"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/stdio"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Visit runs a program beside the others, for a caller in another process. It is judged as they are.
// The error may be a [*policy.Refusal] or a [*StartError].
func (s *Sandbox) Visit(ctx context.Context, v Visit) (int, error) {
	if !s.visitors.TryRLock() {
		return 0, confine.ErrClosed
	}
	defer s.visitors.RUnlock()
	caller, view := policy.Caller{Door: policy.DoorExec}, s.config.View
	if info, err := view.Quiet().Stat(v.Dir); err != nil || !info.IsDir() {
		v.Dir = view.Session().State.Dir()
	}
	if view.Policy().JudgesCommands() {
		if refusal := s.config.Judge(ctx, caller, v.Args, v.Dir); refusal != nil {
			return 0, refusal
		}
	}
	box := s.streamsTo(s.CatchUp)
	box.Elsewhere = true
	streams, err := stdio.Connect(box, v.Stdio[0], v.Stdio[1], v.Stdio[2])
	if err != nil {
		return 0, err
	}
	defer streams.Finish()
	var named []string
	if job := s.jobNamed.Load(); job != nil {
		named = *job
	}
	process, err := s.run(confine.Program{
		Args: v.Args, Env: s.environment(s.jobEnv(named), []string{"PWD=" + v.Dir}, v.Env), Dir: v.Dir, Umask: v.Umask, Stdio: streams.Files,
	}, caller)
	if err != nil {
		return 0, err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case number := <-v.Signals:
				if s.CatchUp(); number == syscall.SIGWINCH {
					streams.Resize()
				} else {
					process.SignalGroup(number)
				}
			}
		}
	}()
	status, err := await(ctx, process)
	view.SettleDrafts(ctx)
	return status, err
}

// Visit is [Sandbox.Visit] in the session's sandbox.
func (r *Runtime) Visit(ctx context.Context, v Visit) (int, error) {
	s, err := r.acquire()
	if err != nil {
		return 0, err
	}
	defer r.release()
	return s.Visit(ctx, v)
}
