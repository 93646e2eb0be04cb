package shell

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// A hearing is one command before the rules and the hooks.
type hearing struct {
	judgement
	session *court
	cmd     *wire.Command
	about   policy.CommandContext
}

// hear applies the rules to a command of a line.
func (s *court) hear(ctx context.Context, caller policy.Caller, line string, cmd *wire.Command) *hearing {
	view := s.opts.View.As(ctx, caller).Under(s.policy)
	j := s.judge(view, cmd)
	return &hearing{judgement: j, session: s, cmd: cmd, about: policy.CommandContext{
		Scope: s.scope(view, cmd.Dir), Line: line, Command: path.Base(cmd.Args[0]), Argv: cmd.Args, Dir: cmd.Dir,
		Paths: j.paths, Walks: cmd.Walks, Write: len(j.changed) > 0,
	}}
}

// consult adds the word of PreCommand, unless the rules have refused.
func (h *hearing) consult(ctx context.Context) {
	if h.Refusal == nil && !h.cmd.Function {
		h.add(h.session.policy.Hooks.PreCommand(ctx, h.about))
	}
}

func (h *hearing) subject() chain.Subject {
	about := commandSubject(policy.PreCommand, h.about)
	about.Paths = slices.DeleteFunc(slices.Clone(about.Paths), func(name string) bool { // such as the words after git push
		_, err := h.about.VFS.Stat(name)
		return err != nil && slices.Contains(h.loose, name)
	})
	if len(h.changed) > 0 {
		about.Changes = h.changes
	}
	return about
}

func commandSubject(hook policy.Hook, about policy.CommandContext) chain.Subject {
	words := make([]string, len(about.Argv))
	for i, word := range about.Argv {
		words[i] = command.QuoteIfNeeded(word)
	}
	return chain.Subject{
		SessionID: about.SessionID, Caller: about.Caller, Hook: hook, Tool: about.Command, Resource: strings.Join(words, " "),
		Line: about.Line, Argv: about.Argv, Dir: about.Dir, Paths: about.Paths,
	}
}

// changes lists the files that the command names in order to change them.
func (h *hearing) changes() []policy.Change {
	var changes []policy.Change
	for _, name := range h.changed {
		_, err := h.about.VFS.Stat(name)
		switch removes := h.about.Command == "rm" || h.about.Command == "rmdir"; {
		case err == nil && removes:
			changes = append(changes, policy.Change{Kind: policy.Deleted, Path: name})
		case err == nil:
			changes = append(changes, policy.Change{Kind: policy.Modified, Path: name})
		case !removes:
			changes = append(changes, policy.Change{Kind: policy.Added, Path: name})
		}
	}
	return changes
}

// event names only the program, since arguments may hold credentials or file content.
func (h *hearing) event() policy.Event {
	caller := h.about.Caller
	caller.Argv = h.cmd.Args // which no log has
	return policy.Event{Caller: caller, Action: "command", Resource: h.about.Command, Path: h.deniedPath}
}

// settle gives the final word on a verdict, and records it if it is a refusal. The subject is
// worked out only if there is something to ask.
func (s *court) settle(ctx context.Context, v chain.Verdict, subject func() chain.Subject, event policy.Event) *policy.Refusal {
	if v.Clear() {
		return nil
	}
	r := s.running.Load()
	refusal := v.Refusal
	if refusal == nil {
		if r != nil {
			r.clock.halt()
			defer r.clock.resume()
		}
		if refusal = s.policy.Hooks.Settle(ctx, v, subject()); refusal == nil {
			return nil
		}
	}
	if r != nil {
		r.note(refusal)
	}
	if s.shell.recorder != nil {
		event.Time, event.SessionID, event.Refusal = time.Now(), s.opts.View.Session().ID, refusal
		s.shell.recorder.Record(event)
	}
	return refusal
}

// JudgeCommand judges a program that something other than the shell is about to start, as
// the shell judges its own: by the rules, PreCommand and any asks. It returns nil if the
// program may run, and otherwise records the refusal.
func (s *Session) JudgeCommand(ctx context.Context, caller policy.Caller, argv []string, dir string) *policy.Refusal {
	if len(argv) == 0 {
		argv = []string{""}
	}
	cmd := &wire.Command{Args: argv, Dir: dir}
	worker.Describe(cmd)
	c := s.court()
	if !c.gates.Take(cmd) {
		return nil
	}
	caller.Argv = argv
	h := c.hear(ctx, caller, "", cmd)
	h.consult(ctx)
	return c.settle(ctx, h.Verdict, h.subject, h.event())
}

func (r *run) admitCommand(ctx context.Context, cmd *wire.Command) *wire.Admission {
	if !path.IsAbs(cmd.Dir) {
		return refusedWhole(cmd.Args[0])
	}
	caller := r.callerFor(cmd)
	h := r.hear(ctx, caller, r.line.Text, cmd)
	h.consult(ctx)
	if refusal := r.settle(ctx, h.Verdict, h.subject, h.event()); refusal != nil {
		return refused(cmd, refusal)
	}
	r.grant(cmd, &caller, h.Questions)
	h.about.Caller = caller

	limit := r.commandLimit(cmd, h.paths)
	r.issue(&ticket{cmd: cmd, caller: caller, about: h.about, walkLimit: limit.WalkLimit})
	return &wire.Admission{Limit: limit}
}

func (r *run) commandLimit(cmd *wire.Command, paths []string) policy.Limit {
	if cmd.Function {
		return policy.Limit{}
	}
	if len(paths) == 0 {
		paths = []string{cmd.Dir}
	}
	return limitFor(r.limits, cmdmatch.Program(cmd.Args[0]), paths).Merge(policy.Limit{WalkLimit: r.limit.WalkLimit})
}

func (r *run) reviewCommand(ctx context.Context, ending *wire.Ending) *wire.Admission {
	t := r.ticket(ending.Ticket)
	if t == nil {
		return refusedWhole("bash")
	}
	verdict := r.policy.Hooks.PostCommand(ctx, policy.CommandResultContext{
		CommandContext: t.about, ExitCode: ending.Status, Stderr: ending.Stderr,
	})
	subject := func() chain.Subject { return commandSubject(policy.PostCommand, t.about) }
	event := policy.Event{Caller: t.caller, Action: "command", Resource: t.about.Command}
	if r.settle(ctx, verdict, subject, event) != nil {
		r.redeem(t, StatusRefused)
		return refusedWhole(t.cmd.Args[0])
	}
	r.redeem(t, ending.Status)
	return &wire.Admission{}
}

func (r *run) admitVariable(ctx context.Context, write *wire.Variable) *wire.Admission {
	in := policy.SessionContext{Scope: r.scope(r.view(), r.dir), Verb: write.Verb, Key: write.Name, Value: write.Value}
	hook := policy.PreSession
	var verdict chain.Verdict
	switch {
	case r.policy.Vars.Hides(write.Name):
		verdict.Refusal = &policy.Refusal{Kind: policy.Denied, Reason: "it is hidden", Policy: "vars", Scope: policy.WholeCommand}
	case write.After:
		hook, in.Session = policy.PostSession, hookSession{r.Session, r.dir, &write.VarWrite}
		verdict = r.policy.Hooks.PostSession(ctx, policy.SessionResultContext{SessionContext: in, Old: write.Old, WasSet: write.WasSet})
	default:
		verdict = r.policy.Hooks.PreSession(ctx, in)
	}
	subject := func() chain.Subject {
		return chain.Subject{
			SessionID: in.SessionID, Caller: in.Caller, Hook: hook, Tool: "variable", Resource: write.Name,
			Line: r.line.Text, Dir: r.dir,
		}
	}
	event := policy.Event{Caller: in.Caller, Action: "variable", Resource: write.Name}
	return &wire.Admission{Refused: r.settle(ctx, verdict, subject, event) != nil}
}
