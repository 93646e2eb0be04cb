// Package stdio connects a sandboxed program's standard streams to the caller's, without
// letting a file or terminal of the host into the sandbox.
//
// A pipe is passed as it is, unless its input must wait for the sandbox to catch up. A terminal is stood
// in for by one of the sandbox's, and anything else is copied through a pipe. If input and output are both the terminal, that is put in raw
// mode and the program has it whole. Otherwise it stays as it is, and is read line by line.
package stdio

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/base/escape"
)

// OpenTerminal makes a terminal in the sandbox.
type OpenTerminal func() (master, slave *os.File, err error)

// Streams is the connection of one program.
type Streams struct {
	// Files are the program's standard streams; nil stands for /dev/null.
	Files [3]*os.File

	catchUp     func() // may be nil
	noClipboard bool
	typed       func()
	elsewhere   bool

	terminal *terminal // nil if none of the streams is one
	input    *input    // nil if nothing is copied in
	outputs  []*output
	// owned holds the ends that only the program needs once it has started.
	owned []*os.File
	// screen is held to write to the caller's terminal.
	screen sync.Mutex

	mu       sync.Mutex // guards finished, and is held while the streams are paused
	finished bool
}

// A Sandbox is what the streams must know of the one that they lead into.
type Sandbox struct {
	OpenTerminal OpenTerminal
	// CatchUp, unless it is nil, is called before input, or the end of it, is passed on.
	CatchUp func()
	// NoClipboard keeps programs from writing the clipboard even just after a key.
	NoClipboard bool
	// Typed, unless it is nil, is called at each key.
	Typed func()
	// Elsewhere is set if the streams are another process's, whose terminal is not ours to borrow.
	Elsewhere bool
}

// Connect starts to copy. A nil stream stands for /dev/null. Call [Streams.Finish] when the
// program has ended or failed to start.
func Connect(box Sandbox, stdin *os.File, stdout, stderr io.Writer) (*Streams, error) {
	s := &Streams{catchUp: box.CatchUp, noClipboard: box.NoClipboard, typed: box.Typed, elsewhere: box.Elsewhere}
	err := s.connectTerminal(box.OpenTerminal, stdin, stdout, stderr)
	if err == nil {
		err = errors.Join(s.connectInput(stdin), s.connectOutput(1, stdout))
	}
	if err == nil && s.Files[2] == nil && same(stdout, stderr) {
		s.Files[2] = s.Files[1] // One pipe keeps the two in order.
	} else if err == nil {
		err = s.connectOutput(2, stderr)
	}
	if err != nil {
		s.Finish()
		return nil, err
	}
	return s, nil
}

func asTerminal(w io.Writer) *os.File {
	file, _ := w.(*os.File)
	if file == nil || !term.IsTerminal(descriptor(file)) {
		return nil
	}
	return file
}

// descriptor is File.Fd without its change to blocking mode.
func descriptor(file *os.File) int {
	number := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = int(fd) })
	}
	return number
}

func same(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// passes reports whether the program needs no copying for a stream, and what it gets if so.
func passes(w io.Writer) (*os.File, bool) {
	file, isFile := w.(*os.File)
	if !isFile {
		return nil, w == nil
	}
	info, err := file.Stat()
	if err != nil {
		return nil, true
	}
	if isPipe(file) {
		return file, true
	}
	null, err := os.Stat(os.DevNull)
	return nil, err == nil && os.SameFile(info, null)
}

func (s *Streams) connectTerminal(open OpenTerminal, stdin *os.File, stdout, stderr io.Writer) (err error) {
	var host *os.File
	var uses [3]bool
	for i, stream := range []io.Writer{stdin, stdout, stderr} {
		file := asTerminal(stream)
		if file != nil && (host == nil || same(host, file)) {
			host, uses[i] = file, true
		}
	}
	if host == nil {
		return nil
	}
	if s.terminal, err = newTerminal(open, host, uses[0] && uses[1]); err != nil {
		return err
	}
	s.terminal.typed = s.typed
	for i, used := range uses {
		if used {
			s.Files[i] = s.terminal.slave
		}
	}
	return s.shareTerminal(host, func(screen io.Writer) (err error) {
		s.terminal.take()
		s.outputs = append(s.outputs, copyOut(s.terminal.master, s.filtered(screen), &s.screen))
		if uses[0] {
			s.input, err = s.copyIn(stdin, s.terminal.master, s.terminal)
		}
		return err
	})
}

func (s *Streams) connectInput(stdin *os.File) error {
	if s.Files[0] != nil {
		return nil
	}
	file, ok := passes(stdin)
	if ok && (file == nil || s.catchUp == nil) {
		s.Files[0] = file
		return nil
	}
	theirs, ours, err := os.Pipe()
	if err != nil {
		return err
	}
	s.Files[0] = theirs
	s.input, err = s.copyIn(stdin, ours, &pipeSink{source: stdin, theirs: theirs, ours: ours})
	return err
}

func (s *Streams) connectOutput(number int, w io.Writer) error {
	if s.Files[number] != nil {
		return nil
	}
	if file, ok := passes(w); ok {
		s.Files[number] = file
		return nil
	}
	ours, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	s.Files[number], s.owned = theirs, append(s.owned, theirs)
	if asTerminal(w) != nil { // It is a second one.
		w = s.filtered(w)
	}
	s.outputs = append(s.outputs, copyOut(ours, w, new(sync.Mutex)))
	return nil
}

func (s *Streams) filtered(screen io.Writer) io.Writer {
	return escape.NewFilter(screen, func() bool { return !s.noClipboard && s.terminal != nil && s.terminal.presence.JustActed() })
}

// Interactive reports whether the program has the caller's terminal whole.
func (s *Streams) Interactive() bool { return s.terminal != nil && s.terminal.whole }

// Resize gives the program's terminal the size of the caller's.
func (s *Streams) Resize() {
	if s.terminal != nil {
		s.terminal.resize()
	}
}

// Pause hands the caller's terminal back in the mode in which it was found. Until resume is
// called, nothing is read from it or written to it, and a second Pause waits. The program runs
// on until it has filled its own terminal. If redraw is set, resume makes it paint its screen anew.
func (s *Streams) Pause() (resume func(redraw bool)) {
	s.mu.Lock()
	if s.terminal == nil || s.finished {
		return func(bool) { s.mu.Unlock() }
	}
	s.input.pause()
	s.outputs[0].flush()
	s.screen.Lock()
	s.terminal.release()
	return func(redraw bool) {
		defer s.mu.Unlock()
		s.terminal.take()
		s.screen.Unlock()
		s.input.resume()
		if redraw {
			s.terminal.redraw()
		}
	}
}

// Finish copies out what has been written so far and restores the terminal. What a process that
// was left behind writes from then on is dropped.
func (s *Streams) Finish() {
	s.leaveTerminal()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.finished = true
	s.input.stop()
	for _, o := range s.outputs {
		o.finish()
	}
	for _, file := range s.owned {
		file.Close()
	}
	if s.terminal != nil {
		s.terminal.release()
		s.terminal.slave.Close()
	}
}
