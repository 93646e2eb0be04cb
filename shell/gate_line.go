package shell

import (
	"cmp"
	"context"
	"fmt"
	"path"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// admitLine judges a line before any of it runs.
func (r *run) admitLine(ctx context.Context, plan *wire.Plan) *wire.Admission {
	if r.explained != nil {
		*r.explained = r.explain(ctx, plan)
		return &wire.Admission{}
	}
	if stopped := r.applyRules(ctx, plan); stopped != nil {
		return stopped
	}
	about := r.describeLine(plan)
	verdict := r.route(ctx, about)
	subject := func() policy.Subject { return lineSubject(policy.PreExecute, about) }
	if r.settle(ctx, verdict, subject, lineEvent(about)) != nil {
		return refusedWhole(lineName(about))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planned, r.runtime = &about, cmp.Or(verdict.Runtime, r.runtime)
	return &wire.Admission{Placement: r.placement(r.runtime)}
}

// applyRules stops a line for a deny of any literal command, and only then asks.
func (r *run) applyRules(ctx context.Context, plan *wire.Plan) (stopped *wire.Admission) {
	var asked []*hearing
	for i := range plan.Commands {
		cmd := &plan.Commands[i]
		if cmd.Partial || !r.gates.Take(cmd) {
			continue
		}
		switch h := r.hear(ctx, r.callerFor(cmd), r.line.Text, cmd); {
		case h.stopsLine:
			return refused(cmd, r.settle(ctx, h.Verdict, h.subject, h.event()))
		case h.Refusal == nil && len(h.Questions) > 0 && cmd.Dir != "":
			asked = append(asked, h)
		}
	}
	// After one ask is left open the others are raised too, so that one retry is enough.
	for _, h := range asked {
		refusal := r.settle(ctx, h.Verdict, h.subject, h.event())
		if refusal == nil {
			r.grant(h.cmd, &h.about.Caller, h.Questions)
			continue
		}
		if stopped = cmp.Or(stopped, refusedWhole(h.cmd.Args[0])); refusal.Kind != policy.Pending {
			break
		}
	}
	return stopped
}

func (r *run) describeLine(plan *wire.Plan) policy.ExecuteContext {
	about := policy.ExecuteContext{Scope: r.scope(r.view(), r.dir), Line: r.line.Text, Dir: r.dir}
	for _, cmd := range plan.Commands {
		about.Commands = append(about.Commands, cmd.Args)
	}
	return about
}

// route consults PreExecute. A Route to a runtime that does not exist refuses the line.
func (r *run) route(ctx context.Context, about policy.ExecuteContext) policy.Verdict {
	verdict := r.policies.PreExecute(ctx, about)
	if verdict.Runtime == "" || verdict.Refusal != nil {
		return verdict
	}
	if err := r.CheckRuntime(verdict.Runtime); err != nil {
		reason := fmt.Sprintf("the line cannot be routed: %v", err)
		return policy.Verdict{Refusal: &policy.Refusal{Kind: policy.Failed, Reason: reason, Policy: "route", Scope: policy.WholeCommand}}
	}
	return verdict
}

func lineName(about policy.ExecuteContext) string {
	if len(about.Commands) == 0 {
		return "sh"
	}
	return about.Commands[0][0]
}

func lineSubject(hook policy.Hook, about policy.ExecuteContext) policy.Subject {
	return policy.Subject{
		SessionID: about.SessionID, Caller: about.Caller, Hook: hook, Tool: path.Base(lineName(about)),
		Resource: about.Line, Line: about.Line, Dir: about.Dir,
	}
}

func lineEvent(about policy.ExecuteContext) policy.Event {
	return policy.Event{Caller: about.Caller, Action: "line", Resource: path.Base(lineName(about))}
}

// conclude lets out what PostExecute and the limits permit, and returns the line's status.
func (r *run) conclude(ctx context.Context, status int) int {
	if !r.out.withheld {
		return r.out.finish(status)
	}
	stdout, stderr := r.out.takeWithheld()
	r.mu.Lock()
	planned, results, walked := r.planned, r.results, r.longestWalk
	r.mu.Unlock()
	if planned == nil {
		r.out.complain(string(stderr)) // nothing ran
		return r.out.finish(status)
	}

	about := *planned
	about.Scope = r.scope(r.opts.View.As(ctx, r.line.Caller), r.dir)
	verdict := r.policies.PostExecute(ctx, policy.ExecuteResultContext{
		ExecuteContext: about, ExitCode: status, Stdout: stdout, Stderr: stderr, Results: results,
	})
	subject := func() policy.Subject { return lineSubject(policy.PostExecute, about) }
	switch limit := verdict.Limit; {
	case r.settle(ctx, verdict, subject, lineEvent(about)) != nil:
		r.out.complain(refusedWhole(lineName(about)).Message)
		status = StatusRefused
	case limit.Timeout > 0 && r.clock.elapsed() > limit.Timeout:
		r.out.complain("sh: " + timedOut(limit.Timeout).message + "\n")
		status = StatusTimeout
	case limit.WalkLimit > 0 && walked > limit.WalkLimit:
		r.out.complain("sh: " + walkError(limit.WalkLimit).Error() + "\n")
		status = 1
	default:
		r.out.setLimit(r.limit.Merge(limit))
		if r.out.write(wire.Stdout, stdout) != nil || r.out.write(wire.Stderr, stderr) != nil {
			status = command.StatusBrokenPipe
		}
	}
	return r.out.finish(status)
}
