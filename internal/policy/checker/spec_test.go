package checker

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

func TestRulesParseAndPrint(t *testing.T) {
	for text, want := range map[string][2]string{
		"Bash": {"Bash", ""}, "*": {"*", ""}, "Bash(prefix:npm)": {"Bash", "prefix:npm"}, "Edit(/src/**)": {"Edit", "/src/**"},
		"WebFetch(domain:example.com)": {"WebFetch", "domain:example.com"}, "Bash(echo (a))": {"Bash", "echo (a)"},
	} {
		rule, err := permission.ParseRule(text, permission.Allow, permission.SourceUser)
		if err != nil || [2]string{rule.Tool, rule.Content} != want || rule.String() != text {
			t.Errorf("%s: got %#v, %v", text, rule, err)
		}
	}
	for _, text := range []string{
		"", "(x)", "Bash(", "Bash()", "Bash(x) y", "bash", "npm install", "Bash(prefix:)", `Bash(echo "a)`, "Edit(prefix:a)", "Edit(!a)",
		"Edit([)", "WebFetch(example.com)", "WebFetch(domain:a b)", "Task(x)", "Task(model:x)",
	} {
		rule, err := permission.ParseRule(text, permission.Allow, permission.SourceUser)
		if err == nil {
			_, err = New(Options{Rules: []permission.Rule{rule}})
		}
		if err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if _, err := New(Options{Rules: []permission.Rule{{Decision: permission.Allow, Tool: permission.Bash, Untrusted: true}}}); err == nil {
		t.Error("an untrusted rule may allow")
	}
}

func TestDecisions(t *testing.T) {
	edit := func(name string) permission.Call {
		return permission.Call{Tool: permission.Edit, Resource: name, Dir: project}
	}
	read := func(name string) permission.Call {
		return permission.Call{Tool: permission.Read, Resource: name, Dir: project}
	}
	fetch := func(url string) permission.Call { return permission.Call{Tool: permission.WebFetch, Resource: url} }
	links := strings.NewReplacer(project+"/src/out", "/elsewhere", project+"/alias", project+"/private", project+"/rc", "/home/u/.bashrc")
	for _, row := range []struct {
		mode  permission.Mode
		rules string
		call  permission.Call
		want  permission.Decision
	}{
		// Modes and classes.
		{"", "", bash("ls"), permission.Ask},
		{"", "", edit("a"), permission.Ask},
		{"", "", read("a"), permission.Allow},
		{"", "", fetch("https://example.com"), permission.Ask},
		{"", "", permission.Call{Tool: "Deploy"}, permission.Ask},
		{"", "", permission.Call{Tool: "Peek"}, permission.Allow},
		{"", "allow Bash(prefix:npm)", permission.Call{Tool: "Shell", Resource: "npm ci"}, permission.Allow},
		{"", "allow *", permission.Call{Tool: "Deploy"}, permission.Allow},
		{permission.ModeAcceptEdits, "", edit("a"), permission.Allow},
		{permission.ModeAcceptEdits, "", permission.Call{Tool: "Write", Resource: "a"}, permission.Allow},
		{permission.ModeAcceptEdits, "", edit("../a"), permission.Ask},
		{permission.ModeAcceptEdits, "", edit("src/out/a"), permission.Ask},
		{permission.ModeAcceptEdits, "", bash("touch a"), permission.Ask},
		{permission.ModeAcceptEdits, "allow Bash(prefix:echo)", bash("echo > a"), permission.Allow},
		{permission.ModeAcceptEdits, "allow Bash(prefix:echo)", bash("cd $d; echo > a"), permission.Ask},
		{permission.ModeAcceptEdits, "allow Bash(prefix:echo)", bash("for i in 1 2; do echo > a; cd ..; done"), permission.Ask},
		{permission.ModePlan, "allow *", edit("a"), permission.Deny},
		{permission.ModePlan, "allow *", permission.Call{Tool: "Deploy"}, permission.Deny},
		{permission.ModePlan, "", read("a"), permission.Allow},
		{permission.ModePlan, "", bash("PATH=. ls"), permission.Deny},
		{permission.ModePlan, "", bash("./ls"), permission.Deny},
		{permission.ModeBypass, "ask Bash", bash("rm -rf build; $x"), permission.Allow},
		{permission.ModeBypass, "", bash("rm -rf /"), permission.Deny},
		{permission.ModeBypass, "deny Bash(prefix:rm)", bash("rm a"), permission.Deny},
		{permission.ModeBypass, "deny Bash(prefix:rm)", bash("$x a"), permission.Deny},
		// Sources.
		{"", "allow Bash, ask Bash", bash("ls"), permission.Ask},
		{"", "deny Bash, ask Bash, allow Bash(ls)", bash("ls"), permission.Deny},
		{"", "user deny Bash, project allow Bash", bash("ls"), permission.Allow},
		{"", "project deny Bash, local allow Bash", bash("ls"), permission.Allow},
		{"", "local deny Bash, flag allow Bash", bash("ls"), permission.Allow},
		{"", "flag deny Bash, policy allow Bash", bash("ls"), permission.Allow},
		{"", "policy ask Bash, cli allow Bash", bash("ls"), permission.Allow},
		{"", "cli deny Bash, session allow Bash", bash("ls"), permission.Allow},
		{"", "policy deny Bash, cli allow Bash, session allow Bash", bash("ls"), permission.Deny},
		{"", "user deny Bash, untrusted ask Bash", bash("ls"), permission.Deny},
		{"", "cli allow Bash, untrusted ask Bash", bash("ls"), permission.Ask},
		// Commands.
		{"", "allow Bash(prefix:npm)", bash("npm install && npm test"), permission.Allow},
		{"", "allow Bash(prefix:npm install)", bash("npm install lodash"), permission.Allow},
		{"", "allow Bash(prefix:npm install lodash)", bash("npm install lodash"), permission.Allow},
		{"", "allow Bash(prefix:npm)", bash("npmx"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("./npm i"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i; touch a"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i $(touch a)"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("cd web && CI=1 timeout 9 npm i 2>&1"), permission.Allow},
		{"", "allow Bash(prefix:npm)", bash("NODE_OPTIONS=x npm i"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("PATH=.; npm i"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("env PATH=. npm i"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("sudo npm i"), permission.Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i > log"), permission.Ask},
		{"", "allow Bash(prefix:npm), allow Edit(log)", bash("npm i > log"), permission.Allow},
		{"", "allow Bash(prefix:find)", bash(`find . -exec touch {} \;`), permission.Ask},
		{"", "allow Bash(prefix:rm)", bash("rm -rf build"), permission.Ask},
		{"", "allow Bash(rm -rf build)", bash("rm -rf build"), permission.Allow},
		{"", "allow Bash(rm -rf build)", bash("rm -rf build src"), permission.Ask},
		{"", "allow Bash(rm -rf /)", bash("rm -rf /"), permission.Deny},
		{"", "allow Bash, deny Bash(prefix:git push)", bash("env X=1 /usr/bin/git -C d push"), permission.Deny},
		{"", "allow Bash, deny Bash(prefix:npm ci)", bash("npm $verb"), permission.Ask},
		{"", "allow Bash", bash(strings.Repeat("ls;", 50)), permission.Allow},
		{"", "allow Bash", bash(strings.Repeat("ls;", 51)), permission.Ask},
		{"", "allow Bash", bash(strings.Repeat("ls;", 500) + "rm -rf /"), permission.Deny},
		// Claude Code's spellings.
		{"", "allow Bash(npm run test:*)", bash("npm run test -- x"), permission.Allow},
		{"", "allow Bash(ls *)", bash("ls"), permission.Allow},
		{"", "allow Bash(ls *)", bash("lsof"), permission.Ask},
		{"", "allow Bash(ls*)", bash("lsof"), permission.Allow},
		{"", "allow Bash(git * main)", bash("git push origin main"), permission.Allow},
		{"", "allow Bash(git * main)", bash("git push origin dev"), permission.Ask},
		{"", "deny Bash(git * main)", bash("X=1 /bin/git push origin main -q"), permission.Deny},
		{"", "allow Edit(//srv/**)", edit("/srv/a"), permission.Allow},
		{"", "deny Read(~/notes)", read("/home/u/notes/a"), permission.Deny},
		{"", "allow mcp__db", permission.Call{Tool: "mcp__db__query"}, permission.Allow},
		{"", "allow mcp__db", permission.Call{Tool: "mcp__dbx__query"}, permission.Ask},
		{"", "deny mcp__*", permission.Call{Tool: "mcp__db__query"}, permission.Deny},
		{"", "allow Task, deny Task(model:big*)", permission.Call{Tool: "Task", Input: `{"model":"bigger"}`}, permission.Deny},
		{"", "allow Task, deny Task(model:big*)", permission.Call{Tool: "Task", Input: `{"model":"small"}`}, permission.Allow},
		// Paths.
		{"", "allow Edit(/src/**)", edit("/src/app/main.go"), permission.Allow},
		{"", "allow Edit(/src/*.go)", edit("/src/main.go"), permission.Allow},
		{"", "allow Edit(/src/*.go)", edit("/src/sub/main.go"), permission.Ask},
		{"", "allow Edit(/src/?.go)", edit("/src/a.go"), permission.Allow},
		{"", "allow Edit(/src/**)", edit("/src/../srv/a"), permission.Ask},
		{"", "allow Edit(*.go)", edit("/srv/a.go"), permission.Ask},
		{"", "allow Edit(src/**)", edit("src/out/a"), permission.Ask},
		{"", "deny Read(./private)", read("alias"), permission.Deny},
		{"", "deny Read(./private)", permission.Call{Tool: "Grep", Resource: "private"}, permission.Deny},
		{"", "deny Read(./private), allow Edit", edit("private"), permission.Deny},
		{"", "deny Read(./private), allow Bash", bash("cd src; cat ../private"), permission.Deny},
		{"", "deny Read(./private), allow Bash", bash("f=private; cat $f"), permission.Deny},
		{"", "deny Read(./private), allow Bash", bash("for f in a private; do cat $f; done"), permission.Deny},
		{"", "allow Bash(prefix:ls)", bash("for PATH in .; do ls; done"), permission.Ask},
		{"", "deny Edit(go.sum), allow Bash", bash("sed -i d go.sum"), permission.Deny},
		{"", "deny Edit(go.sum), allow Bash", bash("cat go.sum"), permission.Allow},
		{"", "allow Edit", edit("~/.bashrc"), permission.Ask},
		{"", "allow Edit", edit("rc"), permission.Ask},
		{"", "allow Bash", bash("echo > rc"), permission.Ask},
		{"", "allow Edit", edit(".git/hooks/pre-commit"), permission.Ask},
		{"", "allow Edit", edit("~/.ssh/authorized_keys"), permission.Ask},
		{"", "allow Edit", edit("/etc/hosts"), permission.Ask},
		{"", "", read("~/.ssh/id_rsa"), permission.Ask},
		// Domains.
		{"", "allow WebFetch(domain:example.com)", fetch("https://example.com/a"), permission.Allow},
		{"", "allow WebFetch(domain:example.com)", fetch("https://SUB.example.com.:8443/a"), permission.Allow},
		{"", "allow WebFetch(domain:example.com)", fetch("https://notexample.com"), permission.Ask},
		{"", "allow WebFetch(domain:example.com)", fetch("https://example.com@other.test"), permission.Ask},
		{"", "allow WebFetch(domain:example.com)", fetch(`https://other.test\@example.com`), permission.Ask},
		{"", "allow WebFetch(domain:api.github.com)", fetch("https://api.github.com"), permission.Allow},
		{"", "allow WebFetch(domain:api.github.com)", fetch("https://github.com"), permission.Ask},
		{"", "allow WebFetch(domain:*.example.com)", fetch("https://example.com"), permission.Ask},
		{"", "deny WebFetch(domain:example.com), allow Bash", bash("curl https://example.com"), permission.Deny},
	} {
		written := slices.DeleteFunc(strings.Split(row.rules, ", "), func(text string) bool { return text == "" })
		c := newChecker(t, Options{Mode: row.mode, Resolve: links.Replace, Tools: map[string]permission.Class{"Peek": permission.ClassReadOnly, "Shell": permission.ClassBash}}, written...)
		if v := c.Judge(row.call); v.Decision != row.want {
			t.Errorf("%s [%s] %s: got %s, want %s: %s", row.mode, row.rules, row.call, v.Decision, row.want, v.Reason())
		}
	}
}

func TestConstants(t *testing.T) {
	if got := [...]int{maxCommands, warnAfter, StopAfter, learnAfter, maxSessionRules}; got != [...]int{50, 3, 10, 3, 100} {
		t.Errorf("the thresholds are %v", got)
	}
	for _, tool := range strings.Fields("Read Grep Glob ToolSearch TaskCreate TaskGet TaskList TaskUpdate WebSearch") {
		if v := newChecker(t, Options{}).Judge(permission.Call{Tool: tool}); v.Decision != permission.Allow || v.Risk != RiskLow {
			t.Errorf("%s is not safe: %+v", tool, v)
		}
	}
	for text, want := range map[string]permission.Mode{"default": "default", "acceptEdits": "accept_edits", "plan": "plan", "bypassPermissions": "bypass", "auto": ""} {
		if got, err := permission.ParseMode(text); got != want || (err != nil) != (want == "") {
			t.Errorf("mode %s: got %q, %v", text, got, err)
		}
	}
}

func TestCommandsOfALine(t *testing.T) {
	for line, want := range map[string]string{
		"npm install && npm test":         "npm install|npm test",
		"echo 'a && b'":                   "echo a && b",
		"cat file | grep pattern | wc -l": "cat file|grep pattern|wc -l",
		"a || b; c":                       "a|b|c",
		"env FOO=bar npm i":               "env FOO=bar npm i|npm i",
		"sudo rm -rf /":                   "sudo rm -rf /|rm -rf /",
		"nohup time nice git push":        "nohup time nice git push|time nice git push|nice git push|git push",
		`echo "$(rm -rf /)" x$y`:          "rm -rf /|echo $(rm -rf /) x$y",
	} {
		var got []string
		for _, c := range analysis.Analyze(line, analysis.Place{Dir: project}).Commands {
			got = append(got, c.String())
		}
		if strings.Join(got, "|") != want {
			t.Errorf("%s: got %q", line, got)
		}
	}
}

func TestRiskSummaryAndSuggestions(t *testing.T) {
	for call, want := range map[permission.Call][3]string{
		bash("ls -la /home"):                                  {"low", "Run ls, which only reads", "Bash(prefix:ls)"},
		bash("npm install && make"):                           {"medium", "Run npm, make, which may change files", "Bash(prefix:npm install) Bash(prefix:make)"},
		bash("python3 x.py"):                                  {"medium", "Run python3", ""},
		bash("git push --force"):                              {"high", "Run git, which reaches", ""},
		{Tool: permission.Edit, Resource: "src/a/main.go"}:    {"medium", "Change the file " + project + "/src/a/main.go", "Edit(src/a/**)"},
		{Tool: permission.Edit, Resource: "main.go"}:          {"medium", "Change", "Edit(./main.go)"},
		{Tool: permission.Edit, Resource: ".git/hooks/x"}:     {"high", "Change", ""},
		{Tool: permission.WebFetch, Resource: "http://a.io/"}: {"high", "Fetch http://a.io/", "WebFetch(domain:a.io)"},
	} {
		v := newChecker(t, Options{}).Judge(call)
		if string(v.Risk) != want[0] || !strings.HasPrefix(v.Summary, want[1]) || strings.Join(v.Suggestions(), " ") != want[2] {
			t.Errorf("%s: got %s, %q, %q", call, v.Risk, v.Summary, v.Suggestions())
		}
	}
}

func TestHeredocsAreBlamedByRange(t *testing.T) {
	for _, row := range []struct{ before, body, after, danger string }{
		{"psql <<SQL\n", "select 1;\nDROP TABLE users;\n", "SQL\n", "drop table"},
		{"echo é; bash <<'X'\n", "ls\nrm -rf /\n", "X", "rm -rf /"},
		{"cat <<-E | psql\n", "\tdrop table $name;\n", "\tE\nls", "drop table"},
	} {
		line := row.before + row.body + row.after
		f := newChecker(t, Options{}, "allow Bash").Judge(bash(line)).Findings[0]
		if f.Danger != row.danger || line[f.Start:f.End] != row.body {
			t.Errorf("%q: got %q in %q", line, f.Danger, line[f.Start:f.End])
		}
	}
}

func TestHugeLinesAreNeverAllowed(t *testing.T) {
	c := newChecker(t, Options{}, "allow Bash")
	for _, line := range []string{
		"echo " + strings.Repeat("a", 1<<20), strings.Repeat("eval ", 5000) + "ls", strings.Repeat("env ", 5000) + "ls",
		"echo " + strings.Repeat("{a,b}", 100), strings.Repeat("echo $(", 3000) + strings.Repeat(")", 3000), "ls\x00",
	} {
		start := time.Now()
		if v := c.Judge(bash(line)); v.Decision == permission.Allow {
			t.Errorf("%.30q is allowed", line)
		}
		t.Logf("%.30q took %v", line, time.Since(start))
	}
}
