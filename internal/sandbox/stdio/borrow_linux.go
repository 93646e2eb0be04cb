package stdio

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// onTerminal holds the streams that use the terminal, of which a process has one.
var onTerminal = struct {
	sync.Mutex
	streams map[*Streams]*modes
}{streams: map[*Streams]*modes{}}

// Borrow takes the terminal from every sandboxed program that has it, so that something else can be
// shown there, and keeps others from starting on it. giveBack restores it as they had set it.
func Borrow() (giveBack func()) {
	onTerminal.Lock()
	var undo []func()
	for s, m := range onTerminal.streams {
		resume := s.Pause()
		m.suspend()
		undo = append(undo, func() {
			m.restore()
			resume(true)
		})
	}
	return func() {
		defer onTerminal.Unlock()
		for _, step := range slices.Backward(undo) {
			step()
		}
	}
}

// shareTerminal calls start, once nobody has borrowed the terminal, with the writer to paint it through.
func (s *Streams) shareTerminal(host io.Writer, start func(screen io.Writer) error) error {
	if s.elsewhere {
		return start(host)
	}
	m := &modes{host: host, set: map[int]bool{}}
	onTerminal.Lock()
	defer onTerminal.Unlock()
	onTerminal.streams[s] = m
	return start(m)
}

func (s *Streams) leaveTerminal() {
	if s.terminal != nil && !s.elsewhere {
		onTerminal.Lock()
		defer onTerminal.Unlock()
		delete(onTerminal.streams, s)
	}
}

// The private modes that a full-screen program sets once and then relies on, with their defaults:
// cursor keys, wrapping, the cursor, the alternate screen, the mouse, focus and paste reports.
var modeDefaults = map[int]bool{
	1: false, 7: true, 25: true, 47: false, 1047: false, 1049: false,
	1000: false, 1002: false, 1003: false, 1006: false, 1004: false, 2004: false,
}

// modes passes a program's output on, and notes the modes that it sets.
type modes struct {
	host io.Writer
	set  map[int]bool
	// partial is the start of a sequence that the last write ended in.
	partial []byte
}

func (m *modes) Write(p []byte) (int, error) {
	const escape, introducer, longest = 0x1b, "\x1b[?", 64
	rest := p
	if m.partial != nil {
		rest, m.partial = slices.Concat(m.partial, p), nil
	}
	for i := bytes.IndexByte(rest, escape); i >= 0; i = bytes.IndexByte(rest, escape) {
		sequence := string(rest[i:min(i+longest, len(rest))])
		rest = rest[i+1:]
		body, isMode := strings.CutPrefix(sequence, introducer)
		end := strings.TrimLeft(body, "0123456789;")
		switch {
		case isMode && end == "" && len(sequence) < longest, strings.HasPrefix(introducer, sequence):
			m.partial = []byte(sequence)
		case isMode && end != "" && (end[0] == 'h' || end[0] == 'l'):
			m.note(body[:len(body)-len(end)], end[0] == 'h')
		}
	}
	return m.host.Write(p)
}

func (m *modes) note(numbers string, on bool) {
	for text := range strings.SplitSeq(numbers, ";") {
		number, _ := strconv.Atoi(text) // 0 is no mode
		if byDefault, known := modeDefaults[number]; known && on != byDefault {
			m.set[number] = on
		} else {
			delete(m.set, number)
		}
	}
}

// suspend also ends a sequence in progress, and undoes what could make the borrower's text unreadable:
// styles, the character set and a scrolling region.
func (m *modes) suspend() {
	m.send("\x18\x1b[0m\x1b(B\x0f\x1b7\x1b[r\x1b8", func(number int) bool { return modeDefaults[number] })
}

func (m *modes) restore() { m.send("", func(number int) bool { return m.set[number] }) }

func (m *modes) send(sequences string, on func(number int) bool) {
	for _, number := range slices.Sorted(maps.Keys(m.set)) {
		sequences += fmt.Sprintf("\x1b[?%d%c", number, map[bool]rune{true: 'h', false: 'l'}[on(number)])
	}
	_, _ = io.WriteString(m.host, sequences) // it fails only once the terminal is gone
}
