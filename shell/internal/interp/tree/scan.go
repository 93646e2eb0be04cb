package tree

import "strings"

// A scanner reads a stretch of a source.
type scanner struct {
	*source
	// text is the source's text up to the end of the stretch.
	text string
	pos  int
}

func (s *source) scan(start, end int) *scanner {
	end = min(end, len(s.text))
	return &scanner{source: s, text: s.text[:end], pos: min(start, end)}
}

func (sc *scanner) done() bool { return sc.pos >= len(sc.text) }

// at returns the byte at an offset, or 0 past the end.
func (sc *scanner) at(offset int) byte {
	if offset < len(sc.text) {
		return sc.text[offset]
	}
	return 0
}

func (sc *scanner) take(prefix string) bool {
	if !strings.HasPrefix(sc.text[sc.pos:], prefix) {
		return false
	}
	sc.pos += len(prefix)
	return true
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// isMeta reports whether c ends a word.
func isMeta(c byte) bool {
	switch c {
	case ' ', '\t', '\n', ';', '&', '|', '<', '>', '(', ')':
		return true
	}
	return false
}

// skip returns the offset just past the byte, escape, quotation or expansion at start.
func (sc *scanner) skip(start int) int {
	switch sc.text[start] {
	case '\\':
		return min(start+2, len(sc.text))
	case '\'':
		return sc.quoteEnd(start, false)
	case '`':
		return sc.quoteEnd(start, true)
	case '"':
		return sc.doubleQuoteEnd(start)
	case '$':
		return sc.dollarEnd(start)
	}
	return start + 1
}

func (sc *scanner) quoteEnd(start int, escapes bool) int {
	quote := sc.text[start]
	for i := start + 1; i < len(sc.text); i++ {
		if sc.text[i] == quote {
			sc.spend(i - start)
			return i + 1
		}
		if escapes && sc.text[i] == '\\' {
			i++
		}
	}
	return sc.unclosed(start, 1)
}

func (sc *scanner) doubleQuoteEnd(start int) int {
	for i := start + 1; i < len(sc.text); {
		switch c := sc.text[i]; {
		case c == '"':
			sc.spend(i - start)
			return i + 1
		case c == '\'', c == '$' && sc.at(i+1) == '\'':
			i++
		default:
			i = sc.skip(i)
		}
	}
	return sc.unclosed(start, 1)
}

func (sc *scanner) dollarEnd(start int) int {
	end := start
	switch sc.at(start + 1) {
	case '$':
		end++
	case '\'':
		return sc.quoteEnd(start+1, true)
	case '{':
		end = sc.closing(start+2, 0, '}')
	case '[':
		end = sc.closing(start+2, '[', ']')
	case '(':
		end = sc.parenthesisEnd(start + 1)
	}
	if end < 0 {
		return sc.unclosed(start, 2)
	}
	return end + 1
}

// parenthesisEnd returns the offset of the last ")" of the substitution whose "(" is at
// open, or -1.
func (sc *scanner) parenthesisEnd(open int) int {
	if sc.at(open+1) == '(' {
		return sc.closing(open+1, '(', ')')
	}
	if end := sc.commandEnd(open + 1); end < len(sc.text) {
		return end
	}
	return -1
}

// arithmeticEnd returns the offset of the "))" that matches the "((" at open, or -1.
func (sc *scanner) arithmeticEnd(open int) int {
	if sc.at(open+1) != '(' {
		return -1
	}
	if end := sc.closing(open+2, '(', ')'); end >= 0 && sc.at(end+1) == ')' {
		return end
	}
	return -1
}

func (sc *scanner) unclosed(start, length int) int {
	sc.spend(len(sc.text) - start)
	sc.fail(start, "reached the end without closing %#q", sc.text[start:start+length])
	return 0
}

// closing returns the offset of the first unquoted and unpaired closer from start, or -1.
func (sc *scanner) closing(start int, opener, closer byte) int {
	sc.enter()
	defer sc.leave()
	depth := 0
	for i := start; i < len(sc.text); i = sc.skip(i) {
		sc.spend(1)
		switch c := sc.text[i]; {
		case c == closer && depth == 0:
			return i
		case c == closer:
			depth--
		case c == opener && opener != 0:
			depth++
		}
	}
	return -1
}

// find returns the offset of the first unquoted c from start, or that of the end.
func (sc *scanner) find(start int, c byte) int {
	if end := sc.closing(start, 0, c); end >= 0 {
		return end
	}
	return len(sc.text)
}

// endsInBackslash reports whether a line ends in a backslash that is not itself escaped.
func endsInBackslash(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }
