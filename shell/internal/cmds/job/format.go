package job

import (
	"fmt"
	"strconv"
	"strings"
)

// maxWidth bounds the padding that a format can ask for.
const maxWidth = 1 << 20

// A Field is the part of a printf directive between the percent sign and the letter.
type Field struct {
	Flags string
	Width int
	// Precision is -1 if there is none, and 0 for a bare dot.
	Precision int
	BareDot   bool
}

// CutField reads a Field from the start of text.
func CutField(text string) (f Field, rest string) {
	rest = strings.TrimLeft(text, "-+ #0'")
	f.Flags, f.Precision = text[:len(text)-len(rest)], -1
	f.Width, rest = cutNumber(rest)
	if afterDot, ok := strings.CutPrefix(rest, "."); ok {
		f.Precision, rest = cutNumber(afterDot)
		f.BareDot = rest == afterDot
	}
	return f, rest
}

func cutNumber(text string) (n int, rest string) {
	for ; text != "" && '0' <= text[0] && text[0] <= '9'; text = text[1:] {
		n = min(n*10+int(text[0]-'0'), maxWidth)
	}
	return n, text
}

// Text lays out a string as %s does, counting bytes.
func (f Field) Text(s string) string {
	if f.Precision >= 0 && len(s) > f.Precision {
		s = s[:f.Precision]
	}
	padding := strings.Repeat(" ", max(0, f.Width-len(s)))
	if strings.Contains(f.Flags, "-") {
		return s + padding
	}
	return padding + s
}

// Number lays out n with a verb of d, o or x.
func (f Field) Number(n int64, verb rune) string {
	format := "%" + strings.ReplaceAll(f.Flags, "'", "")
	if f.Width > 0 {
		format += strconv.Itoa(f.Width)
	}
	if f.Precision >= 0 {
		format += "." + strconv.Itoa(f.Precision)
	}
	return fmt.Sprintf(format+string(verb), n)
}
