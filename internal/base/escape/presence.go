package escape

import (
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// copyWindow is how long after a key or a click a program may write the clipboard.
const copyWindow = 2 * time.Second

// Presence tells, from a terminal's input, whether a person has just acted. The terminal's own answers do
// not count, since a program can ask for one at any time.
type Presence struct {
	scanner scanner
	last    atomic.Pointer[time.Time]
}

// NewPresence returns one to which nothing has happened.
func NewPresence() *Presence {
	p := &Presence{}
	p.scanner.text = func([]byte) { p.last.Store(new(time.Now())) }
	p.scanner.sequence = func(s sequence) {
		if isKeyOrClick(s) {
			p.last.Store(new(time.Now()))
		}
	}
	return p
}

// Hear takes input, from one goroutine at a time.
func (p *Presence) Hear(input []byte) { p.scanner.feed(input) }

// JustActed is safe for concurrent use.
func (p *Presence) JustActed() bool {
	last := p.last.Load()
	return last != nil && time.Since(*last) < copyWindow
}

func isKeyOrClick(s sequence) bool {
	body := string(s.body)
	if s.kind != csi {
		return s.kind == short && len(body) == 1 && body != `\`
	}
	parameters, final := body[:len(body)-1], body[len(body)-1:]
	if mouse, ok := strings.CutPrefix(parameters, "<"); ok {
		const movingOrScrolling = 32 | 64
		first, _, _ := strings.Cut(mouse, ";")
		button, err := strconv.Atoi(first)
		return err == nil && button&movingOrScrolling == 0
	}
	const endsAKey = "~uABCDFHZ"
	return only(parameters, digits+";:") && strings.Contains(endsAKey, final)
}
