// Package gitconfig reads git's configuration files without running git, and knows which
// settings are harmless.
package gitconfig

import (
	"errors"
	"fmt"
	"iter"
	"strings"
)

// MaxSize is more than any real file takes.
const MaxSize = 1 << 20

// A Key names a setting. Section and Name are in lower case.
type Key struct{ Section, Subsection, Name string }

// A Setting is one line of a file. One with no "=" has the value "true".
type Setting struct {
	Key
	Value string
}

// Last returns the value that holds for a key with no subsection.
func Last(settings []Setting, section, name string) (value string) {
	for _, s := range settings {
		if s.Key == (Key{Section: section, Name: name}) {
			value = s.Value
		}
	}
	return value
}

// Parse returns a file's settings in order, and does not follow includes. It refuses the
// odd forms that versions of git read differently.
func Parse(data []byte) ([]Setting, error) {
	text := normalize(data)
	if strings.ContainsAny(text, "\x00\r\v\f") {
		return nil, errors.New("the file holds a control character")
	}
	var settings []Setting
	for l := range lines(text) {
		if !l.ok {
			return nil, fmt.Errorf("bad syntax near byte %d", l.end)
		}
		settings = append(settings, l.Setting)
	}
	return settings, nil
}

// ParseLoosely returns the settings that can be made out, for a caller that must miss none.
func ParseLoosely(data []byte) (settings []Setting) {
	for l := range lines(normalize(data)) {
		if l.ok {
			settings = append(settings, l.Setting)
		}
	}
	return settings
}

func normalize(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n")
}

// A line is a setting, or something that is not understood, and where it is in the text.
type line struct {
	Setting
	ok         bool
	start, end int
}

func lines(text string) iter.Seq[line] {
	return func(yield func(line) bool) {
		p := parser{rest: text + "\n"}
		offset := func() int { return min(len(text)+1-len(p.rest), len(text)) }
		for p.skip(" \t\n"); p.rest != ""; p.skip(" \t\n") {
			l := line{start: offset()}
			switch p.rest[0] {
			case '#', ';':
				p.skipLine()
				continue
			case '[':
				if p.header() {
					continue
				}
			default:
				l.Setting, l.ok = p.setting()
			}
			if l.end = offset(); !yield(l) {
				return
			}
			if !l.ok && !strings.HasSuffix(text[l.start:l.end], "\n") {
				p.skipLine()
			}
		}
	}
}

const (
	letters   = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameBytes = letters + "0123456789-"
)

type parser struct {
	rest    string
	section Key
}

func (p *parser) skip(set string) (skipped string) {
	before := p.rest
	p.rest = strings.TrimLeft(before, set)
	return before[:len(before)-len(p.rest)]
}

func (p *parser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

func (p *parser) accept(text string) (ok bool) {
	p.rest, ok = strings.CutPrefix(p.rest, text)
	return ok
}

// next returns the next byte, or a line break at the end.
func (p *parser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

// header reads [section], [section "subsection"] or the older [section.subsection].
func (p *parser) header() bool {
	p.accept("[")
	section, subsection, dotted := strings.Cut(strings.ToLower(p.skip(nameBytes+".")), ".")
	p.section = Key{Section: section, Subsection: subsection}
	if p.accept("]") {
		return section != "" && dotted == (subsection != "")
	}
	if section == "" || dotted || p.skip(" \t") == "" || !p.accept(`"`) {
		return false
	}
	var name []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return false
		}
		name = append(name, c)
	}
	p.section.Subsection = string(name)
	return len(name) > 0 && p.accept("]")
}

func (p *parser) setting() (s Setting, ok bool) {
	s.Key = p.section
	s.Name = strings.ToLower(p.skip(nameBytes))
	if s.Section == "" || strings.IndexAny(s.Name, letters) != 0 {
		return s, false
	}
	p.skip(" \t")
	if !p.accept("=") {
		s.Value = "true"
		return s, p.accept("\n")
	}
	s.Value, ok = p.value()
	return s, ok
}

func (p *parser) value() (string, bool) {
	var value, spaces []byte
	for quoted := false; ; {
		c := p.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && (c == ' ' || c == '\t'):
			if len(value) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		value, spaces = append(value, spaces...), nil
		switch {
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		case !p.accept("\n"):
			escape := strings.IndexByte(`ntb\"`, p.next())
			if escape < 0 {
				return "", false
			}
			value = append(value, "\n\t\b\\\""[escape])
		}
	}
}
