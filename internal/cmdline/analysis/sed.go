package analysis

import (
	"slices"
	"strings"
)

// A sedCall is sed's arguments, sorted.
type sedCall struct {
	scripts, files    []string
	inPlace, fromFile bool
}

func readSedCall(args []string) (call sedCall) {
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			call.files = append(call.files, args[i+1:]...)
			break
		}
		if !isOption(args[i]) {
			call.files = append(call.files, args[i])
			continue
		}
		letter, value := sedOption(args[i])
		if letter != 0 && letter != 'i' && value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		call.inPlace, call.fromFile = call.inPlace || letter == 'i', call.fromFile || letter == 'f'
		if letter == 'e' {
			call.scripts = append(call.scripts, value)
		}
	}
	if len(call.scripts) == 0 && !call.fromFile && len(call.files) > 0 {
		call.scripts, call.files = call.files[:1], call.files[1:]
	}
	return call
}

// sedOption returns the letter of the option in word that can take a value, or 0.
func sedOption(word string) (letter byte, value string) {
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, value, _ := strings.Cut(long, "=")
		for _, full := range []string{"expression", "file", "in-place", "line-length"} {
			if name != "" && strings.HasPrefix(full, name) {
				return full[0], value
			}
		}
	} else if i := strings.IndexAny(word, "efil"); i >= 0 {
		return word[i], word[i+1:]
	}
	return 0, ""
}

func (c *Command) judgeSed(args []string) {
	scripts := readSedCall(args).scripts
	if slices.ContainsFunc(scripts, isUnknown) {
		c.warn("sed", "its script is known only at run time")
		return
	}
	switch command := unsafeSedCommand(strings.Join(scripts, "\n")); command {
	case 0:
	case 'e':
		c.warn("sed e", "its script runs commands")
	case 'w', 'W':
		c.warn("sed w", "its script writes to a file")
	case 'r', 'R':
		c.warn("sed r", "its script reads another file")
	default:
		c.warn("sed", "its script is not understood")
	}
}

// unsafeSedCommand returns the first command or flag that does more than edit and print, '?'
// if the script makes no sense, or 0.
func unsafeSedCommand(script string) byte {
	s := sedScript{rest: script}
	for {
		if s.skip(" \t\n;{}!,$~+0123456789IM"); s.broken {
			return '?'
		} else if s.rest == "" {
			return 0
		}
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
			_, s.rest, _ = strings.Cut(s.rest, "\n")
		case ':', 'b', 't', 'T':
			s.skip(" \t")
			s.rest = s.rest[strings.IndexAny(s.rest+";", "; \t\n}"):]
		default:
			if !strings.ContainsRune("pPdDnNgGhHxlqQz=F", rune(command)) {
				return max(command, 1)
			}
		}
	}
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
