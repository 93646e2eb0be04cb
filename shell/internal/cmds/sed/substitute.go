package sed

import (
	"bytes"
	"unicode"
	"unicode/utf8"
)

func (m *machine) substitute(in *instruction) {
	s := in.subst
	if !m.replaceMatches(s) {
		return
	}
	m.replaced = true
	if s.printFirst {
		m.print(m.out, m.pattern)
	}
	if s.evaluate {
		m.evaluatePattern()
	}
	if s.print {
		m.print(m.out, m.pattern)
	}
	if in.output != nil {
		m.print(in.output, m.pattern)
	}
}

// replaceMatches reports whether it replaced anything.
func (m *machine) replaceMatches(s *substitution) bool {
	re := m.use(s.re)
	if re == nil {
		return false
	}
	text, result := m.pattern.text, m.scratch[:0]
	var whole [2]int
	copied, count, previous := 0, 0, -1
	for at := 0; at <= len(text) && (s.global || count < s.occurrence); {
		spans := whole[:]
		var err error
		if s.usesGroups {
			spans, err = re.Submatch(text, at)
		} else {
			whole[0], whole[1], err = re.Find(text, at)
		}
		if spans == nil || spans[0] < 0 {
			m.fail(err)
			break
		}
		start, end := spans[0], spans[1]
		if end != previous { // An empty match does not count right after another match.
			if count++; count >= s.occurrence {
				result = m.appendReplacement(append(result, text[copied:start]...), s, text, spans)
				copied = end
			}
		}
		if at, previous = end, end; start == end {
			_, size := m.decode(text[at:])
			at += size
		}
	}
	if count < s.occurrence {
		return false
	}
	result = append(result, text[copied:]...)
	m.pattern.text, m.scratch = result, text
	return true
}

// decode returns the first character, or utf8.RuneError, and a size of at least 1.
func (m *machine) decode(text []byte) (c rune, size int) {
	if m.bytewise {
		text = text[:min(len(text), 1)]
	}
	c, size = utf8.DecodeRune(text)
	return c, max(size, 1)
}

func (m *machine) appendReplacement(result []byte, s *substitution, text []byte, spans []int) []byte {
	var lasting, once byte
	for _, p := range s.replacement {
		before := len(result)
		switch {
		case p.letter == 'l' || p.letter == 'u':
			once = p.letter
		case p.letter != 0:
			lasting = p.letter
		case p.group < 0:
			result = append(result, p.text...)
		case 2*p.group < len(spans) && spans[2*p.group] >= 0:
			result = append(result, text[spans[2*p.group]:spans[2*p.group+1]]...)
		}
		if s.changesCase && len(result) > before {
			result, once = m.appendInCase(result[:before], bytes.Clone(result[before:]), lasting, once), 0
		}
	}
	return result
}

// appendInCase appends text in the case that \L or \U names, but for a first character after \l or \u.
func (m *machine) appendInCase(result, text []byte, lasting, once byte) []byte {
	for ; len(text) > 0; once = 0 {
		c, size := m.decode(text)
		switch {
		case c == utf8.RuneError:
			result = append(result, text[:size]...)
		case once == 'u' || once == 0 && lasting == 'U':
			result = utf8.AppendRune(result, unicode.ToUpper(c))
		case once == 'l' || lasting == 'L':
			result = utf8.AppendRune(result, unicode.ToLower(c))
		default:
			result = append(result, text[:size]...)
		}
		text = text[size:]
	}
	return result
}

func (m *machine) transliterate(in *instruction) {
	text, result := m.pattern.text, m.scratch[:0]
	if in.ascii != nil {
		for i, b := range text {
			text[i] = in.ascii[b]
		}
		return
	}
	for rest := text; len(rest) > 0; {
		_, size := m.decode(rest)
		if to, mapped := in.mapping[string(rest[:size])]; mapped {
			result = append(result, to...)
		} else {
			result = append(result, rest[:size]...)
		}
		rest = rest[size:]
	}
	m.pattern.text, m.scratch = result, text
}
