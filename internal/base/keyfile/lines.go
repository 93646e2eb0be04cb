package keyfile

import (
	"slices"
	"strings"
)

// A place is a key in a section. The key of a heading, a comment or an empty line is "".
type place struct{ section, key string }

type line struct {
	place
	text string
}

func splitLines(text string) (lines []line) {
	section := ""
	for text := range strings.Lines(text) {
		text = strings.TrimRight(text, "\r\n")
		key, _, _ := strings.Cut(text, "=")
		switch key = strings.TrimSpace(key); {
		case strings.HasPrefix(key, "["):
			section, key = strings.TrimSpace(text), ""
		case strings.HasPrefix(key, "#") || strings.HasPrefix(key, ";"):
			key = ""
		}
		lines = append(lines, line{place{section, strings.ToLower(key)}, text})
	}
	return lines
}

// valuesOf joins the values of each key, since one can stand several times.
func valuesOf(lines []line) map[place]string {
	values := map[place]string{}
	for _, l := range lines {
		_, value, _ := strings.Cut(l.text, "=")
		values[l.place] += strings.TrimSpace(value) + "\n"
	}
	return values
}

func mergeLines(baseText, oursText, theirsText string) (merged string, clashes []string) {
	base, ours, theirs := splitLines(baseText), splitLines(oursText), splitLines(theirsText)
	b, o, t := valuesOf(base), valuesOf(ours), valuesOf(theirs)
	done := map[place]bool{}
	for _, l := range slices.Concat(theirs, base) {
		at := l.place
		switch {
		case at.key == "" || done[at] || t[at] == b[at] || t[at] == o[at]:
		case o[at] == b[at]:
			ours = replaceKey(ours, at, theirs)
		default:
			clashes = append(clashes, strings.TrimSpace(at.section+" "+at.key))
		}
		done[at] = true
	}
	var text strings.Builder
	for _, l := range ours {
		text.WriteString(l.text + "\n")
	}
	return text.String(), clashes
}

// replaceKey gives a key the lines that it has in from: where it stood, or else at the end of its section.
func replaceKey(lines []line, at place, from []line) []line {
	isKey := func(l line) bool { return l.place == at }
	fresh := slices.DeleteFunc(slices.Clone(from), func(l line) bool { return !isKey(l) })
	if i := slices.IndexFunc(lines, isKey); i >= 0 {
		return slices.Insert(slices.DeleteFunc(lines, isKey), i, fresh...)
	}
	for i, l := range slices.Backward(lines) {
		if l.section == at.section {
			return slices.Insert(lines, i+1, fresh...)
		}
	}
	if at.section == "" {
		return append(fresh, lines...)
	}
	return append(append(lines, line{place{section: at.section}, at.section}), fresh...)
}
