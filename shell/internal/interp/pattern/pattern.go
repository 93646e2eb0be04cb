// Package pattern matches the shell's patterns, extended ones included, against whole
// strings and their ends. No pattern takes time exponential in its length.
package pattern

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// Options say how to read a pattern.
type Options struct {
	// Extended enables ?(a|b), *(...), +(...), @(...) and !(...).
	Extended bool
	Fold     bool
	// Bytes makes each byte a character, as in the C locale.
	Bytes bool
	// Poll, if set, is called now and then in a long match. It may panic to end it.
	Poll func()
}

// A Pattern is a compiled pattern, for one goroutine.
type Pattern struct {
	Options
	nodes []node
	// grouped is set if any node is a group.
	grouped bool
	steps   int
}

type kind uint8

const (
	literal kind = iota
	anyChar
	class
	star
	group
)

type node struct {
	kind kind
	// text is a literal, the inside of a bracket expression, or a group's operator.
	text    string
	choices [][]node
}

// Special lists the bytes that need a backslash to stand for themselves.
const Special = `\*?[]()|!@+^-:`

// Compile reads a pattern. Every text is one: what is malformed is literal.
func Compile(text string, opts Options) *Pattern {
	p := &Pattern{Options: opts}
	p.nodes = p.compile(text, 0)
	return p
}

func (p *Pattern) compile(text string, depth int) []node {
	var nodes []node
	var plain []byte
	flush := func() {
		if len(plain) > 0 {
			nodes, plain = append(nodes, node{text: string(plain)}), plain[:0]
		}
	}
	for i := 0; i < len(text); {
		n, length := p.wildcard(text[i:], depth)
		if length == 0 {
			if text[i] == '\\' && i+1 < len(text) {
				i++
			}
			plain = append(plain, text[i])
			i++
			continue
		}
		flush()
		if n.kind != star || len(nodes) == 0 || nodes[len(nodes)-1].kind != star {
			nodes = append(nodes, n)
		}
		i += length
	}
	flush()
	return nodes
}

// wildcard reads the node that text starts with, unless that is a literal.
func (p *Pattern) wildcard(text string, depth int) (_ node, length int) {
	const maxDepth = 64
	p.step()
	if p.Extended && depth < maxDepth && len(text) > 2 && text[1] == '(' && strings.IndexByte("?*+@!", text[0]) >= 0 {
		if choices, length := splitGroup(text); length > 0 {
			n := node{kind: group, text: text[:1]}
			for _, choice := range choices {
				n.choices = append(n.choices, p.compile(choice, depth+1))
			}
			p.grouped = true
			return n, length
		}
	}
	switch text[0] {
	case '*':
		return node{kind: star}, 1
	case '?':
		return node{kind: anyChar}, 1
	case '[':
		if end := classEnd(text); end > 0 {
			return node{kind: class, text: text[1:end]}, end + 1
		}
	}
	return node{}, 0
}

// splitGroup returns the choices and the length of the group that text starts with.
func splitGroup(text string) (choices []string, length int) {
	start, depth := 2, 0
	for i := start; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[':
			i += max(classEnd(text[i:]), 0)
		case c == '(':
			depth++
		case c == ')' && depth > 0:
			depth--
		case c == ')':
			return append(choices, text[start:i]), i + 1
		case c == '|' && depth == 0:
			choices, start = append(choices, text[start:i]), i+1
		}
	}
	return nil, 0
}

// Literal returns the only text that the pattern matches, if there is just one.
func (p *Pattern) Literal() (text string, ok bool) {
	if len(p.nodes) == 0 {
		return "", true
	}
	return p.nodes[0].text, len(p.nodes) == 1 && p.nodes[0].kind == literal
}

// NamesDot reports whether the pattern spells out a leading dot, as it must to match a
// hidden file.
func (p *Pattern) NamesDot() bool { return namesDot(p.nodes) }

func namesDot(nodes []node) bool {
	if len(nodes) == 0 {
		return false
	}
	first := nodes[0]
	if first.kind != group || first.text == "!" {
		return first.kind == literal && first.text[0] == '.'
	}
	for _, choice := range first.choices {
		if namesDot(choice) {
			return true
		}
	}
	return (first.text == "?" || first.text == "*") && namesDot(nodes[1:])
}

func (p *Pattern) step() {
	const stride = 1 << 12
	if p.steps++; p.steps%stride == 0 && p.Poll != nil {
		p.Poll()
	}
}

// char returns the first character of text. An invalid byte is a negative character.
func (p *Pattern) char(text string) (r rune, size int) {
	if text[0] < utf8.RuneSelf {
		return rune(text[0]), 1
	}
	if r, size = utf8.DecodeRuneInString(text); p.Bytes || size == 1 {
		return -rune(text[0]), 1
	}
	return r, size
}

func (p *Pattern) fold(r rune) rune {
	if p.Fold && r > 0 {
		return unicode.ToLower(r)
	}
	return r
}
