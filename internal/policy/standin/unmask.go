package standin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/mirage-mount/mirage-mount/internal/base/dotenv"
)

// A masked is one value of a file. Its name is "" if it lies in a comment or in a line that cannot be read.
type masked struct {
	name, standIn, real string
	restored            bool
}

// Unmask gives a changed copy of a masked file the real values of the original. A stand-in counts only under the
// name that it had, or it could be moved to one whose value is published. It fails if a value would give way to
// what is left of its stand-in.
func (m *Maker) Unmask(changed, original []byte, how Masking) ([]byte, error) {
	type place struct{ name, standIn string }
	var all []*masked
	byPlace, was := map[place]*masked{}, dotenv.EncodingOf(original)
	how.rewrite(dotenv.Decode(original), func(name, value string) string {
		if at := (place{name, m.For(value)[:was.Units(value)]}); byPlace[at] == nil {
			byPlace[at] = &masked{name: name, standIn: at.standIn, real: value}
			all = append(all, byPlace[at])
		}
		return value
	})
	restore := func(name, text string) string {
		if v := byPlace[place{name, text}]; v != nil {
			v.restored = true
			return v.real
		}
		return text
	}
	var lines, out strings.Builder
	for rest := dotenv.Decode(changed); rest != ""; { // A line that was masked whole may now look like any other.
		end := strings.IndexAny(rest+"\n", "\r\n")
		line := strings.TrimLeft(rest[:end], " \t")
		lines.WriteString(rest[:end-len(line)] + restore("", line) + rest[end:min(end+1, len(rest))])
		rest = rest[min(end+1, len(rest)):]
	}
	for _, p := range dotenv.Parse(lines.String()) {
		if p.Kind == dotenv.Value {
			p.Text = restore(p.Name, p.Text)
		}
		for _, v := range all {
			if p.Kind == dotenv.Comment && v.isIn(p.Text) {
				p.Text, v.restored = strings.ReplaceAll(p.Text, v.standIn, v.real), true
			}
		}
		out.WriteString(p.Text)
	}
	for _, v := range all {
		if !v.restored && v.hasTraceIn(out.String()) {
			return nil, fmt.Errorf("the stand-in for %s was edited or moved, and would take the place of the real value", cmp.Or(v.name, "one of its lines"))
		}
	}
	return dotenv.EncodingOf(changed).Encode(out.String()), nil
}

// isIn reports whether a comment has the stand-in as its own.
func (v *masked) isIn(comment string) bool {
	isItsOwn := v.name == "" || strings.Contains(comment, v.name) && !strings.ContainsAny(v.real, "\r\n")
	if len(v.standIn) < MinLength && !strings.ContainsFunc(v.standIn, isJoint) {
		return isItsOwn && slices.Contains(strings.FieldsFunc(comment, isJoint), v.standIn)
	}
	return isItsOwn && strings.Contains(comment, v.standIn)
}

// hasTraceIn looks for the stand-in, or a word of it that is too long to turn up by chance.
func (v *masked) hasTraceIn(text string) bool {
	const minWhole, minWord = 4, 6
	words := strings.FieldsFunc(v.standIn, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return len(v.standIn) >= minWhole && strings.Contains(text, v.standIn) || slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= minWord && !strings.Contains(v.real, word) && strings.Contains(text, word)
	})
}
