package stdio

import (
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/base/escape"
)

// redrawGap is long enough for a program to notice one size before it gets the next.
const redrawGap = 50 * time.Millisecond

// A terminal is one of the sandbox's that stands for one of the host's.
type terminal struct {
	host          int
	master, slave *os.File
	// whole is set if the host's is put in raw mode, so that the sandbox's does all the work.
	whole    bool
	presence *escape.Presence
	typed    func() // may be nil

	mu    sync.Mutex
	found *term.State // the host's mode, while we have changed it
}

func newTerminal(open OpenTerminal, host *os.File, whole bool) (*terminal, error) {
	t := &terminal{host: descriptor(host), whole: whole, presence: escape.NewPresence()}
	mode, err := unix.IoctlGetTermios(t.host, unix.TCGETS)
	if err != nil {
		return nil, err
	}
	if t.master, t.slave, err = open(); err != nil {
		return nil, err
	}
	if !t.inForeground() { // The mode is that of the shell's line editor, and not meant for us.
		mode, err = unix.IoctlGetTermios(descriptor(t.slave), unix.TCGETS)
	}
	if err == nil {
		if !whole { // The host's terminal does these already.
			mode.Lflag &^= unix.ECHO | unix.ECHONL
			mode.Oflag &^= unix.OPOST
		}
		err = unix.IoctlSetTermios(descriptor(t.slave), unix.TCSETS, mode)
	}
	if err != nil {
		return nil, errors.Join(err, t.master.Close(), t.slave.Close())
	}
	return t, nil
}

// inForeground is also true of a terminal that does not control this process.
func (t *terminal) inForeground() bool {
	group, err := unix.IoctlGetUint32(t.host, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

// take puts the host's terminal in the mode that the program needs, if it is ours to change.
func (t *terminal) take() {
	t.resize()
	t.ready()
}

func (t *terminal) ready() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.inForeground() {
		return false
	}
	if t.whole && t.found == nil {
		t.found, _ = term.MakeRaw(t.host) // It fails only once the terminal is gone.
	}
	return true
}

func (t *terminal) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.found != nil && t.inForeground() {
		_ = term.Restore(t.host, t.found)
	}
	t.found = nil
}

// ended passes on Ctrl-D. On a raw terminal that is a plain byte, and an end is a hang-up.
func (t *terminal) ended() (more bool) {
	mode, err := unix.IoctlGetTermios(descriptor(t.slave), unix.TCGETS)
	_, hostErr := unix.IoctlGetTermios(t.host, unix.TCGETS)
	if err != nil || hostErr != nil || t.whole {
		return false
	}
	_, err = t.master.Write([]byte{mode.Cc[unix.VEOF]})
	return err == nil
}

func (t *terminal) passing(input []byte) {
	if t.presence.Hear(input); t.typed != nil && t.presence.JustActed() {
		t.typed()
	}
}

func (*terminal) stopped(int) {}

func (t *terminal) resize() { t.narrow(0) }

func (t *terminal) narrow(columns uint16) {
	if size, err := unix.IoctlGetWinsize(t.host, unix.TIOCGWINSZ); err == nil {
		size.Col -= min(columns, size.Col)
		_ = unix.IoctlSetWinsize(descriptor(t.master), unix.TIOCSWINSZ, size)
	}
}

// redraw changes the size and changes it back. Many programs ignore a SIGWINCH that changes nothing.
func (t *terminal) redraw() {
	t.narrow(1)
	time.Sleep(redrawGap)
	t.resize()
}
