package ruleset

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var testRoots = Roots{Project: "/work/app", Home: "/home/me"}

// layerOf reads rules written as "hide .env; deny_write go.sum".
func layerOf(text string) Layer {
	var layer Layer
	for rule := range strings.SplitSeq(text, "; ") {
		key, pattern, _ := strings.Cut(rule, " ")
		for effect := rules.Hide; effect <= rules.AskWrite; effect++ {
			if effect.String() == key {
				layer.Paths = append(layer.Paths, rules.PathRule{Effect: effect, Pattern: pattern})
			}
		}
	}
	return layer
}

// setOf compiles layers that are separated by " | ".
func setOf(t testing.TB, roots Roots, text string) *Set {
	t.Helper()
	var layers []Layer
	for layer := range strings.SplitSeq(text, " | ") {
		layers = append(layers, layerOf(layer))
	}
	set, err := Compile(roots, layers...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// queryOf takes a path relative to the project; a trailing slash marks a directory.
func queryOf(name string) Query {
	q := Query{Path: path.Clean(name), Dir: strings.HasSuffix(name, "/")}
	if !path.IsAbs(name) {
		q.Path = path.Join(testRoots.Project, name)
	}
	return q
}

func (r Ruling) word() string {
	switch {
	case r.Deny != nil:
		return "deny"
	case r.Allows():
		return "ok"
	}
	return strings.TrimSuffix(strings.Repeat("ask+", len(r.Asks)), "+")
}

func (d Decision) words() string {
	switch {
	case d.Hidden != nil:
		return "hidden"
	case d.WayIn:
		return "way"
	}
	return d.Read.word() + "/" + d.Write.word()
}

func TestPatterns(t *testing.T) {
	for _, c := range []struct{ pattern, covers, spares string }{
		{".env", ".env a/b/.env .env/x /tmp/.env", ".envrc a.env"},
		{".env*", ".env .env.local a/.envrc", "a.env"},
		{"*.key", "a.key .key x/a.key/child \xff.key", "a.keyx"},
		{"*secret*", "secret a/mysecrets", "secre t"},
		{"secrets/", "secrets/ a/secrets/ secrets/x", "secrets a/secrets"},
		{"docs/*.md", "docs/a.md", "docs/x/a.md x/docs/a.md docs/"},
		{"./build", "build build/x", "a/build"},
		{"../other/x", "/work/other/x", "other/x"},
		{"/etc/app", "/etc/app/x", "etc/app /etc/application"},
		{"~/.zshrc", "/home/me/.zshrc", ".zshrc"},
		{"**/.env", ".env a/b/.env", "/tmp/.env"},
		{"a/**/b", "a/b a/x/y/b a/b/c", "a/x b"},
		{"a/**/**/b", "a/b a/x/b", "a/x"},
		{"a/**", "a/ a/x a/x/y", "a ab"},
		{"a/**.pem", "a/x.pem a/b/c/x.pem", "x.pem"},
		{"*.{pem,key}", "a.pem x/a.key", "a.crt"},
		{"{a,b/{c,d}}/x", "a/x b/c/x b/d/x", "b/x"},
		{"f?", "fa fé", "f fab"},
		{"[a-c0-9]x", "ax 5x", "dx -x"},
		{"[^a]x", "bx", "ax"},
		{"[!a-c]x", "dx", "bx"},
		{"[]-]x", "]x -x", "ax"},
		{"[{,]x", "{x ,x", "ax"},
		{"v[[:digit:]]", "v1", "va"},
		{`\!a\*`, "!a*", "!ab"},
		{"a,b*", "a,bc", "a"},
		{"app", "app x/app", "x ./"},
		{"work", "/work/other work", "x /work/"},
	} {
		set := setOf(t, testRoots, "hide "+c.pattern)
		for want, names := range map[bool]string{true: c.covers, false: c.spares} {
			for name := range strings.FieldsSeq(names) {
				if got := set.Judge(queryOf(name)).Hidden != nil; got != want {
					t.Errorf("%s covers %s = %v", c.pattern, name, got)
				}
			}
		}
	}
}

func TestPrecedence(t *testing.T) {
	for _, c := range []struct{ rules, name, want string }{
		{"deny a", "a", "deny/deny"},
		{"deny_write a", "a/b", "ok/deny"},
		{"ask a; deny_write a", "a", "ask/deny"},
		{"ask_write a", "a", "ok/ask"},
		{"hide a; deny a", "a", "hidden"},

		{"deny r/*; ask r/out/*", "r/out/x", "ask/ask"},
		{"ask r/*; deny r/out/*", "r/out/x", "deny/deny"},
		{"ask r/*; deny r/*", "r/x", "deny/deny"},
		{"deny r/*; ask_write r/out/*", "r/out/x", "deny/ask"},
		{"deny *.db; ask r/out/x.db", "r/out/x.db", "deny/deny"},
		{"ask *.db; deny r/*", "r/x.db", "deny/deny"},
		{"deny r/* | ask r/out/*", "r/out/x", "deny/deny"},
		{"ask r/* | ask r/out/*", "r/out/x", "ask+ask/ask+ask"},

		{"hide .env*; hide !.env.example", ".env.example", "ok/ok"},
		{"hide !.env.example; hide .env*", ".env.example", "hidden"},
		{"hide .env* | hide !.env.example", ".env.example", "hidden"},
		{"hide .env*; deny !.env.example", ".env.example", "hidden"},
		{"hide .env; hide !testdata/", "testdata/x/.env", "ok/ok"},
		{"hide .ssh/; hide !testdata/", ".ssh/testdata/x", "hidden"},
		{"hide s/; hide !s/pub/a", "s/", "way"},
		{"hide s/; hide !s/pub/a", "s/pub/a", "ok/ok"},
		{"hide s/; hide !s/pub/a", "s/pub/b", "hidden"},
		{"hide s/; hide !s/pub/a", "s/pub", "hidden"},
		{"hide s/; hide !**/a", "s/", "hidden"},

		{"hide ./r; show r/pub", "r/", "way"},
		{"hide ./r; show r/pub", "r/pub/x", "ok/ok"},
		{"hide ./r; show r/pub", "r/other/", "hidden"},
		{"hide ./r; show ./r", "r/", "hidden"},
		{"hide ./r | show r/pub", "r/pub", "hidden"},
		{"hide ./r; show r/pub | hide ./r", "r/", "hidden"},
		{"hide ./r; show r/pub; hide r/pub/s", "r/pub/s", "hidden"},
		{"hide ./r; show r/pub; show !r/pub/s", "r/pub/s", "hidden"},
		{"hide *.key; show r/pub", "r/pub/a.key", "hidden"},
		{"hide r/*; show r/pub/*", "r/pub/", "way"},
		{"hide /; show /work/app", "/work/", "way"},
		{"hide /; show /work/app", "/etc/", "hidden"},
	} {
		if got := setOf(t, testRoots, c.rules).Judge(queryOf(c.name)).words(); got != c.want {
			t.Errorf("%s: %s is %s, want %s", c.rules, c.name, got, c.want)
		}
	}
}

func TestStarCrossesSlashOnlyWhereItRestricts(t *testing.T) {
	set := setOf(t, Roots{StarCrossesSlash: true}, "hide /a/*.pem; hide /p/*/sec; hide /h; show /h/x/*.md; hide !/a/*ok.pem")
	for name, want := range map[string]string{
		"/a/x.pem": "hidden", "/a/b/c/x.pem": "hidden", "/a/": "ok/ok", "/p/q/r/sec": "hidden", "/p/sec": "ok/ok",
		"/h/x/a.md": "ok/ok", "/h/x/y/a.md": "hidden", "/a/ok.pem": "ok/ok", "/a/b/ok.pem": "hidden",
	} {
		if got := set.Judge(queryOf(name)).words(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestRuleFields(t *testing.T) {
	isRm := func(argv []string) bool { return argv[0] == "rm" }
	set, err := Compile(Roots{}, Layer{Profile: true, Paths: []rules.PathRule{
		{Effect: rules.Hide, Pattern: "*.key", Base: "/m"},
		{Effect: rules.Deny, Pattern: "/d", Command: isRm},
		{Effect: rules.Show, Pattern: "/s", Mode: mounts.Write},
		{Effect: rules.Show, Pattern: "/s/ro", Mode: mounts.Read},
	}})
	if err != nil {
		t.Fatal(err)
	}
	if set.Judge(queryOf("/m/x/a.key")).Hidden == nil || set.Judge(queryOf("/n/a.key")).Hidden != nil {
		t.Error("a name pattern with a Base must apply beneath it, and only there")
	}
	for command, want := range map[string]string{"rm x": "deny/deny", "cat x": "ok/ok", "": "ok/ok"} {
		if got := set.Judge(Query{Path: "/d/x", Argv: strings.Fields(command)}).words(); got != want {
			t.Errorf("%q gets %s, want %s", command, got, want)
		}
	}
	if rule := set.LimitsReading(); rule != nil {
		t.Errorf("%s binds one command, so it must not limit reading", rule)
	}
	for name, want := range map[string]mounts.Mode{"/s/a": mounts.Write, "/s/ro/a": mounts.Read, "/t": 0} {
		if d := set.Judge(queryOf(name)); d.Mode != want || d.Lifts != (want != 0) {
			t.Errorf("%s has mode %q, lifts %v", name, d.Mode, d.Lifts)
		}
	}
}

type waiveName string

func (w waiveName) Waives(q Query) bool { return path.Base(q.Path) == string(w) }
func (waiveName) Changed(string)        {}

func TestWaiverLiftsOnlyItsOwnLayer(t *testing.T) {
	preset := layerOf("hide .env*; ask_write *.test")
	preset.Waiver = waiveName(".env.test")
	set, err := Compile(testRoots, preset, layerOf("hide b/.env.test"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"a/.env.test": "ok/ok", "a/.env": "hidden", "b/.env.test": "hidden"} {
		if d := set.Judge(queryOf(name)); d.words() != want || d.Waived != (want == "ok/ok") {
			t.Errorf("%s is %s, waived %v", name, d.words(), d.Waived)
		}
	}
}

func TestSubtrees(t *testing.T) {
	set := setOf(t, testRoots,
		"ask_write **/.claude/settings.json; ask_write !node_modules/; hide box/sec; hide *.key; hide !testdata/; deny_write gen/**/*.go")
	for dir, want := range map[string]string{
		".claude": "ask", "a/.claude": "ask", "node_modules/x/.claude": "ok", "box": "deny", "gen": "deny", "gen/a": "ok", "src": "ok",
	} {
		if got := set.Beneath(queryOf(dir)).word(); got != want {
			t.Errorf("beneath %s: %s, want %s", dir, got, want)
		}
	}
	for other, want := range map[string]bool{"lib": true, "a/b": true, "testdata/x": false, "gen/a": false, "box": false} {
		if got := set.SameBeneath(queryOf("src").Path, queryOf(other).Path, nil); got != want {
			t.Errorf("SameBeneath(src, %s) = %v", other, got)
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"": "empty", "!": "empty", "a[": "never closed", "{a,b": "never closed", `a\`: "backslash", "[z-a]": "backwards",
		"*a*a*a*a*b": "slow to match", "*/..": "follows a wildcard", "~/x": "HOME is not set", "[[:nope:]]": "unknown",
		strings.Repeat("{a,b}", 200): "more than 256", strings.Repeat("a", 5000): "longer than", "[ -\uffff]": "more than 1024",
	} {
		_, err := Compile(Roots{}, Layer{Paths: []rules.PathRule{{Pattern: pattern, Source: "f.yaml:3"}}})
		if err == nil || !strings.HasPrefix(err.Error(), "f.yaml:3: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %.200v, want an error with its source and %q", pattern, err, want)
		}
	}
}

func TestLiteral(t *testing.T) {
	for pattern, want := range map[string]string{
		"go.sum": "/work/app/go.sum", "a/b/": "/work/app/a/b", "~/.zshrc": "/home/me/.zshrc", `/a\*`: "/a*",
		"*.go": "", "{a,b}": "", "!a": "", "a/**/b": "",
	} {
		if got, ok := Literal(pattern, testRoots); got != want || ok != (want != "") {
			t.Errorf("Literal(%q) = %q, %v", pattern, got, ok)
		}
	}
}

// The index must never lose a match: with many rules at once, a path is hidden exactly
// when path.Match finds one of them on one of its components.
func TestIndexAgreesWithPathMatch(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "-", "*", "?", "[ab]", "[^a]"}), 1, 4)
	name := rapid.StringMatching(`[ab-]{1,5}`)
	rapid.Check(t, func(t *rapid.T) {
		var layer Layer
		for _, p := range rapid.SliceOfN(pieces, 1, 6).Draw(t, "patterns") {
			layer.Paths = append(layer.Paths, rules.PathRule{Pattern: strings.Join(p, "")})
		}
		set, err := Compile(Roots{}, layer)
		if err != nil {
			t.Fatal(err)
		}
		names := rapid.SliceOfN(name, 1, 3).Draw(t, "names")
		want := false
		for _, rule := range layer.Paths {
			for _, name := range names {
				matches, _ := path.Match(rule.Pattern, name)
				want = want || matches
			}
		}
		if got := set.Judge(Query{Path: "/" + strings.Join(names, "/")}).Hidden != nil; got != want {
			t.Fatalf("hidden = %v, want %v", got, want)
		}
	})
}

func manyRules(n int) string {
	shapes := []string{"hide *.ext%d", "deny secret%d*", "deny_write src/pkg%d/gen/", "ask_write name%d", "hide **/conf%d/*.key"}
	rules := make([]string, n)
	for i := range rules {
		rules[i] = fmt.Sprintf(shapes[i%len(shapes)], i)
	}
	return strings.Join(rules, "; ")
}

func TestJudgeDoesNotAllocate(t *testing.T) {
	set := setOf(t, testRoots, manyRules(1000))
	for _, name := range []string{"src/server/main.go", "a/b.ext5", "src/pkg2/gen/x.go", "a/name3"} {
		q := queryOf(name)
		if n := testing.AllocsPerRun(10, func() { set.Judge(q) }); n != 0 {
			t.Errorf("judging %s allocates %v times", name, n)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	for _, n := range []int{10, 1000} {
		set, q := setOf(b, testRoots, manyRules(n)), queryOf("src/server/handlers/main.go")
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				set.Judge(q)
			}
		})
	}
}

// A pattern covers the subtree of what it matches, a name's escaped form matches it, and a pattern
// for one name means what it does to path.Match, where the two dialects agree.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"a/**/b", "*.{a,b}", "[!a-c]", `\[x`, "~/a/../b", "[[:alpha:]-]", "?*[a-c]", "a*é?"} {
		f.Add(seed, "a/b")
		f.Add(seed, "aébb")
	}
	f.Fuzz(func(t *testing.T, pattern, name string) {
		name = path.Clean("/" + name)
		hides := func(pattern, name string) (hidden, valid bool) {
			set, err := Compile(testRoots, Layer{Paths: []rules.PathRule{{Pattern: pattern}}})
			return err == nil && set.Judge(Query{Path: name}).Hidden != nil, err == nil
		}
		if hidden, valid := hides(Escape(name), name); valid && name != "/" && !hidden {
			t.Errorf("the escaped form of %q does not match it", name)
		}
		hidden, valid := hides(pattern, name)
		if beneath, _ := hides(pattern, path.Join(name, "x")); hidden && !beneath {
			t.Errorf("%q covers %q, but not what lies beneath", pattern, name)
		}
		if !valid || strings.ContainsAny(pattern, "/{!~:") || strings.Trim(pattern, ".") == "" || !utf8.ValidString(pattern+"/"+name) {
			return
		}
		want := false
		for part := range strings.SplitSeq(name[1:], "/") {
			matches, err := path.Match(pattern, part)
			// path.Match lets a star end in the middle of a character.
			if err != nil || part == "" || strings.Contains(pattern, "*") && strings.ContainsAny(pattern, "?[") && len(part) != utf8.RuneCountInString(part) {
				return
			}
			want = want || matches
		}
		if hidden != want {
			t.Errorf("%q on %q: hidden is %v", pattern, name, hidden)
		}
	})
}
