package shell

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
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
	denied, asked := r.applyRules(ctx, plan)
	if denied != nil {
		return refused(denied.cmd, r.settle(ctx, denied.Verdict, denied.subject, denied.event()))
	}
	about := r.describeLine(plan)
	verdict := r.route(ctx, about)
	if stopped := r.settleLine(ctx, about, verdict, asked); stopped != nil {
		return stopped
	}
	for _, h := range asked {
		r.grant(h.cmd, &h.about.Caller, h.Questions)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.planned, r.runtime = &about, cmp.Or(verdict.Runtime, r.runtime)
	return &wire.Admission{Placement: r.placement(r.runtime)}
}

// applyRules returns a literal command whose deny stops the line, or else those to ask about.
func (r *run) applyRules(ctx context.Context, plan *wire.Plan) (denied *hearing, asked []*hearing) {
	for i := range plan.Commands {
		cmd := &plan.Commands[i]
		if cmd.Partial || !r.gates.Take(cmd) {
			continue
		}
		switch h := r.hear(ctx, r.callerFor(cmd), r.line.Text, cmd); {
		case h.stopsLine:
			return h, nil
		case h.Refusal == nil && len(h.Questions) > 0 && cmd.Dir != "":
			asked = append(asked, h)
		}
	}
	return nil, asked
}

// settleLine puts all of a line's questions as one. An answer of "once" is spent by the retry
// that uses it, so two separate asks might never pass together.
func (r *run) settleLine(ctx context.Context, about policy.ExecuteContext, verdict chain.Verdict, asked []*hearing) *wire.Admission {
	name, event := lineName(about), lineEvent(about)
	subject := func() chain.Subject {
		s := askedSubject(about, asked)
		if r.revisable {
			s.Revise = r.revise
		}
		return s
	}
	if verdict.Clear() && len(asked) > 0 {
		name, event = asked[0].cmd.Args[0], asked[0].event()
		if len(asked) == 1 {
			subject = asked[0].subject
		}
	}
	for _, h := range asked {
		for _, q := range h.Questions {
			verdict.Ask(q)
		}
	}
	if r.settle(ctx, verdict, subject, event) != nil {
		return refusedWhole(name)
	}
	if r.revision() != "" {
		return &wire.Admission{Refused: true, Status: StatusRefused}
	}
	return nil
}

func (r *run) revise(line string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if line != r.line.Text {
		r.revised = line
	}
}

func (r *run) revision() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.revised
}

// askedSubject describes a line. Its tool names every program that is asked about, so that an
// answer of "always" for one does not cover another.
func askedSubject(about policy.ExecuteContext, asked []*hearing) chain.Subject {
	subject := lineSubject(policy.PreExecute, about)
	if len(asked) == 0 {
		return subject
	}
	var tools []string
	for _, h := range asked {
		tools, subject.Paths = append(tools, h.about.Command), append(subject.Paths, h.paths...)
	}
	slices.Sort(tools)
	subject.Tool = strings.Join(slices.Compact(tools), ", ")
	subject.Changes = func() (changes []policy.Change) {
		for _, h := range asked {
			changes = append(changes, h.changes()...)
		}
		return changes
	}
	return subject
}

func (r *run) describeLine(plan *wire.Plan) policy.ExecuteContext {
	about := policy.ExecuteContext{Scope: r.scope(r.view(), r.dir), Line: r.line.Text, Dir: r.dir}
	for _, cmd := range plan.Commands {
		about.Commands = append(about.Commands, cmd.Args)
	}
	return about
}

// route consults PreExecute. A Route to a runtime that does not exist refuses the line.
func (r *run) route(ctx context.Context, about policy.ExecuteContext) chain.Verdict {
	verdict := r.policy.Hooks.PreExecute(ctx, about)
	if verdict.Runtime == "" || verdict.Refusal != nil {
		return verdict
	}
	if err := r.CheckRuntime(verdict.Runtime); err != nil {
		reason := fmt.Sprintf("the line cannot be routed: %v", err)
		return chain.Verdict{Refusal: &policy.Refusal{Kind: policy.Failed, Reason: reason, Policy: "route", Scope: policy.WholeCommand}}
	}
	return verdict
}

func lineName(about policy.ExecuteContext) string {
	if len(about.Commands) == 0 {
		return "bash"
	}
	return about.Commands[0][0]
}

func lineSubject(hook policy.Hook, about policy.ExecuteContext) chain.Subject {
	return chain.Subject{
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
	verdict := r.policy.Hooks.PostExecute(ctx, policy.ExecuteResultContext{
		ExecuteContext: about, ExitCode: status, Stdout: stdout, Stderr: stderr, Results: results,
	})
	subject := func() chain.Subject { return lineSubject(policy.PostExecute, about) }
	switch limit := verdict.Limit; {
	case r.settle(ctx, verdict, subject, lineEvent(about)) != nil:
		r.out.complain(refusedWhole(lineName(about)).Message)
		status = StatusRefused
	case limit.Timeout > 0 && r.clock.elapsed() > limit.Timeout:
		r.out.complain("bash: " + timedOut(limit.Timeout).message + "\n")
		status = StatusTimeout
	case limit.WalkLimit > 0 && walked > limit.WalkLimit:
		r.out.complain("bash: " + walkError(limit.WalkLimit).Error() + "\n")
		status = 1
	default:
		r.out.setLimit(r.limit.Merge(limit))
		err := r.out.write(wire.Stdout, stdout)
		if err == nil {
			err = r.out.write(wire.Stderr, stderr)
		}
		if err != nil {
			status = command.StatusBrokenPipe
		}
	}
	return r.out.finish(status)
}
