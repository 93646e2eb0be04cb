package worker

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/outcap"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

var _ interp.Host = (*session)(nil)

// An admission is one command that may run.
type admission struct {
	session *session
	line    *line
	cmd     wire.Command
	// judged is set if the parent admitted the command. Otherwise it is declared to the
	// parent only once it needs something, which most shell builtins never do.
	judged     bool
	declare    sync.Once
	known      bool
	declareErr error

	limit  policy.Limit
	capped *outcap.Writer
	stderr *head
	ahead  *lookahead
}

func (s *session) FS() command.FS { return files{session: s} }

func (s *session) Admit(ctx context.Context, call *interp.Call) (interp.Admission, *interp.Refusal) {
	a := &admission{session: s, line: s.line.Load(), cmd: wire.Command{
		Args: call.Args, Dir: call.Dir, Function: call.Kind == interp.Function, Place: call.Place, Nested: call.Nested,
	}}
	for a.cmd.Ticket == 0 {
		a.cmd.Ticket = s.tickets.Add(1)
	}
	if a.line.gates.TakeAny() || a.line.gates.Results {
		Describe(&a.cmd, call.Redirects...)
	}
	if !a.line.gates.Take(&a.cmd) {
		return a, nil
	}
	answer := a.line.ask(ctx, wire.OpAdmit, &a.cmd, call.Args[0])
	if answer.Refused {
		return nil, &interp.Refusal{Message: answer.Message, Status: answer.Status}
	}
	a.judged, a.known, a.limit = true, true, answer.Limit
	return a, nil
}

func (s *session) Lookup(ctx context.Context, name, searchPath string) (string, bool) {
	l := s.line.Load()
	if _, ok := l.builtin(name); ok {
		return "/usr/bin/" + name, true
	}
	var found wire.Lookup
	err := l.call(ctx, wire.OpLookup, &wire.Lookup{Name: name, SearchPath: searchPath}, &found)
	return found.Name, err == nil && found.Name != ""
}

// BareName returns the name of the command that a word such as /bin/ls stands for. Any
// other word comes back as it is.
func BareName(word string) string {
	if dir, name := path.Split(word); dir == "/bin/" || dir == "/usr/bin/" {
		return name
	}
	return word
}

// builtin returns the command that runs in the worker under that name.
func (l *line) builtin(word string) (command.Command, bool) {
	name := BareName(word)
	if !l.placement.Builtins || slices.Contains(l.placement.Except, name) {
		return command.Command{}, false
	}
	return cmds.Lookup(name)
}

// ticket returns the number by which the parent knows the command.
func (a *admission) ticket() (uint32, error) {
	if !a.judged {
		a.declare.Do(func() {
			a.declareErr = a.line.queue(wire.OpDeclare, &a.cmd)
			a.known = a.declareErr == nil
		})
	}
	return a.cmd.Ticket, a.declareErr
}

func (a *admission) FS() command.FS { return files{session: a.session, admission: a} }

func (a *admission) Wrap(stdout, stderr io.Writer, shown bool) (io.Writer, io.Writer) {
	if shown && outcap.Caps(a.limit) {
		a.capped = outcap.New(stdout, a.limit)
		stdout = a.capped
	}
	if a.line.gates.Finish {
		a.stderr = &head{}
		stderr = io.MultiWriter(a.stderr, stderr)
	}
	return stdout, stderr
}

func (a *admission) Run(p *command.Proc) int {
	builtin, ok := a.line.builtin(p.Args[0])
	if !ok {
		return a.runInParent(p)
	}
	original := *p
	if strings.Contains(p.Args[0], "/") {
		p.Args = slices.Concat([]string{builtin.Name}, p.Args[1:])
	}
	p.Host, p.Network = a.session.machine, a
	a.ahead = &lookahead{}
	spawn := p.Spawn
	p.Spawn = func(child command.Child) int {
		a.ahead.stop()
		return spawn(child)
	}
	p.RunReal = func() (int, bool) { return a.runReal(&original) }
	return builtin.Run(p)
}

// runReal runs the program that a built-in command stands in for, if the line's runtime has one.
func (a *admission) runReal(p *command.Proc) (status int, ran bool) {
	searchPath, _ := p.LookupEnv("PATH")
	var found wire.Lookup
	err := a.line.call(p.Ctx, wire.OpLookup, &wire.Lookup{Name: BareName(p.Args[0]), SearchPath: searchPath}, &found)
	if err != nil || found.Name == "" {
		return 0, false
	}
	a.ahead.stop()
	return a.runInParent(p), true
}

func (a *admission) Done(status int, stderr io.Writer) int {
	if a.capped != nil {
		status = a.capped.Finish(a.cmd.Args[0], status, stderr)
	}
	gates := &a.line.gates
	if gates.Results {
		_, _ = a.ticket() // if it fails, the command stays unknown
	}
	a.declare.Do(func() { a.declareErr = context.Canceled })
	if !a.known {
		return status
	}
	ending := &wire.Ending{Ticket: a.cmd.Ticket, Status: status}
	if !gates.Finish || a.cmd.Function {
		_ = a.line.queue(wire.OpRelease, ending) // the end of the line releases it too
		return status
	}
	if a.stderr != nil {
		ending.Stderr = a.stderr.Bytes()
	}
	answer := a.line.ask(a.line.ctx, wire.OpFinish, ending, a.cmd.Args[0])
	if !answer.Refused {
		return status
	}
	_, _ = io.WriteString(stderr, answer.Message) // the status tells of the refusal too
	return answer.Status
}
