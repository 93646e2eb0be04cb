package shell

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// handle takes one frame from the worker. An error ends the worker.
func (r *run) handle(f wire.Frame) (*wire.Task, error) {
	switch f.Op {
	case wire.OpOutput:
		return nil, notice(f, r.takeOutput)
	case wire.OpDeclare:
		return nil, notice(f, r.declare)
	case wire.OpRelease:
		return nil, notice(f, r.release)
	case wire.OpPlan:
		return answer(r, f, r.admitLine)
	case wire.OpAdmit:
		return answer(r, f, r.admitCommand)
	case wire.OpFinish:
		return answer(r, f, r.reviewCommand)
	case wire.OpVariable:
		return answer(r, f, r.admitVariable)
	case wire.OpExec:
		return answer(r, f, r.exec)
	case wire.OpLookup:
		return answer(r, f, r.lookup)
	case wire.OpInput:
		return answer(r, f, r.readInput)
	case wire.OpFile:
		return task(r, f, r.serveFile)
	case wire.OpFetch:
		return task(r, f, r.serveFetch)
	case wire.OpFetchEnd:
		return answer(r, f, r.endFetch)
	default:
		return nil, fmt.Errorf("%w: op %d", wire.ErrMalformed, f.Op)
	}
}

// message is a pointer to T that can be decoded.
type message[T any] interface {
	*T
	wire.Message
}

func notice[T any, M message[T]](f wire.Frame, take func(M) error) error {
	m := M(new(T))
	if err := f.Decode(m); err != nil {
		return err
	}
	return take(m)
}

func answer[T any, M message[T], Reply wire.Message](r *run, f wire.Frame, serve func(context.Context, M) Reply) (*wire.Task, error) {
	return task(r, f, func(ctx context.Context, m M, reply func(wire.Message)) { reply(serve(ctx, m)) })
}

// task serves a call as part of the line. A panic in a backend or a command costs the line.
func task[T any, M message[T]](r *run, f wire.Frame, serve func(context.Context, M, func(wire.Message))) (*wire.Task, error) {
	m := M(new(T))
	if err := f.Decode(m); err != nil {
		return nil, err
	}
	if !r.traffic.Enter() {
		return nil, fmt.Errorf("%w: a call after the end of its line", wire.ErrMalformed)
	}
	return &wire.Task{Ctx: r.ctx, Run: func(ctx context.Context, reply func(wire.Message)) {
		defer r.traffic.Leave()
		defer r.survive()
		serve(ctx, m, reply)
	}}, nil
}

// survive, when deferred, turns a panic into the end of the line.
func (r *run) survive() {
	if cause := recover(); cause != nil {
		r.stop(&abort{StatusCrashed, "the line stopped at a panic: " + safetext.Line(fmt.Sprint(cause))})
	}
}

func (r *run) takeOutput(chunk *wire.Chunk) error {
	cause, ok := errors.AsType[*abort](context.Cause(r.ctx))
	if ok && cause.status == StatusCrashed {
		return nil // Until it is killed, the worker may complain of the call that got no reply.
	}
	if err := r.out.write(chunk.Stream, chunk.Data); err != nil {
		r.stop(err)
	}
	return nil
}

// declare notes a command that started without asking, as it may if no gate takes it.
func (r *run) declare(cmd *wire.Command) error {
	if r.gates.Take(cmd) || !path.IsAbs(cmd.Dir) {
		return fmt.Errorf("%w: a command skipped its gate", wire.ErrMalformed)
	}
	r.issue(&ticket{cmd: cmd, caller: r.callerFor(cmd)})
	return nil
}

func (r *run) release(ending *wire.Ending) error {
	if t := r.ticket(ending.Ticket); t != nil {
		r.redeem(t, ending.Status)
	}
	return nil
}
