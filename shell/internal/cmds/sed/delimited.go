package sed

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// delimited reads up to a closing delimiter, which a backslash before it makes ordinary.
func (p *parser) delimited(delimiter int, isRegex bool) (text string, closed bool) {
	var b []byte
	for c := p.peek(); c != endOfScript && c != '\n'; c = p.peek() {
		switch p.at++; {
		case c == delimiter:
			return string(b), true
		case c == '\\':
			if c = p.next(); c == endOfScript {
				return "", false
			}
			if c != '\n' && (c != delimiter || c == '&' && !isRegex) {
				b = append(b, '\\')
			}
			b = append(b, byte(c))
		case c == '[' && isRegex:
			start := p.at - 1
			p.skipBracket()
			b = append(b, p.source[start:p.at]...)
		default:
			b = append(b, byte(c))
		}
	}
	return "", false
}

// skipBracket moves past the "]" of a bracket expression, or to the end of the line.
func (p *parser) skipBracket() {
	line, _, _ := strings.Cut(p.source[p.at:], "\n")
	rest := strings.TrimPrefix(strings.TrimPrefix(line, "^"), "]")
	for rest != "" && rest[0] != ']' {
		if len(rest) > 1 && rest[0] == '[' && strings.ContainsAny(rest[1:2], ":.=") {
			_, rest, _ = strings.Cut(rest[2:], rest[1:2]+"]")
		} else {
			rest = rest[1:]
		}
	}
	p.at += len(line) - max(len(rest)-1, 0)
}

// A textKind says where text stands, which decides what becomes of its backslashes.
type textKind uint8

const (
	inText textKind = iota
	inRegex
	inReplacement
)

// unescape turns \n, \t, \x41, \o101, \d65, \cA and the like into the bytes they name.
func unescape(text string, kind textKind) string {
	var b []byte
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		if rest == "" {
			return string(b) + text
		}
		b = append(b, plain...)
		c, size := namedByte(rest)
		if size == 0 {
			c, size = rest[0], 1
			if kind != inText {
				b = append(b, '\\')
			}
		} else if kind == inReplacement && (c == '&' || c == '\\') {
			b = append(b, '\\')
		}
		b, text = append(b, c), rest[size:]
	}
}

// namedByte reads an escape after its backslash; size is 0 if it names no byte.
func namedByte(text string) (c byte, size int) {
	if i := strings.IndexByte("afnrtv", text[0]); i >= 0 {
		return "\a\f\n\r\t\v"[i], 1
	}
	if text[0] == 'c' && len(text) > 1 {
		return strings.ToUpper(text[1:2])[0] ^ 0x40, 2
	}
	if i := strings.IndexByte("dox", text[0]); i >= 0 {
		for digits := min([]int{3, 3, 2}[i], len(text)-1); digits > 0; digits-- {
			if n, err := strconv.ParseUint(text[1:1+digits], []int{10, 8, 16}[i], 16); err == nil {
				return byte(n), 1 + digits
			}
		}
	}
	return 0, 0
}

// pair reads the two arguments of s or y.
func (p *parser) pair(name byte) (first, second string, err error) {
	delimiter := p.next()
	if delimiter >= utf8.RuneSelf && !p.regex.Bytes {
		return "", "", errors.New("delimiter character is not a single-byte character")
	}
	first, closed := p.delimited(delimiter, name == 's')
	if closed {
		second, closed = p.delimited(delimiter, false)
	}
	if !closed {
		return "", "", fmt.Errorf("unterminated `%c' command", name)
	}
	return first, second, nil
}

func (p *parser) substitution(in *instruction) error {
	pattern, replacement, err := p.pair('s')
	if err != nil {
		return err
	}
	s, opts := &substitution{}, p.regex
	for in.subst = s; !p.atEndOfCommand() && err == nil; {
		switch c := p.next(); c {
		case 'i', 'I':
			opts.IgnoreCase = true
		case 'm', 'M':
			opts.Multiline = true
		case 'w':
			err = p.fileName(in)
		default:
			err = p.substitutionFlag(s, c)
		}
	}
	if err != nil {
		return err
	}
	if p.peek() == ';' {
		p.next()
	}
	if s.re, err = p.compile(pattern, opts); err != nil {
		return err
	}
	s.occurrence = max(s.occurrence, 1)
	return s.setReplacement(unescape(replacement, inReplacement))
}

func (p *parser) substitutionFlag(s *substitution, c int) error {
	switch {
	case c == 'g' && s.global, c == 'p' && s.print:
		return fmt.Errorf("multiple `%c' options to `s' command", c)
	case c == 'g':
		s.global = true
	case c == 'p':
		s.print = true
	case c == 'e':
		s.evaluate, s.printFirst, s.print = true, s.print, false
		return p.checkSandbox()
	case c == '\r' && p.peek() == '\n':
	case c < '0' || c > '9':
		return errors.New("unknown option to `s'")
	case s.occurrence > 0:
		return errors.New("multiple number options to `s' command")
	default:
		p.at--
		if s.occurrence, _ = p.number(); s.occurrence == 0 {
			return errors.New("number option to `s' command may not be zero")
		}
	}
	return nil
}

func (s *substitution) setReplacement(text string) error {
	for text != "" {
		next, size := piece{group: -1}, 2
		switch special := strings.IndexAny(text, `\&`); {
		case special < 0 || text == `\`:
			next.text, size = text, len(text)
		case special > 0:
			next.text, size = text[:special], special
		case text[0] == '&':
			next.group, size = 0, 1
		case '0' <= text[1] && text[1] <= '9':
			next.group = int(text[1] - '0')
			if s.re != nil && next.group > s.re.Groups() {
				return fmt.Errorf("invalid reference \\%d on `s' command's RHS", next.group)
			}
			s.usesGroups = true
		case strings.ContainsAny(text[1:2], "LUElu"):
			next.letter, s.changesCase = text[1], true
		default:
			next.text = text[1:2]
		}
		s.replacement, text = append(s.replacement, next), text[size:]
	}
	return nil
}

func (p *parser) transliteration(in *instruction) error {
	first, second, err := p.pair('y')
	if err != nil {
		return err
	}
	from, to := p.characters(first), p.characters(second)
	if len(from) != len(to) {
		return errors.New("strings for `y' command are different lengths")
	}
	in.mapping, in.ascii = map[string]string{}, new([256]byte)
	for b := range in.ascii {
		in.ascii[b] = byte(b)
	}
	for i, c := range from {
		if _, repeated := in.mapping[c]; repeated {
			continue
		}
		in.mapping[c] = to[i]
		if in.ascii != nil && len(to[i]) == 1 && (c[0] < utf8.RuneSelf || p.regex.Bytes) {
			in.ascii[c[0]] = to[i][0]
		} else {
			in.ascii = nil
		}
	}
	return p.endOfCommand()
}

func (p *parser) characters(text string) (chars []string) {
	for text = unescape(text, inText); text != ""; {
		size := 1
		if !p.regex.Bytes {
			_, size = utf8.DecodeRuneInString(text)
		}
		chars, text = append(chars, text[:size]), text[size:]
	}
	return chars
}
