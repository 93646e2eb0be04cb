package regex

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// groupsOf returns the match and its groups joined by "|", "-" for no match, or the error.
func groupsOf(pattern string, opts Options, text string, from int) string {
	re, err := Compile(pattern, opts)
	if err != nil {
		return err.Error()
	}
	spans, err := re.SubmatchString(text, from)
	if err != nil {
		return err.Error()
	}
	if spans == nil {
		return "-"
	}
	var groups []string
	for pair := range slices.Chunk(spans, 2) {
		groups = append(groups, text[max(pair[0], 0):max(pair[1], 0)])
	}
	return strings.Join(groups, "|")
}

func TestDialects(t *testing.T) {
	basic, extended, perl := Options{}, Options{Syntax: Extended}, Options{Syntax: Perl}
	for _, row := range []struct {
		opts                Options
		pattern, text, want string
	}{
		{basic, `a\|ab\|abc`, "xabcd", "abc"},
		{basic, `*a+?{`, "*a+?{", "*a+?{"},
		{basic, `^*a^b$c$`, "*a^b$c", "*a^b$c"},
		{basic, `\(a*\)b\1`, "aaabaa", "aabaa|aa"},
		{basic, `\(a\|ab\)\1*`, "ababab", "ababab|ab"},
		{basic, `a\{2,3\}`, "aaaa", "aaa"},
		{basic, `\<é\w*\>`, "xéa été", "été"},
		{basic, `[]a-]*`, "]-a", "]-a"},
		{basic, `[\n]*`, `n\`, `n\`},
		{basic, `.*`, "a\xffb", "a"},
		{basic, "\xff.", "a\xffb", "\xffb"},
		{basic, "\xc3", "é", "-"},
		{basic, `\(a`, "", string(errOpenParen)},
		{basic, `a\)`, "", string(errCloseParen)},
		{basic, `a\{1`, "", string(errOpenBrace)},
		{basic, `a\{2,1\}`, "", string(errInterval)},
		{basic, `\(a\1\)`, "", string(errBackref)},
		{basic, `[a-c-e]`, "", string(errRange)},
		{basic, `[b-a]`, "", string(errRange)},
		{basic, `[[:word:]]`, "", string(errClassName)},
		{basic, `[:space:]`, "", string(errBareClass)},
		{basic, `[a`, "", string(errOpenBracket)},
		{basic, `a\`, "", string(errBackslash)},
		{extended, `(a|ab)(c|bcd)`, "abcd", "abcd|a|bcd"},
		{extended, `(a*)*b`, "aab", "aab|aa"},
		{extended, `*a`, "", string(errNoOperand)},
		{extended, `((a{999}){999}){999}`, "", string(errTooBig)},
		{Options{Syntax: Egrep}, `*a{x)`, "a{x)", "a{x)"},
		{Options{Syntax: Awk}, `[\t\]]+\101\/`, "\t]A/", "\t]A/"},
		{Options{Syntax: Emacs, Whole: true}, `.+\.\(c\|h\)`, "a.h", "a.h|h"},
		{Options{Syntax: Fixed, IgnoreCase: true}, "A.é", "xa.É", "a.É"},
		{Options{IgnoreCase: true}, "zebra", "ZEBRO Zebra zebra", "Zebra"},
		{Options{Word: true}, "ab*", "abbc ab", "ab"},
		{Options{AtStart: true}, "b", "ab", "-"},
		{Options{Multiline: true}, "^b.*$", "a\nbc\nd", "bc"},
		{Options{Bytes: true}, ".", "é", "\xc3"},
		{perl, `a|ab`, "ab", "a"},
		{perl, `<.+?>`, "<a><b>", "<a>"},
		{perl, `k=\K\d+(?=;)`, "k=1 k=23;", "23"},
		{perl, `(?<!a|bc)x.`, "ax1bcx2x3", "x3"},
		{perl, `(?<q>['"]).*?\k<q>`, `"a'b"`, `"a'b"|"`},
		{perl, `a++a`, "aaa", "-"},
		{perl, `(?i:a)b\Q.*\E`, "AB.* Ab.*", "Ab.*"},
		{perl, `\p{Greek}[^\W\d]\x{e9}`, "αbé", "αbé"},
		{perl, `(?<=a+)b`, "", "lookbehind assertion is not fixed length"},
		{perl, `(?R)`, "", "(?R is not supported"},
		{Options{Syntax: Rust}, `\w+`, "été", "été"},
	} {
		if got := groupsOf(row.pattern, row.opts, row.text, 0); got != row.want {
			t.Errorf("%q on %q: got %q, want %q", row.pattern, row.text, got, row.want)
		}
	}
}

func TestOffsetKeepsContext(t *testing.T) {
	for pattern, want := range map[string]string{`^b`: "-", `\<b.`: "b2", `\Bb.`: "b1"} {
		if got := groupsOf(pattern, Options{}, "ab1 b2", 1); got != want {
			t.Errorf("%q: got %q, want %q", pattern, got, want)
		}
	}
}

func TestFindLineAmongManyPatterns(t *testing.T) {
	var patterns []string
	for i := range 5000 {
		patterns = append(patterns, fmt.Sprintf("id%d$", i*7))
	}
	re, err := CompileAny(patterns, Options{})
	if err != nil {
		t.Fatal(err)
	}
	const text = "id8\nid70 \nan id700\nid7"
	if start, end, err := re.FindLine([]byte(text), '\n'); err != nil || start < 0 || text[start:end] != "an id700" {
		t.Errorf("got %d, %d, %v", start, end, err)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	re, err := Compile(`^(a*)*\1b$`, Options{Syntax: Perl, Ctx: ctx})
	if err != nil {
		t.Fatal(err)
	}
	// This builds the automaton's states, so that it is the backtracker that must stop.
	if matched, err := re.MatchString("aaaacb"); matched || err != nil {
		t.Fatalf("got %v, %v", matched, err)
	}
	cancel()
	if _, err := re.MatchString(strings.Repeat("a", 60) + "cb"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func randomPattern(r *rand.Rand, depth int) string {
	if depth == 0 {
		atoms := []string{"a", "b", "Z", "ab", "aZ", ".", "[ab]", "[^a]", " ", "→", "^", "$", `\b`}
		return atoms[r.IntN(len(atoms))]
	}
	left, right := randomPattern(r, r.IntN(depth)), randomPattern(r, depth-1)
	switch r.IntN(5) {
	case 0:
		return "(" + left + "|" + right + ")"
	case 1:
		return "(" + right + "[abZ])" + []string{"*", "+", "?", "{2}", "{1,2}"}[r.IntN(5)]
	}
	return left + right
}

func TestAgreesWithStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	letters := []rune("aabbZz →")
	for i := range 4000 {
		pattern := randomPattern(r, 4)
		opts := Options{Syntax: []Syntax{Extended, Perl}[i%2], IgnoreCase: i%3 == 0}
		peer := regexp.MustCompile(map[bool]string{true: "(?i)"}[opts.IgnoreCase] + pattern)
		if opts.longest() {
			peer.Longest()
		}
		re, err := Compile(pattern, opts)
		if err != nil {
			t.Fatalf("%q: %v", pattern, err)
		}
		for range 10 {
			var text []byte
			for range r.IntN(12) {
				text = append(text, string(letters[r.IntN(len(letters))])...)
			}
			want := peer.FindSubmatchIndex(text)
			if got, err := re.Submatch(text, 0); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q %+v on %q: got %v, %v, want %v", pattern, opts, text, got, err, want)
			}
			if got, err := re.backtracker().search(text, 0); err != nil || !slices.Equal(got, want) {
				t.Fatalf("%q %+v on %q: backtracking got %v, %v, want %v", pattern, opts, text, got, err, want)
			}
			if got, err := re.Match(text); err != nil || got != (want != nil) {
				t.Fatalf("%q %+v on %q: Match got %v, %v", pattern, opts, text, got, err)
			}
		}
	}
}

func FuzzCompile(f *testing.F) {
	for syntax := range Oniguruma + 1 {
		f.Add(uint8(syntax), `^(a|\(b\))*[[:alpha:]-]{1,2}\1(?<=x)\b$`, "ab\xffé")
	}
	f.Fuzz(func(t *testing.T, syntax uint8, pattern, text string) {
		re, err := Compile(pattern, Options{Syntax: Syntax(syntax) % (Oniguruma + 1)})
		if err != nil {
			return
		}
		matched, matchErr := re.MatchString(text)
		spans, err := re.SubmatchString(text, 0)
		if matchErr == nil && err == nil && matched != (spans != nil) {
			t.Errorf("Match says %v, Submatch %v", matched, spans)
		}
	})
}
