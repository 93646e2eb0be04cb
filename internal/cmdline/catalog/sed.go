package catalog

import (
	"cmp"
	"slices"
	"strings"
)

func sed(c *call) {
	scripts, files := c.values("e"), c.Operands
	if !c.has("e f") && len(files) > 0 {
		scripts, files = files[:1], files[1:]
	}
	suffix := c.value("i")
	for _, file := range files {
		c.addOrStream(cmp.Or(when(c.has("i"), Write), Read), file)
		if strings.Contains(suffix, "*") {
			c.add(Write, strings.ReplaceAll(suffix, "*", file))
		} else if suffix != "" {
			c.add(Write, file+suffix)
		}
	}
	if slices.ContainsFunc(scripts, IsUnknown) {
		c.harm("sed", "its script is known only at run time")
		return
	}
	s := sedScript{rest: strings.Join(scripts, "\n")}
	for s.skip(sedAddresses); s.rest != "" && !s.broken; s.skip(sedAddresses) {
		s.command(c)
	}
	if s.broken {
		c.harm("sed", "its script is not understood")
	}
}

const sedAddresses = " \t\n;{}!,$~+0123456789IM"

// command passes over one, and notes what it does besides editing and printing.
func (s *sedScript) command(c *call) {
	switch command := s.next(); command {
	case '/':
		s.delimited('/', true)
	case '\\':
		s.delimited(s.next(), true)
	case 's', 'y':
		delimiter := s.next()
		s.delimited(delimiter, command == 's')
		s.delimited(delimiter, false)
		s.skip("gpiImM0123456789") // the flags e and w are then read as commands
	case 'a', 'i', 'c', '#':
		for line := s.line(); command != '#' && strings.HasSuffix(line, `\`) && !strings.HasSuffix(line, `\\`); {
			line = s.line()
		}
	case ':', 'b', 't', 'T', 'v':
		s.skip(" \t")
		s.rest = strings.TrimLeftFunc(s.rest, func(r rune) bool { return !strings.ContainsRune("; \t\n}", r) })
	case 'e':
		c.harm("sed e", "its script runs commands")
	case 'w', 'W':
		if name := s.line(); !isStream(name) {
			c.add(Write, name)
			c.harm("sed w", "its script writes to a file")
		}
	case 'r', 'R':
		if name := s.line(); !isStream(name) {
			c.add(Read, name)
			c.harm("sed r", "its script reads another file")
		}
	default:
		s.broken = !strings.ContainsRune("pPdDnNgGhHxlqQz=F", rune(command))
	}
}

func (s *sedScript) line() (line string) {
	line, s.rest, _ = strings.Cut(s.rest, "\n")
	return strings.TrimLeft(line, " \t")
}

type sedScript struct {
	rest   string
	broken bool
}

func (s *sedScript) skip(characters string) { s.rest = strings.TrimLeft(s.rest, characters) }

func (s *sedScript) next() byte {
	if s.rest == "" {
		s.broken = true
		return 0
	}
	c := s.rest[0]
	s.rest = s.rest[1:]
	return c
}

// delimited passes the closing delimiter. In a regular expression, one within brackets does not count.
func (s *sedScript) delimited(delimiter byte, isRegex bool) {
	for !s.broken {
		switch c := s.next(); {
		case c == delimiter:
			return
		case c == '\\':
			s.next()
		case c == '[' && isRegex:
			s.bracket()
		}
	}
}

func (s *sedScript) bracket() {
	s.rest = strings.TrimPrefix(strings.TrimPrefix(s.rest, "^"), "]")
	for c := s.next(); c != ']' && !s.broken; c = s.next() {
		if c == '[' && s.rest != "" && strings.ContainsRune(":.=", rune(s.rest[0])) {
			_, s.rest, _ = strings.Cut(s.rest[1:], s.rest[:1]+"]")
		}
	}
}
