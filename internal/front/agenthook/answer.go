package agenthook

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

// StatusBlock is the one exit status that every agent takes for a refusal.
const StatusBlock = 2

// A Reply is how a hook's process is to end.
type Reply struct {
	Stdout []byte
	// Status is 0, or StatusBlock if the call could not be judged. Err then says why.
	Status int
	Err    error
}

// Answer judges a tool call from inside a session's sandbox. No transcript that it names is read, and
// what the sandbox itself will ask about is not asked twice.
func (a Agent) Answer(ctx context.Context, session *assembly.Session, call []byte) Reply {
	return inTime(ctx, func(ctx context.Context) ([]byte, error) {
		r, err := a.read(bytes.NewReader(call), session.Dir())
		if err != nil {
			return nil, err
		}
		r.Transcript, r.sight = "", sight{session.View().Quiet()}
		return r.answer(ctx, &hearing{session: session, memory: &memory{}, lasting: true})
	})
}

// AnswerAlone is Answer in a process of its own. It opens the workspace for this one call, and
// keeps the session's counts and standing answers in a file.
func (a Agent) AnswerAlone(ctx context.Context, opts assembly.Options, call io.Reader) Reply {
	return inTime(ctx, func(ctx context.Context) (_ []byte, err error) {
		here, err := filepath.Abs(opts.Dir)
		if err != nil {
			return nil, err
		}
		r, err := a.read(call, here)
		if err != nil {
			return nil, err
		}
		// The project's rules must hold wherever the agent has gone since.
		if opts.Dir == "" && opts.File == "" {
			opts.Dir = cmp.Or(a.project(r), r.Dir)
		}
		opts.OneCall = true
		ws, err := assembly.Open(opts)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, ws.Close()) }()
		session, err := ws.NewSession(assembly.SessionOptions{ID: r.SessionID})
		if err != nil {
			return nil, err
		}
		return r.answer(ctx, &hearing{session: session, memory: recall(ws.Settings(), r), wait: opts.AskWait})
	})
}

func (r *Request) answer(ctx context.Context, h *hearing) ([]byte, error) {
	decision, err := h.hear(ctx, r)
	if err != nil {
		return nil, err
	}
	output, err := r.agent.encode(decision, r)
	if err != nil || len(output) == 0 {
		return nil, err
	}
	return fmt.Appendf(nil, "%s\n", safetext.JSON(output)), nil
}

// inTime blocks the tool when ctx ends or at the [Limit], whatever the answer is stuck on.
func inTime(ctx context.Context, answer func(context.Context) ([]byte, error)) Reply {
	ctx, cancel := context.WithTimeout(ctx, Limit)
	defer cancel()
	done := make(chan Reply, 1)
	go func() {
		if output, err := answer(ctx); err != nil {
			done <- Reply{Status: StatusBlock, Err: err}
		} else {
			done <- Reply{Stdout: output}
		}
	}()
	select {
	case reply := <-done:
		return reply
	case <-ctx.Done():
	}
	select { // a held ask ends at once, and clears its socket
	case reply := <-done:
		if reply.Err != nil {
			return reply
		}
	case <-time.After(time.Second):
	}
	return Reply{Status: StatusBlock, Err: fmt.Errorf("the tool call was not judged: %w", context.Cause(ctx))}
}
