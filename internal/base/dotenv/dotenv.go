// Package dotenv reads files of NAME=value lines, and says where each value lies, so that it can be
// replaced with the layout kept.
package dotenv

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Kind is what a part of a file is.
type Kind int

// The kinds of part.
const (
	// Layout is names, signs, quotes, spaces and line ends.
	Layout Kind = iota
	// Value is what a name is set to, within its quotes.
	Value
	// Comment is what follows a "#".
	Comment
	// Unreadable is a line that is none of those.
	Unreadable
)

// A Part is a stretch of a file. The parts' texts, joined, are the file.
type Part struct {
	Kind Kind
	Text string
	// Name and Quote, which may be 0, are those of a value.
	Name  string
	Quote byte
}

// Decode returns a file's text: it is UTF-8, or UTF-16 with a byte order mark.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // neither decoder fails
	return string(decoded)
}

// An Encoding is how a file holds its text.
type Encoding struct {
	mark  string
	order binary.AppendByteOrder // nil for UTF-8
}

// EncodingOf returns the one that [Decode] reads a file in.
func EncodingOf(data []byte) Encoding {
	for _, e := range []Encoding{{"\xef\xbb\xbf", nil}, {"\xff\xfe", binary.LittleEndian}, {"\xfe\xff", binary.BigEndian}} {
		if bytes.HasPrefix(data, []byte(e.mark)) {
			return e
		}
	}
	return Encoding{}
}

// Encode is the reverse of [Decode].
func (e Encoding) Encode(text string) []byte {
	data := []byte(e.mark)
	if e.order == nil {
		return append(data, text...)
	}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = e.order.AppendUint16(data, unit)
	}
	return data
}

// Units returns the length of the ASCII text that takes as much room as this one.
func (e Encoding) Units(text string) int {
	if e.order == nil {
		return len(text)
	}
	return len(utf16.Encode([]rune(text)))
}

const (
	blanks     = " \t\u00a0"
	lineEnds   = "\r\n"
	nameLetter = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
)

// A scanner turns the start of rest into parts.
type scanner struct {
	rest  string
	parts []Part
}

// Parse reads any text.
func Parse(text string) []Part {
	s := &scanner{rest: text}
	for {
		s.take(Part{Kind: Layout}, len(s.rest)-len(strings.TrimLeft(s.rest, blanks+lineEnds)))
		if s.rest == "" {
			return s.parts
		}
		if !s.comment() && !s.assignment() {
			s.take(Part{Kind: Unreadable}, len(firstLine(s.rest)))
		}
	}
}

func (s *scanner) take(part Part, size int) {
	part.Text, s.rest = s.rest[:size], s.rest[size:]
	if size > 0 || part.Kind == Value {
		s.parts = append(s.parts, part)
	}
}

func firstLine(text string) string {
	if end := strings.IndexAny(text, lineEnds); end >= 0 {
		return text[:end]
	}
	return text
}

func (s *scanner) comment() bool {
	if s.rest[0] != '#' {
		return false
	}
	s.take(Part{Kind: Layout}, 1)
	s.take(Part{Kind: Comment}, len(firstLine(s.rest)))
	return true
}

func (s *scanner) assignment() bool {
	line := firstLine(s.rest)
	name, value, ok := splitLine(line)
	if !ok {
		return false
	}
	start := len(line) - len(value)
	if value == "" || !strings.ContainsAny(value[:1], "\"'`") {
		s.take(Part{Kind: Layout}, start)
		s.take(Part{Kind: Value, Name: name}, len(beforeComment(line, start)))
		return true
	}
	size, ok := quoted(s.rest[start:])
	if !ok {
		return false
	}
	s.take(Part{Kind: Layout}, start+1)
	s.take(Part{Kind: Value, Name: name, Quote: value[0]}, size)
	s.take(Part{Kind: Layout}, 1)
	return true
}

// splitLine takes "NAME=value" and "NAME: value", after an optional "export".
func splitLine(line string) (name, value string, ok bool) {
	if rest, exports := strings.CutPrefix(line, "export"); exports {
		if trimmed := strings.TrimLeft(rest, blanks); trimmed != rest && !strings.HasPrefix(trimmed, "=") {
			line = trimmed
		}
	}
	rest := strings.TrimLeft(line, nameLetter)
	name = line[:len(line)-len(rest)]
	value, ok = strings.CutPrefix(strings.TrimLeft(rest, blanks), "=")
	if !ok {
		value, ok = strings.CutPrefix(rest, ": ")
	}
	const longestBareName = 20
	endsBase64 := strings.Trim(value, "=") == "" && len(name) > longestBareName && strings.ToUpper(name) != name && !strings.Contains(name, "_")
	return name, strings.TrimLeft(value, blanks), ok && name != "" && !endsBase64
}

// beforeComment returns the bare value at start. Only a "#" after a blank ends it, as in a shell.
func beforeComment(line string, start int) string {
	end := len(line)
	for at := start; at < len(line); at++ {
		if line[at] == '#' && (line[at-1] == ' ' || line[at-1] == '\t') {
			end = at
			break
		}
	}
	return strings.TrimRight(line[start:end], blanks)
}

// quoted returns the size of what lies between the quote that text starts with and its partner, after
// which the line may have only a comment.
func quoted(text string) (size int, ok bool) {
	quote := text[0]
	for at := 1; at < len(text); at++ {
		switch {
		case text[at] == '\\' && quote == '"':
			at++
		case text[at] == quote:
			after := strings.TrimLeft(firstLine(text[at+1:]), blanks)
			if after == "" || after[0] == '#' {
				return at - 1, true
			}
			if text[at-1] != '\\' {
				return 0, false
			}
		}
	}
	return 0, false
}

// Meaning returns a value as a program gets it. Variables in it are left as they are.
func (p Part) Meaning() string {
	text := strings.ReplaceAll(p.Text, "\r\n", "\n")
	if p.Quote != '"' {
		return text
	}
	return strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(text)
}

// Lookup returns the last value of a name.
func Lookup(parts []Part, name string) (value Part, ok bool) {
	for _, p := range parts {
		if p.Kind == Value && p.Name == name {
			value, ok = p, true
		}
	}
	return value, ok
}
