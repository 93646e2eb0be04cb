package stream

import (
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"strings"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A readFunc is a source that never waits long.
type readFunc func([]byte) (int, error)

func (f readFunc) ReadContext(_ context.Context, p []byte) (int, error) { return f(p) }

// A writeFunc is a sink that cannot be called off.
type writeFunc func([]byte) (int, error)

func (f writeFunc) writeContext(_ context.Context, p []byte) (int, error) { return f(p) }

func exhausted([]byte) (int, error) { return 0, io.EOF }

// File returns a stream that owns an open file.
func File(file command.File) *Stream {
	return &Stream{source: readFunc(file.Read), sink: writeFunc(file.Write), file: file, onClose: file.Close}
}

// Text returns a stream that reads text, as a here-document does.
func Text(text string) *Stream {
	return &Stream{source: readFunc(exhausted), kind: fs.ModeNamedPipe, ahead: []byte(text)}
}

// Device returns the stream for a file such as /dev/null, or nil if path is not one.
func Device(path string) *Stream {
	zeros := func(p []byte) (int, error) { clear(p); return len(p), nil }
	read, write := exhausted, io.Discard.Write
	switch path {
	case "/dev/null":
	case "/dev/zero":
		read = zeros
	case "/dev/full":
		read, write = zeros, func([]byte) (int, error) { return 0, syscall.ENOSPC }
	case "/dev/random", "/dev/urandom":
		read = rand.Read
	default:
		return nil
	}
	return &Stream{source: readFunc(read), sink: writeFunc(write), kind: fs.ModeDevice | fs.ModeCharDevice}
}

// IsDevice reports whether s is one that [Device] returned.
func (s *Stream) IsDevice() bool { return s.kind&fs.ModeDevice != 0 }

// Input returns a stream that reads r, which stays the caller's. A nil r is empty.
// Unless r is a [command.Lender] or in memory, a read that is called off goes on in the
// background until r answers.
func Input(r io.Reader) *Stream {
	s := &Stream{kind: fs.ModeNamedPipe}
	switch r := r.(type) {
	case nil:
		return Device("/dev/null")
	case *Handle:
		return r.stream.Share()
	case *FileHandle:
		return r.stream.Share()
	case command.File:
		s.source, s.file = readFunc(r.Read), r
	case command.Lender:
		s.source = r
	default:
		s.source = &slowReader{r: r, results: make(chan readResult, 1)}
	}
	s.onClose = func() error { s.GiveBack(); return nil }
	return s
}

// Output returns a stream that writes to w, which stays the caller's, while it holds lock.
func Output(w io.Writer, lock sync.Locker) *Stream {
	switch w := w.(type) {
	case nil:
		return Device("/dev/null")
	case *Handle:
		return w.stream.Share()
	case *FileHandle:
		return w.stream.Share()
	}
	return &Stream{kind: fs.ModeNamedPipe, sink: writeFunc(func(p []byte) (int, error) {
		lock.Lock()
		defer lock.Unlock()
		return w.Write(p)
	})}
}

// A slowReader lets a reader that may block be abandoned.
type slowReader struct {
	r       io.Reader
	results chan readResult

	mu      sync.Mutex
	reading bool
	left    readResult
}

type readResult struct {
	data []byte
	err  error
}

func (s *slowReader) ReadContext(ctx context.Context, p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.left.data) == 0 && s.left.err == nil {
		if !s.reading {
			s.reading = true
			go s.read(make([]byte, len(p)))
		}
		select {
		case s.left = <-s.results:
			s.reading = false
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	n := copy(p, s.left.data)
	if s.left.data = s.left.data[n:]; n > 0 {
		return n, nil
	}
	err := s.left.err
	s.left.err = nil
	return 0, err
}

func (s *slowReader) read(buf []byte) {
	n, err := s.r.Read(buf)
	s.results <- readResult{buf[:n], err}
}

// A Capture collects the output of a command substitution.
type Capture struct {
	limit    int
	overflow func()
	closed   chan struct{}

	mu   sync.Mutex
	text strings.Builder
}

// NewCapture returns a capture and the stream that feeds it. A write past limit calls
// overflow, and fails as a broken pipe does.
func NewCapture(limit int, overflow func()) (*Capture, *Stream) {
	c := &Capture{limit: limit, overflow: overflow, closed: make(chan struct{})}
	return c, &Stream{kind: fs.ModeNamedPipe, sink: c, onClose: func() error { close(c.closed); return nil }}
}

func (c *Capture) writeContext(_ context.Context, p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.text.Len()+len(p) > c.limit {
		c.overflow()
		return 0, syscall.EPIPE
	}
	return c.text.Write(p)
}

// Wait returns the text once every writer has closed the stream, or nothing if ctx ends first.
func (c *Capture) Wait(ctx context.Context) string {
	select {
	case <-c.closed:
		return c.text.String()
	case <-ctx.Done():
		return ""
	}
}
