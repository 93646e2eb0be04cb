package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"reflect"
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

// handleStream lets a command that runs in the parent use its streams, which are here.
func (s *server) handleStream(f wire.Frame) (*wire.Task, error) {
	var request wire.Chunk
	current := s.session.Load()
	if f.Op < wire.OpRead || f.Decode(&request) != nil || current == nil {
		return nil, wire.ErrMalformed
	}
	l := current.line.Load()
	lent, ok := l.lent.Load(request.Ticket)
	return &wire.Task{Ctx: l.ctx, Run: func(ctx context.Context, reply func(wire.Message)) {
		var data []byte
		var err error = syscall.EBADF
		if ok {
			data, err = useStream(ctx, lent.(*command.Proc), f.Op, &request)
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		reply(&wire.Chunk{Data: data, Err: wire.ErrorOf(err)})
	}}, nil
}

func useStream(ctx context.Context, p *command.Proc, op wire.Op, request *wire.Chunk) (data []byte, err error) {
	switch {
	case op == wire.OpRead:
		return ReadOnce(ctx, p.Stdin, request.Size)
	case op == wire.OpUnread:
		err = unread(p.Stdin, request.Data)
	case request.Stream == wire.Stdout:
		_, err = p.Stdout.Write(request.Data)
	default:
		_, err = p.Stderr.Write(request.Data)
	}
	return nil, err
}

// ReadOnce reads up to size bytes. It returns when ctx ends even if in does not; unless in
// is a [command.Lender], what that read then brings is lost.
func ReadOnce(ctx context.Context, in io.Reader, size int) ([]byte, error) {
	data := make([]byte, size)
	if lender, ok := in.(command.Lender); ok {
		n, err := lender.ReadContext(ctx, data)
		return data[:n], err
	}
	var err error
	done := make(chan []byte, 1)
	go func() {
		var n int
		n, err = io.ReadAtLeast(in, data, 1)
		done <- data[:n]
	}()
	if _, isFile := in.(command.File); isFile {
		ctx = context.WithoutCancel(ctx) // it will not be long, and can be undone
	}
	select {
	case data := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func unread(in io.Reader, data []byte) (err error) {
	switch in := in.(type) {
	case command.Lender:
		in.Unread(data)
	case io.Seeker:
		_, err = in.Seek(-int64(len(data)), io.SeekCurrent)
	}
	return err
}

func sameWriter(a, b io.Writer) bool { return reflect.ValueOf(a).Comparable() && a == b }
