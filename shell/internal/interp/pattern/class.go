package pattern

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
)

// classEnd returns the offset of the "]" that closes the "[" that text starts with, or -1.
func classEnd(text string) int {
	i := 1
	if i < len(text) && (text[i] == '!' || text[i] == '^') {
		i++
	}
	for first := i; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '[':
			if _, length := namedItem(text[i:]); length > 0 {
				i += length - 1
			}
		case ']':
			if i > first {
				return i
			}
		}
	}
	return -1
}

// namedItem reads [:name:], [=c=] or [.c.].
func namedItem(text string) (name string, length int) {
	if len(text) < 2 || text[0] != '[' || strings.IndexByte(":=.", text[1]) < 0 {
		return "", 0
	}
	name, _, found := strings.Cut(text[2:], text[1:2]+"]")
	if !found || name == "" {
		return "", 0
	}
	return name, len(name) + 4
}

// inClass reports whether r matches the inside of a bracket expression.
func (p *Pattern) inClass(items string, r rune) bool {
	negated := items[0] == '!' || items[0] == '^'
	if negated {
		items = items[1:]
	}
	for items != "" {
		if name, length := namedItem(items); length > 0 && items[1] == ':' {
			if fnmatch.InClass(name, r) {
				return !negated
			}
			items = items[length:]
			continue
		}
		var low, high rune
		low, items = p.item(items)
		if high = low; len(items) > 1 && items[0] == '-' {
			high, items = p.item(items[1:])
		}
		if folded := p.fold(r); p.fold(low) <= folded && folded <= p.fold(high) {
			return !negated
		}
	}
	return negated
}

func (p *Pattern) item(items string) (r rune, rest string) {
	if name, length := namedItem(items); length > 0 {
		r, _ = p.char(name)
		return r, items[length:]
	}
	if items[0] == '\\' && len(items) > 1 {
		items = items[1:]
	}
	r, size := p.char(items)
	return r, items[size:]
}
