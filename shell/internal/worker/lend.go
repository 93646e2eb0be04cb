package worker

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strconv"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A loan is the streams of a command that runs in the parent, by descriptor.
type loan struct {
	inputs  map[int]io.Reader
	outputs map[int]io.Writer
}

func (a *admission) runInParent(p *command.Proc) int {
	ticket, err := a.ticket()
	if err != nil {
		p.Errorf("%s", command.Describe(err))
		return 126
	}
	request := &wire.Exec{Ticket: ticket, Env: p.Env, Umask: p.Umask, Terminal: p.Terminal, Merged: sameWriter(p.Stdout, p.Stderr)}
	lent := &loan{map[int]io.Reader{0: p.Stdin}, map[int]io.Writer{wire.Stdout: p.Stdout, wire.Stderr: p.Stderr}}
	for fd, pipe := range namedPipes(p) {
		defer pipe.Close()
		if _, err := pipe.Write(nil); errors.Is(err, syscall.EBADF) {
			lent.inputs[fd], request.Inputs = pipe, append(request.Inputs, fd)
		} else {
			lent.outputs[fd], request.Outputs = pipe, append(request.Outputs, fd)
		}
	}
	a.line.lent.Store(ticket, lent)
	defer a.line.lent.Delete(ticket)
	answer := a.line.ask(p.Ctx, wire.OpExec, request, p.Args[0])
	if answer.Refused {
		_, _ = io.WriteString(p.Stderr, answer.Message) // the status tells of the refusal too
	} else if answer.Message != "" {
		p.Complain(errors.New(answer.Message))
	}
	return answer.Status
}

// namedPipes opens the pipes that a command's words name as /dev/fd/N.
func namedPipes(p *command.Proc) map[int]command.File {
	const prefix = "/dev/fd/"
	pipes := map[int]command.File{}
	for _, word := range p.Args[1:] {
		_, number, _ := strings.Cut(word, prefix)
		fd, err := strconv.Atoi(number)
		if err != nil || fd <= wire.Stderr || pipes[fd] != nil {
			continue
		}
		attr, err := p.FS.Stat(prefix + number)
		if err != nil || attr.Mode&fs.ModeNamedPipe == 0 {
			continue
		}
		if pipe, err := p.FS.OpenFile(prefix+number, os.O_RDONLY, 0); err == nil {
			pipes[fd] = pipe
		}
	}
	return pipes
}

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
			data, err = lent.(*loan).use(ctx, f.Op, &request)
		}
		if errors.Is(err, io.EOF) {
			err = nil
		}
		reply(&wire.Chunk{Data: data, Err: wire.ErrorOf(err)})
	}}, nil
}

func (l *loan) use(ctx context.Context, op wire.Op, request *wire.Chunk) (data []byte, err error) {
	switch in, out := l.inputs[request.Stream], l.outputs[request.Stream]; {
	case op == wire.OpRead && in != nil:
		return ReadOnce(ctx, in, request.Size)
	case op == wire.OpUnread && in != nil:
		return nil, unread(in, request.Data)
	case op == wire.OpWrite && out != nil:
		_, err = out.Write(request.Data)
		return nil, err
	}
	return nil, syscall.EBADF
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
