package fnmatch

import (
	"strings"
	"unicode"
)

// ClassLength returns the length of the class that text starts with, or 0 if it has no end.
func ClassLength(text string) int {
	first := 1
	if strings.HasPrefix(text, "[!") || strings.HasPrefix(text, "[^") {
		first = 2
	}
	for i := first; i < len(text); i++ {
		switch {
		case text[i] == '\\':
			i++
		case strings.HasPrefix(text[i:], "[:") && strings.Contains(text[i+2:], ":]"):
			i += strings.Index(text[i+2:], ":]") + 3
		case text[i] == ']' && i > first:
			return i + 1
		}
	}
	return 0
}

// InClass reports whether r is in the class [:name:]. A negative r, which is an invalid byte, is in none.
func InClass(name string, r rune) bool {
	if r < 0 {
		return false
	}
	digit := '0' <= r && r <= '9'
	alnum := digit || unicode.IsLetter(r)
	graph := unicode.IsGraphic(r) && !unicode.IsSpace(r)
	switch name {
	case "alpha":
		return unicode.IsLetter(r)
	case "digit":
		return digit
	case "alnum":
		return alnum
	case "word":
		return alnum || r == '_'
	case "upper":
		return unicode.IsUpper(r)
	case "lower":
		return unicode.IsLower(r)
	case "space":
		return unicode.IsSpace(r)
	case "blank":
		return r == ' ' || r == '\t'
	case "punct":
		return graph && !alnum
	case "graph":
		return graph
	case "print":
		return unicode.IsGraphic(r)
	case "cntrl":
		return unicode.IsControl(r)
	case "xdigit":
		return digit || 'a' <= r|0x20 && r|0x20 <= 'f'
	case "ascii":
		return r <= unicode.MaxASCII
	}
	return false
}
