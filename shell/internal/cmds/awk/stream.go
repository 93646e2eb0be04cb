package awk

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// pipeCapacity is what a command can write to a real pipe before anything is read.
const pipeCapacity = 64 << 10

// A stream is a file or a command that the program writes or reads.
type stream struct {
	records.Writer
	reader    *records.Reader
	isCommand bool
	// finish closes the stream, and returns the result of awk's close.
	finish func() int
}

type streamKey struct {
	name    string
	written bool
}

// lockedWriter lets commands that run beside the program share its output.
type lockedWriter struct {
	lock *sync.Mutex
	to   io.Writer
}

func (w lockedWriter) Write(p []byte) (int, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.to.Write(p)
}

func (m *machine) register(k streamKey, s *stream) *stream {
	m.streams[k], m.opened = s, append(m.opened, k)
	return s
}

func (m *machine) openOutput(name, redirect string) *stream {
	k := streamKey{name, true}
	switch {
	case m.streams[k] != nil:
		return m.streams[k]
	case redirect == "|":
		return m.register(k, m.pipeTo(name))
	case name == "/dev/stdout":
		return m.stdout
	case name == "/dev/stderr":
		return m.stderr
	}
	flag := os.O_TRUNC
	if redirect == ">>" {
		flag = os.O_APPEND
	}
	file, err := m.proc.FS.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag, 0o666&^m.proc.Umask)
	if err != nil {
		m.stop("cannot open \"%s\" for output (%s)", name, command.Describe(err))
	}
	s := &stream{Writer: records.Writer{To: file}}
	s.finish = func() int {
		s.Flush()
		if err := file.Close(); s.Err == nil {
			s.Err = err
		}
		return 0
	}
	return m.register(k, s)
}

func (m *machine) child(line string) command.Child {
	m.flushAll()
	child := m.proc.Child("sh", "-c", line)
	child.Stdout, child.Stderr = m.stdout.To, m.stderr.To
	return child
}

func (m *machine) system(line string) int { return m.proc.Spawn(m.child(line)) }

// start runs a child beside the program, and calls ended when it ends.
func (m *machine) start(child command.Child, ended func()) (wait func() int) {
	status := make(chan int, 1)
	go func() {
		status <- m.proc.Spawn(child)
		ended()
	}()
	return func() int { return <-status }
}

func (m *machine) pipeTo(line string) *stream {
	child := m.child(line)
	r, w := io.Pipe()
	child.Stdin = r
	wait := m.start(child, func() { r.CloseWithError(syscall.EPIPE) })
	s := &stream{Writer: records.Writer{To: w}, isCommand: true}
	s.finish = func() int {
		s.Flush()
		s.Err = nil // a command need not read what it is sent
		w.Close()
		return wait()
	}
	return s
}

func (m *machine) pipeFrom(line string) *stream {
	child := m.child(line)
	r, w := io.Pipe()
	child.Stdout = w
	wait := m.start(child, func() { w.Close() })
	return &stream{reader: records.NewReader(m.proc.Ctx, r), finish: func() int {
		_, _ = io.CopyN(io.Discard, r, pipeCapacity) // it ends early if the command does
		r.CloseWithError(syscall.EPIPE)
		return wait()
	}}
}

// openFile opens a file to read. All who read standard input share one buffer.
func (m *machine) openFile(name string) (*stream, error) {
	if name == "-" || name == "/dev/stdin" {
		return &stream{reader: m.stdin, finish: func() int { return 0 }}, nil
	}
	file, err := m.proc.FS.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	return &stream{reader: records.NewReader(m.proc.Ctx, file), finish: func() int {
		file.Close()
		return 0
	}}, nil
}

// openInput returns the source of a getline, or nil if it cannot be opened.
func (m *machine) openInput(name, redirect string) *stream {
	k := streamKey{name, false}
	if s := m.streams[k]; s != nil {
		return s
	}
	if redirect == "|" {
		return m.register(k, m.pipeFrom(name))
	}
	s, err := m.openFile(name)
	if err != nil {
		return nil
	}
	return m.register(k, s)
}

func (m *machine) flush(s *stream) {
	s.Flush()
	m.checkWrites(s)
}

func (m *machine) checkWrites(s *stream) {
	if errors.Is(s.Err, syscall.EPIPE) {
		panic(runError{s.Err})
	} else if s.Err != nil {
		m.stop("write failure (%s)", command.Describe(s.Err))
	}
}

func (m *machine) flushAll() {
	m.flush(m.stdout)
	for _, k := range m.opened {
		if s := m.streams[k]; s.isCommand {
			s.Flush()
		} else {
			m.flush(s)
		}
	}
}

func (m *machine) flushNamed(name string) int {
	switch s := m.streams[streamKey{name, true}]; {
	case s != nil:
		m.flush(s)
	case name == "" || name == "/dev/stdout" || name == "/dev/stderr":
		m.flushAll()
	default:
		return -1
	}
	return 0
}

func (m *machine) closeStream(name string) int {
	result := -1
	for _, k := range []streamKey{{name, false}, {name, true}} {
		if s := m.streams[k]; s != nil {
			delete(m.streams, k)
			m.opened = slices.DeleteFunc(m.opened, func(other streamKey) bool { return other == k })
			result = s.finish()
			m.checkWrites(s)
		}
	}
	return result
}

// closeAll ends every stream, even if some fail, and standard output last.
func (m *machine) closeAll() (err error) {
	defer catch[runError](&err)
	m.closeCurrent()
	m.stdin.GiveBack()
	// Files come first, since a command may be about to read one.
	for _, commands := range []bool{false, true} {
		for _, k := range m.opened {
			if s := m.streams[k]; s.isCommand == commands {
				s.finish()
			}
		}
	}
	m.flushAll()
	return nil
}
