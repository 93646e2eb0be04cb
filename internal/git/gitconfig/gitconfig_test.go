package gitconfig

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

var samples = []string{
	"[core]\n\tbare = false\n[remote \"Or\\\"ig.in\"]\n\tURL = a b # comment\n",
	"\ufeff; comment\r\n[Core] pager = \"a ;\" b\\\r\n c\\t\\\\\n",
	"[a.B]x=1\n[c][d]flag\n y =\n z = \"\" x",
	"[user]\nname = a # not continued \\\n[core]\npager = x\n",
	"[user]\nname = a\\\n[core]\npager = x\n",
	"[user]\nname = a\\\\\n[core]\npager = x\n",
	"[user]\nname = a\\",
}

func TestParseAgreesWithGit(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	for _, text := range samples {
		git := exec.Command("git", "config", "--file", "-", "--list", "-z")
		git.Dir, git.Stdin = t.TempDir(), strings.NewReader(text)
		want, err := git.Output()
		if err != nil {
			t.Fatalf("%q: git: %v", text, err)
		}
		settings, err := Parse([]byte(text))
		got := ""
		for _, s := range settings {
			got += strings.TrimSuffix(s.Section+"."+s.Subsection, ".") + "." + s.Name + strings.TrimSuffix("\n"+s.Value, "\ntrue") + "\x00"
		}
		if err != nil || got != string(want) {
			t.Errorf("%q:\n got %q, %v\nwant %q", text, got, err, want)
		}
	}
}

func TestOddFormsAreRefused(t *testing.T) {
	for _, text := range []string{
		"x = 1", "[a", "[]", "[a \"b]", "[a \"\"]", "[a.]", "[a.b \"c\"]", "[a]\n1x = 1", "[a]\nx y", "[a]\nx = \"open", "[a]\nx = \\q",
		"[a]\nx = 1\r[core]\rpager = x", "[a]\nx = \x00",
	} {
		if settings, err := Parse([]byte(text)); err == nil {
			t.Errorf("%q: got %+v", text, settings)
		}
	}
}

func TestRisky(t *testing.T) {
	const old = "[core]\npager = first\npager = second\n"
	for after, risky := range map[string]bool{
		old:                                     false,
		old + "bare = true":                     false,
		old + "[branch \"b\"]\nremote = origin": false,
		old + "[remote \"o\"]\nurl = git@h:a/b": false,
		old + "[remote \"o\"]\nurl = https://[::1]/a": false,
		old + "[submodule \"s\"]\nupdate = merge":     false,

		"":                                      true,
		"[core]\npager = first":                 true,
		"[core]\npager = second\npager = first": true,
		old + "hooksPath = x":                   true,
		old + "somethingNew = x":                true,
		old + "[includeIf \"gitdir:/\"]\npath = x":    true,
		old + "[remote \"o\"]\nurl = ext::sh":         true,
		old + "[remote \"o\"]\nurl = helper://x":      true,
		old + "[remote \"o\"]\nurl = ssh://-oProxy=x": true,
		old + "[remote \"o\"]\nuploadpack = x":        true,
		old + "[branch \"b\"]\nremote = ext::sh":      true,
		old + "[submodule \"s\"]\nupdate = !sh":       true,
		old + "[diff \"x\"]\ncommand = x":             true,
	} {
		before, _ := Parse([]byte(old))
		settings, err := Parse([]byte(after))
		if keys := Risky(before, settings); err != nil || (len(keys) > 0) != risky {
			t.Errorf("%q: got %v, %v", after, keys, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range samples {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		settings, _ := Parse(data)
		if keys := Risky(settings, settings); len(keys) > 0 {
			t.Errorf("no change is risky in %v", keys)
		}
	})
}
