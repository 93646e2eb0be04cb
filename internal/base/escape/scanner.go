package escape

import "bytes"

const (
	enq, bel, can, sub, esc, del = 0x05, 0x07, 0x18, 0x1a, 0x1b, 0x7f
	// lead starts the UTF-8 of the controls from U+0080, each of which some terminals take for an ESC and a letter.
	lead = 0xc2

	maxControl = 256
	// maxString has room for an image.
	maxString = 16 << 20
)

// The kinds of sequence, by the character after ESC.
const (
	short = 0 // any other
	csi   = '['
	osc   = ']'
	dcs   = 'P'
	apc   = '_'
	pm    = '^'
	sos   = 'X'
)

// A sequence is whole, and its body holds no control but the doubled ESC of tmux's passthrough.
type sequence struct {
	kind         byte
	body         []byte
	endsWithBell bool
}

func (s sequence) appendTo(out []byte) []byte {
	if out = append(out, esc); s.kind != short {
		out = append(out, s.kind)
	}
	switch out = append(out, s.body...); {
	case s.endsWithBell:
		return append(out, bel)
	case s.kind != short && s.kind != csi:
		return append(out, esc, '\\')
	}
	return out
}

type state uint8

const (
	inText state = iota
	afterLead
	inShort
	inCSI
	inString
	inStringAfterEscape
)

// A scanner splits a stream into text and sequences. What is malformed, too long or cut off by another
// sequence is dropped, so that a terminal cannot read its output in any other way.
type scanner struct {
	text     func([]byte)
	sequence func(sequence)
	// colourIsText lets the commonest sequence pass with the text around it, if it has arrived whole.
	colourIsText bool

	state state
	kind  byte
	body  []byte
	// spoilt is set once the sequence is sure to be dropped.
	spoilt bool
}

var special = [...]byte{esc, lead, can, enq}

func (s *scanner) feed(p []byte) {
	// Each special byte is searched for once from where it last was, which keeps plain text cheap.
	next := [len(special)]int{-1, -1, -1, -1}
	for at := 0; at < len(p); at++ {
		if s.state == inText {
			end := len(p)
			for i, c := range special {
				if next[i] < at {
					next[i] = indexFrom(p, at, c)
				}
				if c != esc {
					end = min(end, next[i])
				}
			}
			for s.colourIsText && next[0] < end {
				length := colourLength(p[next[0]:])
				if length == 0 {
					break
				}
				next[0] = indexFrom(p, next[0]+length, esc)
			}
			end = min(end, next[0])
			if end > at {
				s.text(p[at:end])
			}
			if at = end; at == len(p) {
				return
			}
		}
		s.step(p[at])
	}
}

// colourLength is that of the sequence at the start, if it only sets how text looks, and otherwise 0.
func colourLength(p []byte) int {
	if len(p) < 2 || p[1] != csi {
		return 0
	}
	for i, c := range p[2:min(len(p), 2+maxControl)] {
		if c == 'm' {
			return i + 3
		} else if c < '0' || c > ';' {
			break
		}
	}
	return 0
}

func indexFrom(p []byte, from int, c byte) int {
	if i := bytes.IndexByte(p[from:], c); i >= 0 {
		return from + i
	}
	return len(p)
}

func (s *scanner) step(c byte) {
	switch s.state {
	case inText:
		s.stepText(c)
	case afterLead:
		if s.state = inText; c >= 0xa0 && c <= 0xbf {
			s.text([]byte{lead, c})
		} else if c < 0x80 || c > 0xbf {
			s.stepText(c)
		}
	case inShort, inCSI:
		s.stepControl(c)
	case inString:
		s.stepString(c)
	case inStringAfterEscape:
		s.stepEscapeInString(c)
	}
}

// stepText drops CAN, with which a ZMODEM transfer starts, and ENQ, whose answer would pass for typing.
func (s *scanner) stepText(c byte) {
	switch c {
	case esc:
		s.begin(inShort, short)
	case lead:
		s.state = afterLead
	case can, enq:
	default:
		s.text([]byte{c})
	}
}

func (s *scanner) begin(next state, kind byte) {
	if cap(s.body) > maxControl {
		s.body = nil // An image's room is given back.
	}
	s.state, s.kind, s.body, s.spoilt = next, kind, s.body[:0], false
}

func (s *scanner) add(c byte, limit int) {
	if s.spoilt = s.spoilt || len(s.body) >= limit; !s.spoilt {
		s.body = append(s.body, c)
	}
}

func (s *scanner) end(withBell bool) {
	if s.state = inText; !s.spoilt {
		s.sequence(sequence{s.kind, s.body, withBell})
	}
}

func (s *scanner) stepControl(c byte) {
	isFirst := s.state == inShort && len(s.body) == 0
	switch {
	case c == can || c == sub || c == esc || c > del:
		s.state = inText
		s.stepText(c)
	case c < ' ': // A terminal carries it out in passing.
		s.stepText(c)
	case c == del:
	case isFirst && c == csi:
		s.begin(inCSI, c)
	case isFirst && (c == osc || c == dcs || c == apc || c == pm || c == sos):
		s.begin(inString, c)
	case c < '0' || s.state == inCSI && c < '@':
		s.add(c, maxControl)
	default:
		s.add(c, maxControl)
		s.end(false)
	}
}

func (s *scanner) stepString(c byte) {
	switch {
	case c == esc:
		s.state = inStringAfterEscape
	case c == can || c == sub:
		s.state = inText
	case c == bel && s.kind == osc:
		s.end(true)
	case c == bel && s.isPassthrough():
		s.add(c, maxString)
	case c < ' ' || c == del:
	default:
		s.spoilt = s.spoilt || c >= 0x80 && c < 0xa0 && bytes.HasSuffix(s.body, []byte{lead})
		s.add(c, maxString)
	}
}

func (s *scanner) stepEscapeInString(c byte) {
	switch {
	case c == '\\':
		s.end(false)
	case c == esc && s.isPassthrough():
		s.state = inString
		s.add(esc, maxString)
		s.add(esc, maxString)
	default:
		s.begin(inShort, short)
		s.stepControl(c)
	}
}

const passthrough = "tmux;"

func (s *scanner) isPassthrough() bool {
	return s.kind == dcs && bytes.HasPrefix(s.body, []byte(passthrough))
}
