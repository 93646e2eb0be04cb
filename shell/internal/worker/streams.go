package worker

import (
	"cmp"
	"context"
	"io"
	"slices"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// An output is the line's standard output or standard error.
type output struct {
	line   *line
	stream int
}

func (o output) Write(p []byte) (int, error) {
	if !o.line.traffic.Enter() {
		return 0, syscall.EPIPE
	}
	defer o.line.traffic.Leave()
	for data := range slices.Chunk(p, wire.MaxChunk) {
		if o.line.conn.Notify(wire.OpOutput, &wire.Chunk{Stream: o.stream, Data: data}) != nil {
			return 0, syscall.EPIPE
		}
	}
	return len(p), nil
}

// An input is the line's standard input. It reads ahead, since read takes a byte at a time.
type input struct {
	line *line
	// buffer is taken by whoever reads, and put back after.
	buffer chan []byte
}

var _ command.Lender = input{}

func newInput(l *line) input {
	in := input{l, make(chan []byte, 1)}
	in.buffer <- nil
	return in
}

func (in input) Read(p []byte) (int, error) { return in.ReadContext(in.line.ctx, p) }

func (in input) ReadContext(ctx context.Context, p []byte) (int, error) {
	var data []byte
	select {
	case data = <-in.buffer:
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	defer func() { in.buffer <- data }()
	if len(data) == 0 && len(p) > 0 {
		var reply wire.Chunk
		if err := in.line.call(ctx, wire.OpInput, &wire.Chunk{Size: wire.MaxChunk}, &reply); err != nil {
			return 0, err
		}
		if data = reply.Data; len(data) == 0 {
			return 0, cmp.Or(ctx.Err(), reply.Err.Err(), io.EOF)
		}
	}
	n := copy(p, data)
	data = data[n:]
	return n, nil
}

func (in input) Unread(p []byte) { in.buffer <- slices.Concat(p, <-in.buffer) }
