package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// stopGrace is how long a stopped line waits for a backend or a command that ignores its context.
const stopGrace = 2 * time.Second

// A run is one line on its way through a worker.
type run struct {
	*court
	line      Line
	explained *Explanation
	revisable bool
	gates     wire.Gates
	limits    []CommandLimit
	limit     policy.Limit // that of the whole line
	dir       string

	ctx context.Context
	// stop ends the line, and kills its worker. The first cause counts.
	stop    context.CancelCauseFunc
	clock   clock
	conn    *wire.Conn
	traffic wire.Traffic
	out     *output
	reading sync.Mutex
	fetches sync.Map // the worker's id to *fetch

	mu      sync.Mutex
	runtime string
	refusal *policy.Refusal
	// planned is what PreExecute was shown, once the line has passed it.
	planned *policy.ExecuteContext
	// revised is the line that an approval has put in place of this one.
	revised string
	ledger
}

// An abort is why a line was cut short, when the line itself is to blame.
type abort struct {
	status  int
	message string
}

func (a *abort) Error() string { return a.message }

func overLimit(format string, args ...any) *abort {
	return &abort{StatusLimit, fmt.Sprintf(format, args...)}
}

func timedOut(limit time.Duration) *abort {
	return &abort{StatusTimeout, fmt.Sprintf("the line ran out of time after %v", limit)}
}

func (s *court) newRun(ctx context.Context, line Line) *run {
	r := &run{court: s, line: line, gates: s.gates, limits: s.opts.Limits, runtime: line.Runtime, dir: s.Dir()}
	if line.ForAgent {
		r.gates, r.limits = s.agentGates, s.agentLimits
	}
	r.limit = limitFor(r.limits, WholeLine, []string{r.dir})
	r.ctx, r.stop = context.WithCancelCause(ctx)
	r.out = newOutput(&r.line, r.limit, s.shell.limits.Output, s.policy.Hooks.Has(policy.PostExecute))
	return r
}

// view returns the files as the line itself uses them.
func (r *run) view() *dispatcher.View { return r.opts.View.As(r.ctx, r.line.Caller) }

func (r *run) run(outer context.Context) (Result, error) {
	before := r.state.Load()
	if before.hidden != r.policy.Vars {
		before = r.adopt(before.State)
	}
	next, outcome, err := r.execute(before)
	cut, blamed := errors.AsType[*abort](err)
	switch {
	case blamed:
		outcome, err = wire.Outcome{Status: cut.status}, nil
		if cut.message != "" {
			r.out.complain("bash: " + cut.message + "\n")
		}
	case err != nil && r.ctx.Err() == nil:
		return Result{}, err
	case err != nil:
		outcome, err = wire.Outcome{Status: StatusCancelled}, cmp.Or(outer.Err(), err)
	}

	status := r.conclude(outer, outcome.Status&0xff)
	if next == nil || next.Status != status {
		next = &state{cmp.Or(next, before).State, r.policy.Vars}
		next.Status = status
	}
	if r.explained == nil && !r.line.Final && r.revision() == "" {
		r.state.Store(next)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	result := Result{ExitCode: status, Refusal: r.refusal, Exited: outcome.Exited}
	result.Stdout, result.Stderr = r.out.captured()
	return result, err
}

// execute has a worker run the line. It returns the state that the line left, or nil if the
// session keeps the one that it had.
func (r *run) execute(before *state) (*state, wire.Outcome, error) {
	var outcome wire.Outcome
	if limit := r.shell.limits.LineSize; len(r.line.Text) > limit {
		return nil, outcome, overLimit("the line is over the limit of %s", size(limit))
	}
	start, err := r.startingState(before)
	if err != nil {
		return nil, outcome, err
	}
	r.dir = start.Dir
	p, err := r.shell.acquire(start)
	if err != nil {
		return nil, outcome, err
	}
	err = r.call(p, start, &outcome)
	if err != nil || outcome.Spoiled {
		p.Kill()
		return nil, outcome, err
	}

	next, err := r.stateAfter(start, &outcome)
	if p.holds = next; outcome.Refused || r.line.Final || r.explained != nil {
		p.holds = nil
	}
	r.shell.release(p)
	return next, outcome, err
}

func (r *run) startingState(before *state) (*state, error) {
	if r.line.Dir == "" && len(r.line.Args) == 0 {
		return before, nil
	}
	start := &state{before.State, r.policy.Vars}
	if len(r.line.Args) > 0 {
		start.Name, start.Params = r.line.Args[0], slices.Clone(r.line.Args[1:])
	}
	if r.line.Dir == "" {
		return start, nil
	}
	start.Dir = path.Clean(absolute(before.Dir, r.line.Dir))
	if _, err := r.view().Stat(start.Dir + "/"); err != nil {
		return nil, &abort{1, fmt.Sprintf("cd: %s: %s", r.line.Dir, command.Describe(err))}
	}
	if pwd, ok := start.Vars["PWD"]; ok {
		pwd.Value, start.Vars = start.Dir, maps.Clone(start.Vars)
		start.Vars["PWD"] = pwd
	}
	return start, nil
}

// call sends the line and answers the worker until the line ends.
func (r *run) call(p *process, start *state, outcome *wire.Outcome) error {
	request := &wire.Line{
		Text: r.line.Text, File: r.line.File, Placement: r.placement(r.line.Runtime), Gates: r.gates,
		PlanOnly: r.explained != nil, Final: r.line.Final, HasInput: r.line.Stdin != nil, Terminal: r.terminals(),
	}
	if limits := r.shell.limits; p.holds != start {
		request.Setup = &wire.Setup{
			State: start.State, HiddenVars: r.policy.Vars.Patterns(), MaxState: limits.State, MaxBody: cmp.Or(r.opts.MaxBody, defaultMaxBody),
			Limits: interp.Limits{Depth: limits.Depth, Jobs: limits.Jobs, ValueSize: limits.ValueSize},
		}
	}
	r.conn = p.conn
	p.line.Store(r)
	defer p.line.Store(nil)
	spare := context.AfterFunc(r.ctx, p.Kill)
	limit := cmp.Or(r.limit.Timeout, r.shell.limits.Time)
	r.clock.start(limit, func() { r.stop(timedOut(limit)) })

	err := p.conn.Call(context.Background(), wire.OpRun, request, outcome)
	r.clock.halt()
	if !spare() {
		err = context.Cause(r.ctx)
	} else if err != nil {
		err = r.postMortem(p, err)
	}
	r.stop(err)
	r.drain(err != nil || outcome.Spoiled)
	return err
}

func (r *run) postMortem(p *process, err error) error {
	if errors.Is(err, wire.ErrTooLarge) {
		return overLimit("the line and its session's state are over the limit of %s", size(wire.MaxFrame))
	}
	p.Kill()
	<-p.reaped
	if p.death.OutOfMemory {
		return &abort{StatusCrashed, "the line ran out of memory at the limit of " + size(r.shell.limits.Memory)}
	}
	return &abort{StatusCrashed, "the line's worker died: " + safetext.Line(p.death.Cause)}
}

// drain waits for the line's calls to end, and closes what it left open.
func (r *run) drain(cutShort bool) {
	finish := func() {
		r.traffic.End()
		r.closeFiles()
	}
	if !cutShort {
		finish()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		finish()
	}()
	select {
	case <-done:
	case <-time.After(stopGrace):
	}
}

func (r *run) stateAfter(start *state, outcome *wire.Outcome) (*state, error) {
	if limit := r.shell.limits.State; outcome.Overflow || len(outcome.State) > limit {
		return nil, overLimit("the line's changes to variables and functions were dropped: they are over the limit of %s", size(limit))
	}
	next := &state{start.State, r.policy.Vars}
	if len(outcome.State) > 0 {
		var sent wire.State
		err := wire.Decode(outcome.State, &sent)
		if err != nil || !path.IsAbs(sent.Dir) {
			return nil, &abort{StatusCrashed, "the line's worker sent a malformed state"}
		}
		next = r.adopt(sent)
	}
	next.Status = outcome.Status & 0xff
	return next, nil
}

// note keeps a refusal for the line's result.
func (r *run) note(refusal *policy.Refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.refusal == nil || r.refusal.Kind != policy.Pending && refusal.Kind == policy.Pending {
		r.refusal = refusal
	}
}

// noteError is note for the refusal in err, if there is one. It returns err.
func (r *run) noteError(err error) error {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok {
		r.note(refusal)
	}
	return err
}
