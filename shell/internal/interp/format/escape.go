// Package format holds bash's text formats: backslash escapes, quoting and printf.
package format

import (
	"strings"
	"unicode/utf8"
)

// A dialect is one of bash's sets of backslash escapes.
type dialect uint8

const (
	inQuotes   dialect = iota // $'...'
	inFormat                  // printf's format
	inArgument                // printf %b
	inEcho                    // echo -e
)

// UnescapeQuoted expands the inside of $'...'. A NUL ends it.
func UnescapeQuoted(text string) string {
	out, _ := unescape(nil, text, inQuotes)
	value, _, _ := strings.Cut(string(out), "\x00")
	return value
}

// AppendEcho appends text as echo -e prints it, and reports whether \c ended it.
func AppendEcho(out []byte, text string) (_ []byte, stopped bool) { return unescape(out, text, inEcho) }

func unescape(out []byte, text string, d dialect) (_ []byte, stopped bool) {
	for {
		plain, rest, found := strings.Cut(text, `\`)
		out = append(out, plain...)
		if !found {
			return out, false
		}
		if d >= inArgument && strings.HasPrefix(rest, "c") {
			return out, true
		}
		out, text = appendEscape(out, rest, d)
	}
}

// appendEscape expands the escape whose backslash came just before text.
func appendEscape(out []byte, text string, d dialect) (_ []byte, rest string) {
	if text == "" {
		return append(out, '\\'), ""
	}
	c := text[0]
	if i := strings.IndexByte(`abeEfnrtv\`, c); i >= 0 {
		return append(out, "\a\b\x1b\x1b\f\n\r\t\v\\"[i]), text[1:]
	}
	switch {
	case (c == '\'' || c == '"' || c == '?') && d <= inFormat:
		return append(out, c), text[1:]
	case c == '0' && d >= inArgument:
		value, rest := digits(text[1:], 8, 3)
		return append(out, byte(value)), rest
	case '0' <= c && c <= '7' && d != inEcho:
		value, rest := digits(text, 8, 3)
		return append(out, byte(value)), rest
	case c == 'c' && d == inQuotes && len(text) > 1:
		return appendControl(out, text[1:])
	case c == 'x' || c == 'u' || c == 'U':
		value, rest := digits(text[1:], 16, 2<<strings.IndexByte("xuU", c))
		if len(rest) == len(text)-1 {
			break
		}
		if c == 'x' {
			return append(out, byte(value)), rest
		}
		return utf8.AppendRune(out, rune(value)), rest
	}
	return append(out, '\\'), text
}

func appendControl(out []byte, text string) (_ []byte, rest string) {
	if text[0] == '?' {
		return append(out, 0x7f), text[1:]
	}
	if strings.HasPrefix(text, `\\`) {
		text = text[1:]
	}
	return append(out, text[0]&0x1f), text[1:]
}

// digits reads a number of at most count digits.
func digits(text string, base uint32, count int) (value uint32, rest string) {
	i := 0
	for ; i < min(count, len(text)) && digitValue(text[i]) < base; i++ {
		value = value*base + digitValue(text[i])
	}
	return value, text[i:]
}

// digitValue returns the value of a hexadecimal digit, or 16.
func digitValue(c byte) uint32 {
	switch lower := c | 0x20; {
	case '0' <= c && c <= '9':
		return uint32(c - '0')
	case 'a' <= lower && lower <= 'f':
		return uint32(lower-'a') + 10
	}
	return 16
}
