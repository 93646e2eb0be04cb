package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var testOptions = Options{
	Name: "m.yaml", Dir: "/p", Home: "/home/u",
	Lookup: func(name string) (string, bool) { return "/from env", name == "SET" },
}

func parse(t *testing.T, text string) *File {
	t.Helper()
	f, err := Parse([]byte(text), testOptions)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

const wholeTree = `mode: READ
mounts:
  /src/: {vfs: disk, mode: rwx, config: {root: "${SET}/x${not}"}, ttl: 1.5, read: fresh}
  /home: {resource: disk, config: {root: ~/d}, command_limits: {cat: {max_bytes: 2K}}}
  /tmp: {vfs: ram, backend: workspace, config: {capacity: 64MB}}
env: {N: 007, R: {value: x, readonly: true, export: false}}
command_limits: {"@line": {timeout_seconds: 30, on_exceed: error}}
network: {allowed_domains: "*.example.com:443", denied_domains: [bad.example.com]}
runtimes: [workspace, {name: sandbox, captures: go}]
max_memory: 1G
profile: coder
profiles:
  coder:
    cwd: /src
    vars: {hide: "AWS_*"}
    paths: {hide: [/src/ops, {patterns: [a, b], reason: mine}], show: {/src/ops/docs: r}}
    commands:
      allow: []
      ask: [{commands: {rm: ["/src/build/*"]}, reason: check}]
      deny: [curl -X, {commands: [dd]}, {paths: /src/billing}]
    mounts:
      /home: read
      /src: {paths: {hide: "*.pem"}, commands: {deny: git push}}
    network: false
`

func TestEveryKeyIsRead(t *testing.T) {
	f := parse(t, wholeTree)
	at := func(line int) string { return fmt.Sprint("m.yaml:", line) }
	equal(t, "mode", f.Mode, mounts.Read)
	equal(t, "mounts", f.Mounts, []Mount{
		{Prefix: "/src", Kind: "disk", Backend: diskBackend{"/from env/x${not}"}, Mode: mounts.Exec, TTL: 1500 * time.Millisecond, Source: at(3)},
		{
			Prefix: "/home", Kind: "disk", Backend: diskBackend{"/home/u/d"}, Source: at(4),
			Limits: Limits{"cat": {Limit: policy.Limit{MaxBytes: 2048}, Source: at(4)}},
		},
		{Prefix: "/tmp", Kind: "ram", Backend: ramBackend{64 << 20}, Source: at(5)},
	})
	equal(t, "whole tree and checked", f.WholeTree() && f.Checked, true)
	equal(t, "env", f.Env, []Var{{"N", "007", false, true, at(6)}, {"R", "x", true, false, at(6)}})
	equal(t, "limits", f.Limits, Limits{WholeLine: {policy.Limit{Timeout: 30 * time.Second, Fail: true}, true, at(7)}})
	equal(t, "network", *f.Network, Network{[]Entry{{"*.example.com:443", at(8)}}, true, []Entry{{"bad.example.com", at(8)}}, nil, false, at(8)})
	equal(t, "runtimes", f.Runtimes, []Runtime{{Name: Entry{"workspace", at(9)}}, {Entry{"sandbox", at(9)}, []Entry{{"go", at(9)}}}})
	equal(t, "max_memory", f.MaxMemory, 1<<30)

	p, _ := f.Profile(Entry{})
	equal(t, "cwd", p.Dir, Entry{"/src", at(14)})
	equal(t, "vars", p.HiddenVars, []Entry{{"AWS_*", at(15)}})
	equal(t, "sections", p.Sections, []Section{{"/home", mounts.Read, at(22)}, {"/src", 0, at(23)}})
	equal(t, "profile's network", *p.Network, Network{HasAllowed: true, Off: true, Source: at(24)})
	equal(t, "paths", p.Paths, []rules.PathRule{
		{Effect: rules.Hide, Pattern: "*.pem", Source: at(23), Base: "/src"},
		{Effect: rules.Hide, Pattern: "/src/ops", Source: at(16)},
		{Effect: rules.Hide, Pattern: "a", Reason: "mine", Source: at(16)},
		{Effect: rules.Hide, Pattern: "b", Reason: "mine", Source: at(16)},
		{Effect: rules.Show, Pattern: "/src/ops/docs", Source: at(16), Mode: mounts.Read},
		{Effect: rules.Deny, Pattern: "/src/billing", Source: at(20), StopsLine: true},
	})
	equal(t, "commands", p.Commands, Commands{HasAllow: true, AllowSource: at(18), Rules: []CommandRule{
		{Effect: rules.Deny, Pattern: "git push", Source: at(23), Mount: "/src"},
		{Effect: rules.Ask, Pattern: "rm", Paths: []Entry{{"/src/build/*", at(19)}}, Reason: "check", Source: at(19)},
		{Effect: rules.Deny, Pattern: "curl -X", Source: at(20)},
		{Effect: rules.Deny, Pattern: "dd", Source: at(20)},
	}})
}

func TestOtherSpellingsReadLikeTheCleanOne(t *testing.T) {
	const clean = "paths:\n  hide: [clé]\n  deny: [\"2024\"]\n"
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
		return text
	}
	for name, text := range map[string]string{
		"BOM":            "\ufeff" + clean,
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-16LE":       utf16(unicode.LittleEndian),
		"UTF-16BE":       utf16(unicode.BigEndian),
		"single strings": "paths:\n  hide: clé  \n  deny: 2024 # a year",
		"JSON":           "{\"paths\": {\n\"hide\": [\"cl\\u00e9\"],\n\"deny\": [2024]}}",
		"merge":          "paths:\n  <<: {hide: clé, deny: other}\n  deny: !!str 2024\n  ask:\n---\n",
	} {
		got := map[string]string{}
		for _, rule := range parse(t, text).Paths {
			got[rule.Effect.String()] += rule.Pattern + " " + rule.Source
		}
		equal(t, name, got, map[string]string{"hide": "clé m.yaml:2", "deny": "2024 m.yaml:3"})
	}
	equal(t, "alias", parse(t, "paths:\n  hide: &x [a]\n  deny: *x\n").Paths[1].Pattern, "a")
	equal(t, "empty documents first", len(parse(t, "%YAML 1.2\n---\n---\npaths: {hide: a}\n...\n# end\n").Paths), 1)
	equal(t, "comments only", len(parse(t, "# nothing yet\n").Paths), 0)
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 8)+"x")
	}
	return text
}

var mistakes = []struct{ text, want string }{
	{"\npath: {}", `:2: unknown key "path": did you mean "paths"?`},
	{"hide: [a]", `:1: unknown key "hide": indent it under "paths:"`},
	{"paths:\n  deny-write: a", `:2: paths: unknown key "deny-write": did you mean "deny_write"?`},
	{"vars: {zzzzz: a}", `use one of hide`},
	{"paths:\n  hide: [a]\n  hide: [b]", `:3: not valid YAML: mapping key "hide" already defined`},
	{"paths:\n\thide: a", `:2: not valid YAML`},
	{"paths: [a]", `:1: paths: expected lines of the form "key: value"`},
	{"paths:\n  hide:\n    - *.key", `:3: YAML reads a leading "*" as an alias`},
	{"paths: {hide: [a, !b]}", `YAML reads a leading "!" as a tag`},
	{"paths: {hide: [{a,b}]}", `YAML reads a leading "{" as a map`},
	{"paths: {hide: [[a]]}", `expected text`},
	{"paths: {hide: [“.env”]}", `typographic quotes`},
	{"paths: {hide: [\"\"]}", `an entry is empty`},
	{"paths: {hide: [\"a \"]}", `ends with a space`},
	{"paths:\n  hide: a, b", `"a, b" is one pattern`},
	{"paths:\n  hide:\n    a\n    b", `"a b" runs over several lines`},
	{"paths:\n  hide: |\n    a\n    b", `several lines`},
	{"paths: {hide: {reason: x}}", `no "patterns"`},
	{"paths: {hide: a}\n---\npaths: {deny: b}", `:3: a second document`},
	{"paths: {hide: \"${UNSET}\"}", `the variable UNSET is not set`},
	{"paths: &a {hide: *a}", `inside its own anchor`},
	{"commands:\n  allow:\n", `:2: commands.allow: the list is missing`},
	{"commands: {deny: [{commands: rm, paths: /a}]}", `both "commands" and "paths"`},
	{"commands: {deny: [{commands: {rm: []}}]}", `"rm" has no paths`},
	{"commands: {deny: [{reason: x}]}", `names nothing`},
	{"mode: readonly", `unknown mode`},
	{"cache: fast", `unknown value "fast"`},
	{"mounts: {/a: {}}", `has no backend`},
	{"mounts: {/a: {vfs: gdrive}}", `no backend "gdrive"`},
	{"mounts: {/a: {vfs: disk}}", `needs a directory`},
	{"mounts: {/a: {vfs: ram, config: {capacity: 5 TB}}}", `expected a size`},
	{"mounts: {/a: {vfs: ram, config: {capacity: 99999999999G}}}", `expected a size`},
	{"mounts: {/a: {vfs: ram, backend: nfs}}", `run "mirage-mount mount MOUNTPOINT"`},
	{"mounts: {/a: {vfs: ram}, /a/: {vfs: ram}}", `at the same place`},
	{"mounts: {/a: {vfs: ram}, ./b: {vfs: ram}}", `use one kind`},
	{"mounts: {../a: {vfs: ram}}", `not inside the project`},
	{"mounts: {.: {vfs: ram}}", `the project itself`},
	{"direct: [/etc]", `not inside the project`},
	{"clis: {}", `clis: this version does not support the key`},
	{"env: {A: {from: vault}}", `env.A.from: this version does not support`},
	{"env: {1A: x}", `a variable's name`},
	{"command_limits: {cat: {timeout_seconds: 1}}", `move it under "@line"`},
	{"command_limits: {cat: {max_lines: -1}}", `a whole number above 0`},
	{"network: [a.example]", `under "allowed_domains:"`},
	{"profile: codr\nprofiles: {coder: {}}", `:1: there is no profile "codr": did you mean "coder"?`},
	{"profiles: {p: {mounts: {/a: {paths: {hide: /b}}}}}", `lies outside the mount /a`},
	{"\npaths: {hide: cl\xe9}", `:2: this is not UTF-8`},
	{"p\x00a\x00", `not UTF-8`},
	{strings.Repeat("#", maxFileBytes+1), `larger than 256 KiB`},
	{strings.Repeat("[", 100_000), `nested more than`},
	{strings.Repeat("- ", 100_000), `nested more than`},
	{strings.Repeat("a:\n", maxKeys+1), `more than 5000 keys`},
	{strings.Repeat("a", 600) + ":\n  " + strings.Repeat("b", 600) + ": c", `:2: the keys that lead here`},
	{"paths: {hide: a}\n---\n---\npaths: {deny: b}", `:4: a second document`},
	{"paths:\n  deny: a\n  hide:\u00a0b\n  ask: c", `no-break space`},
	{"paths: {hide: \u200b.env}", `cannot be seen`},
	{`paths: {hide: secrets\keys}`, `write "/" between names`},
	{"paths: {hide: $HOME/notes}", `write ${HOME}`},
	{"mode:\u00a0 read # why\nstage: true", `no-break space`},
	{"commands: {deny: git\u00a0push}", `no-break space`},
	{"commands: {deny: git push –force}", `typographic dash`},
	{aliasBomb(), `expand to more than`},
}

func TestMistakesGetAPlaceAndAFix(t *testing.T) {
	for _, m := range mistakes {
		_, err := Parse([]byte(m.text), testOptions)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), "m.yaml:") || !strings.Contains(err.Error(), m.want) {
			t.Errorf("%.60q:\n got %v\nwant %s", m.text, err, m.want)
		}
	}
}

func TestOddNamesAreNoMistakes(t *testing.T) {
	if _, err := Parse([]byte(`paths: {hide: [$id.tsx, '\$HOME', 'a\\b', 'a\*', "می\u200cروم"]}`), testOptions); err != nil {
		t.Error(err)
	}
}

func TestOnlyWhatNarrowsGoesWithoutTrust(t *testing.T) {
	for text, want := range map[string]string{
		"paths: {hide: [a, '!b'], deny: c, deny_write: d, ask: e, ask_write: f}":     "",
		"commands: {allow: ls, deny: rm, ask: mv}\nvars: {hide: A}\nnetwork: false":  "",
		"network: {denied_domains: a}\nprofile: p\nprofiles: {p: {vars: {hide: A}}}": "",

		"paths: {show: a}":                     "paths.show",
		"paths: {deny: '${SET}'}":              "${SET}",
		"network: true":                        "network",
		"network: {allowed_domains: a}":        "network.allowed_domains",
		"presets: []":                          "presets",
		"direct: a":                            "direct",
		"env: {LD_PRELOAD: x}":                 "env",
		"mode: exec":                           "mode",
		"runtimes: sandbox":                    "runtimes",
		"workspace_id: other":                  "workspace_id",
		"mounts: {/: {vfs: not-read-at-all}}":  "mounts",
		"profiles: {p: {env: {A: b}}}":         "profiles.p.env",
		"profiles: {p: {cwd: /}}":              "profiles.p.cwd",
		"profiles: {p: {mounts: {/tmp: rwx}}}": "profiles.p.mounts./tmp",
	} {
		opts := testOptions
		opts.NarrowOnly = true
		f, err := Parse([]byte(text), opts)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got := ""
		for _, key := range f.Widening {
			got += key.Text
		}
		equal(t, text, got, want)
	}
}

// widens looks at what was read, where the parser goes by the keys.
func widens(file *File) bool {
	layers := []Layer{file.Layer}
	for _, profile := range file.Profiles {
		layers = append(layers, profile.Layer)
	}
	grants := func(l Layer) bool {
		shows := func(rule rules.PathRule) bool { return rule.Effect == rules.Show }
		return len(l.Env) > 0 || l.Network != nil && len(l.Network.Allowed) > 0 || slices.ContainsFunc(l.Paths, shows)
	}
	return slices.ContainsFunc(layers, grants) || file.HasPresets || len(file.Mounts)+len(file.Direct)+len(file.Scripts()) > 0
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("paths: &p {hide: [a], deny: b}\nnetwork: {denied_domains: [a.test]}\nprofiles: {x: {paths: *p, network: false}}"))
	for _, key := range []string{"paths: {show: a}", "env: {A: b}", "network: true", "direct: a", "presets: []", "profiles: {x: {<<: {env: {A: b}}}}"} {
		f.Add([]byte(key))
	}
	f.Add([]byte(wholeTree))
	for _, m := range mistakes {
		f.Add([]byte(m.text[:min(len(m.text), 200)]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data, testOptions)
		if _, located := errors.AsType[*Error](err); located == (file != nil) {
			t.Errorf("got %v and %v", file, err)
		}
		if err == nil && len(file.Widening) == 0 && widens(file) {
			t.Errorf("this needs no trust: %+v", file)
		}
	})
}
