package awk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type tokenKind uint8

const (
	tokenSymbol tokenKind = iota // an operator, a keyword or a newline
	tokenName
	tokenCall // a name with "(" right after it
	tokenNumber
	tokenString
	tokenRegex
	tokenEnd
)

type token struct {
	kind tokenKind
	text string
	line int
}

// A syntaxError is a fault in the program's text. The lexer, parser and compiler panic with it.
type syntaxError struct {
	line    int
	message string
}

func (e syntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.line, e.message) }

func reject(line int, format string, args ...any) {
	panic(syntaxError{line, fmt.Sprintf(format, args...)})
}

var keywords = []string{
	"BEGIN", "END", "function", "if", "else", "while", "for", "do", "break", "continue",
	"next", "nextfile", "exit", "return", "delete", "in", "getline", "print", "printf",
}

// longOperators has each before any that is its prefix.
var longOperators = []string{"**=", "**", "+=", "-=", "*=", "/=", "%=", "^=", "==", "!=", "<=", ">=", "++", "--", "&&", "||", "!~", ">>"}

type lexer struct {
	rest   string
	line   int
	tokens []token
}

func tokenize(source string) []token {
	l := lexer{rest: source, line: 1}
	for {
		if l.rest = strings.TrimLeft(l.rest, " \t\r\f\v"); l.rest == "" {
			return append(l.tokens, token{tokenEnd, "end of file", l.line})
		}
		l.scan()
	}
}

func (l *lexer) emit(kind tokenKind, text string, size int) {
	l.tokens = append(l.tokens, token{kind, text, l.line})
	l.skip(size)
}

func (l *lexer) skip(size int) {
	l.line += strings.Count(l.rest[:size], "\n")
	l.rest = l.rest[size:]
}

func (l *lexer) scan() {
	switch c := l.rest[0]; {
	case c == '#':
		comment, _, _ := strings.Cut(l.rest, "\n")
		l.skip(len(comment))
	case strings.HasPrefix(l.rest, "\\\n"), strings.HasPrefix(l.rest, "\\\r\n"):
		l.skip(strings.IndexByte(l.rest, '\n') + 1)
	case c == '"':
		l.stringConstant()
	case c == '/' && !l.afterOperand():
		l.regex()
	case isDigit(c) || c == '.' && len(l.rest) > 1 && isDigit(l.rest[1]):
		size := decimalLength(l.rest)
		l.emit(tokenNumber, l.rest[:size], size)
	case nameLength(l.rest) > 0:
		l.name()
	default:
		text := l.rest[:1]
		if i := slices.IndexFunc(longOperators, func(op string) bool { return strings.HasPrefix(l.rest, op) }); i >= 0 {
			text = longOperators[i]
		}
		l.emit(tokenSymbol, strings.Replace(text, "**", "^", 1), len(text))
	}
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func nameLength(text string) int {
	for i := range len(text) {
		if c := text[i]; c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') && (i == 0 || !isDigit(c)) {
			return i
		}
	}
	return len(text)
}

func (l *lexer) name() {
	size := nameLength(l.rest)
	switch text := l.rest[:size]; {
	case slices.Contains(keywords, text):
		l.emit(tokenSymbol, text, size)
	case strings.HasPrefix(l.rest[size:], "("):
		l.emit(tokenCall, text, size)
	default:
		l.emit(tokenName, text, size)
	}
}

// afterOperand tells a division from the start of a regular expression.
func (l *lexer) afterOperand() bool {
	if len(l.tokens) == 0 {
		return false
	}
	last := l.tokens[len(l.tokens)-1]
	return last.kind != tokenSymbol || slices.Contains([]string{")", "]", "++", "--"}, last.text)
}

func (l *lexer) stringConstant() {
	for i := 1; i < len(l.rest) && l.rest[i] != '\n'; i++ {
		switch l.rest[i] {
		case '\\':
			i++
		case '"':
			l.emit(tokenString, unescape(l.rest[1:i]), i+1)
			return
		}
	}
	reject(l.line, "runaway string constant %.10s ...", strings.SplitN(l.rest, "\n", 2)[0])
}

func (l *lexer) regex() {
	members := 0 // where those of an open bracket expression start
	for i := 1; i < len(l.rest) && l.rest[i] != '\n'; i++ {
		switch c := l.rest[i]; {
		case c == '\\':
			i++
		case members == 0 && c == '/':
			l.emit(tokenRegex, l.rest[1:i], i+1)
			return
		case members == 0 && c == '[', i == members && c == '^' && l.rest[i-1] == '[':
			members = i + 1
		case strings.HasPrefix(l.rest[i:], "[:"):
			i += strings.Index(l.rest[i:], ":]") + 1
		case c == ']' && i > members:
			members = 0
		}
	}
	reject(l.line, "runaway regular expression %.10s ...", strings.SplitN(l.rest, "\n", 2)[0])
}

// unescape reads the escapes of a string. One that it does not know keeps its backslash,
// so that "\." works as a regular expression.
func unescape(text string) string {
	var b []byte
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		if rest == "" {
			return string(b) + text
		}
		b, text = append(b, plain...), rest[1:]
		if i := strings.IndexByte(`abtnvfr"\`, rest[0]); i >= 0 {
			b = append(b, "\a\b\t\n\v\f\r\"\\"[i])
		} else if c, after, ok := escapedCode(rest); ok {
			b, text = append(b, c), after
		} else if rest[0] != '\n' {
			b = append(b, '\\', rest[0])
		}
	}
}

// escapedCode reads "101" or "x41".
func escapedCode(text string) (c byte, rest string, ok bool) {
	base, digits := 8, 3
	if text[0] == 'x' {
		text, base, digits = text[1:], 16, 2
	}
	for digits = min(digits, len(text)); digits > 0; digits-- {
		if n, err := strconv.ParseUint(text[:digits], base, 16); err == nil {
			return byte(n), text[digits:], true
		}
	}
	return 0, "", false
}
