package fnmatch

import (
	"path"
	"strings"
	"testing"
	"unicode"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		pattern  string
		flags    Flags
		yes, not string
	}{
		{"*.go", 0, "a.go .go d/a.go", "a.goo a.GO"},
		{"*.go", Fold, "a.GO", "go"},
		{"*.go", Pathname, "a.go", "d/a.go"},
		{"*/?", Pathname, "d/a /a", "d/e/a d//"},
		{"*", Period, "a a.b", ".a"},
		{".*", Period, ".a", "a"},
		{"d*e", LeadingDir, "de de/f dxe/f/g", "def"},
		{"?", 0, "a é \xff", "ab"},
		{"\xfe", 0, "\xfe", "\xff \ufffd"},
		{"a*b*c", 0, "abc aXbXbXc", "ab acb"},
		{"[a-cx]", 0, "a c x", "d - A"},
		{"[A-C]", Fold, "b B", "d"},
		{"[!a]", 0, "b !", "a"},
		{"[^]a]", 0, "b", "] a"},
		{"[a-]", 0, "a -", "b"},
		{`[\]]`, 0, "]", `\`},
		{"[[:digit:][:upper:]_]", 0, "1 É _", "a :"},
		{"[[:punct:]][[:alpha:]]", 0, "+a", "1a ++"},
		{"[a", 0, "[a", "a"},
		{`\*`, 0, "*", "a"},
		{`a\`, 0, "", `a a\`},
		{strings.Repeat("*a", 40) + "b", 0, "", strings.Repeat("a", 200)},
	} {
		for want, names := range map[bool]string{true: c.yes, false: c.not} {
			for name := range strings.FieldsSeq(names) {
				if Match(c.pattern, name, c.flags) != want {
					t.Errorf("Match(%q, %q, %d) is not %v", c.pattern, name, c.flags, want)
				}
			}
		}
	}
}

// Without brackets and in ASCII, the dialect is that of path.Match.
func FuzzMatch(f *testing.F) {
	f.Add("*a?/b*", "xab/bc")
	f.Add("[[:alpha:]-", "a")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		got := Match(pattern, name, Pathname)
		if strings.ContainsFunc(pattern+name, func(r rune) bool { return r == '[' || r > unicode.MaxASCII }) {
			return
		}
		if want, _ := path.Match(pattern, name); got != want {
			t.Errorf("Match(%q, %q) = %v", pattern, name, got)
		}
	})
}
