package shell

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

const pipeSize = 64 << 10

// terminals says which of the line's streams lead straight to a terminal.
func (r *run) terminals() [3]bool {
	return [3]bool{
		isTerminal(r.line.Stdin),
		r.out.direct(wire.Stdout) && isTerminal(r.line.Stdout),
		r.out.direct(wire.Stderr) && isTerminal(r.line.Stderr),
	}
}

func isTerminal(stream any) (terminal bool) {
	if file, ok := stream.(*os.File); ok {
		_ = withDescriptor(file, func(fd int) { terminal = term.IsTerminal(fd) }) // a closed file is none
	}
	return terminal
}

func withDescriptor(file *os.File, use func(fd int)) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Control(func(fd uintptr) { use(int(fd)) })
}

// readInput reads the line's standard input for the worker.
func (r *run) readInput(ctx context.Context, _ *wire.Chunk) *wire.Chunk {
	r.reading.Lock()
	defer r.reading.Unlock()
	var data []byte
	var err error
	if file, ok := r.line.Stdin.(*os.File); ok {
		data, err = readWhenReady(ctx, file)
	} else if r.line.Stdin != nil {
		data, err = worker.ReadOnce(ctx, r.line.Stdin, pipeSize)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return &wire.Chunk{Data: data, Err: wire.ErrorOf(err)}
}

// readWhenReady starts no read that could outlive ctx and take what is typed for the next line.
func readWhenReady(ctx context.Context, file *os.File) ([]byte, error) {
	const pollMillis = 20
	for ready := 0; ready <= 0; {
		var pollErr error
		err := withDescriptor(file, func(fd int) {
			ready, pollErr = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, pollMillis)
		})
		if errors.Is(pollErr, unix.EINTR) {
			pollErr = nil
		}
		if err := cmp.Or(ctx.Err(), err, pollErr); err != nil {
			return nil, err
		}
	}
	data := make([]byte, pipeSize)
	n, err := file.Read(data)
	return data[:n], err
}

// A remoteStream is a stream of a command that runs here. Its other end is in the worker.
type remoteStream struct {
	ctx    context.Context
	conn   *wire.Conn
	ticket uint32
	number int
}

func (s *remoteStream) call(ctx context.Context, op wire.Op, request wire.Chunk) ([]byte, error) {
	request.Ticket, request.Stream = s.ticket, s.number
	var reply wire.Chunk
	if err := s.conn.Call(ctx, op, &request, &reply); err != nil {
		return nil, err
	}
	return reply.Data, reply.Err.Err()
}

func (s *remoteStream) Read(p []byte) (int, error) { return s.read(s.ctx, p) }

func (s *remoteStream) read(ctx context.Context, p []byte) (int, error) {
	if err := ctx.Err(); err != nil || len(p) == 0 {
		return 0, err
	}
	data, err := s.call(ctx, wire.OpRead, wire.Chunk{Size: min(len(p), wire.MaxChunk)})
	if len(data) == 0 {
		return 0, cmp.Or(ctx.Err(), err, io.EOF)
	}
	return copy(p, data), nil
}

func (s *remoteStream) Write(p []byte) (total int, err error) {
	for data := range slices.Chunk(p, wire.MaxChunk) {
		if _, err := s.call(s.ctx, wire.OpWrite, wire.Chunk{Data: data}); err != nil {
			return total, err
		}
		total += len(data)
	}
	return total, nil
}
