package worker

import (
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

type server struct {
	conn    *wire.Conn
	machine *command.Host
	// session is the one whose line ran last. Lines come one at a time.
	session atomic.Pointer[session]
}

// A session is the worker's copy of a session. It is the interpreter's [interp.Host].
type session struct {
	*wire.Setup
	machine *command.Host
	runner  *interp.Runner
	line    atomic.Pointer[line]
	tickets atomic.Uint32
}

// A line is the worker's side of one running line.
type line struct {
	conn      *wire.Conn
	ctx       context.Context
	traffic   wire.Traffic
	gates     wire.Gates
	placement wire.Placement
	// lent maps the ticket of each command that the parent is running to its *loan.
	lent sync.Map
	// handed holds each *handedFile that is open.
	handed sync.Map
}

func serve(socket *os.File, machine *command.Host) {
	s := &server{conn: wire.NewConn(socket), machine: machine}
	_ = s.conn.Serve(s.handle, true) // however the parent went, there is nobody to tell
}

func (s *server) handle(f wire.Frame) (*wire.Task, error) {
	if f.Op != wire.OpRun {
		return s.handleStream(f)
	}
	var request wire.Line
	if err := f.Decode(&request); err != nil {
		return nil, err
	}
	if request.Setup != nil {
		fresh, err := newSession(request.Setup, request.Gates, s.machine)
		if err != nil {
			return nil, err
		}
		s.session.Store(fresh)
	}
	current := s.session.Load()
	if current == nil {
		return nil, wire.ErrMalformed
	}
	return &wire.Task{Ctx: context.Background(), Run: func(ctx context.Context, reply func(wire.Message)) {
		reply(current.run(ctx, s.conn, &request))
	}}, nil
}

func newSession(setup *wire.Setup, gates wire.Gates, machine *command.Host) (*session, error) {
	s := &session{Setup: setup, machine: machine}
	var hooks interp.VarHooks
	if len(setup.HiddenVars) > 0 {
		hidden, err := ruleset.CompileVars(setup.HiddenVars...)
		if err != nil {
			return nil, err
		}
		tell := s.variableGate(false)
		hooks.Hidden, hooks.HiddenWrite = hidden.Hides, func(ctx context.Context, write interp.VarWrite) { tell(ctx, write) }
	}
	if gates.BeforeVar {
		hooks.Before = s.variableGate(false)
	}
	if gates.AfterVar {
		hooks.After = s.variableGate(true)
	}
	s.runner = interp.New(interp.Config{
		Host: s, Vars: hooks, Limits: setup.Limits,
		UID: int(machine.UID), GID: int(machine.GID), PID: os.Getppid(), Machine: machine,
	}, interp.State(setup.State))
	return s, nil
}

func (s *session) variableGate(after bool) func(context.Context, interp.VarWrite) bool {
	return func(ctx context.Context, write interp.VarWrite) bool {
		var answer wire.Admission
		err := s.line.Load().call(ctx, wire.OpVariable, &wire.Variable{VarWrite: write, After: after}, &answer)
		return err == nil && !answer.Refused
	}
}

func (s *session) run(ctx context.Context, conn *wire.Conn, request *wire.Line) *wire.Outcome {
	ctx, cancel := context.WithCancel(ctx)
	l := &line{conn: conn, ctx: ctx, gates: request.Gates, placement: request.Placement}
	s.line.Store(l)
	defer l.end(cancel)

	script := interp.Script{
		Text: request.Text, File: request.File, Final: request.Final, Terminal: request.Terminal,
		Stdout: output{l, wire.Stdout}, Stderr: output{l, wire.Stderr},
	}
	if request.HasInput {
		script.Stdin = newInput(l)
	}
	answer := s.submitPlan(l, request)
	if answer.Refused || request.PlanOnly {
		_, _ = io.WriteString(script.Stderr, answer.Message) // if this fails, so does the reply
		return &wire.Outcome{Status: answer.Status, Refused: true}
	}

	result := s.runner.Run(ctx, script)
	outcome := &wire.Outcome{Status: result.Status, Exited: result.Exited, Spoiled: result.Err != nil}
	if result.Err == nil && !request.Final && s.runner.Changed() {
		s.State = wire.State(s.runner.State())
		if outcome.State = wire.Encode(&s.State); len(outcome.State) > s.MaxState {
			outcome.State, outcome.Overflow = nil, true
		}
	}
	return outcome
}

// submitPlan has the parent judge the line as a whole, if any gate takes part of it.
func (s *session) submitPlan(l *line, request *wire.Line) wire.Admission {
	wanted := l.gates.Plan || request.PlanOnly
	if !wanted && !l.gates.TakeAny() {
		return wire.Admission{}
	}
	plan, err := s.plan(request.Text)
	if err != nil && request.PlanOnly {
		return wire.Admission{Refused: true, Message: err.Error(), Status: 2}
	}
	for i := range plan.Commands {
		wanted = wanted || !plan.Commands[i].Partial && l.gates.Take(&plan.Commands[i])
	}
	if !wanted {
		return wire.Admission{}
	}
	answer := l.ask(l.ctx, wire.OpPlan, plan, "bash")
	l.placement = answer.Placement
	return answer
}

func (l *line) end(cancel context.CancelFunc) {
	cancel()
	l.traffic.End()
	l.handed.Range(func(file, _ any) bool {
		file.(*handedFile).Close()
		return true
	})
}

func (l *line) call(ctx context.Context, op wire.Op, request, reply wire.Message) error {
	if !l.traffic.Enter() {
		return context.Canceled
	}
	defer l.traffic.Leave()
	return l.conn.Call(ctx, op, request, reply)
}

// ask is call for a verdict, where no answer is a refusal in the given name.
func (l *line) ask(ctx context.Context, op wire.Op, request wire.Message, name string) wire.Admission {
	var answer wire.Admission
	if err := l.call(ctx, op, request, &answer); err != nil {
		return wire.Admission{Refused: true, Message: name + ": " + command.Describe(err) + "\n", Status: 126}
	}
	return answer
}

func (l *line) queue(op wire.Op, m wire.Message) error {
	if !l.traffic.Enter() {
		return context.Canceled
	}
	defer l.traffic.Leave()
	return l.conn.Queue(op, m)
}
