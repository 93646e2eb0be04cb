package permission

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
)

func TestRulesParseAndPrint(t *testing.T) {
	for text, want := range map[string][2]string{
		"Bash": {"Bash", ""}, "*": {"*", ""}, "Bash(prefix:npm)": {"Bash", "prefix:npm"}, "Edit(/src/**)": {"Edit", "/src/**"},
		"WebFetch(domain:example.com)": {"WebFetch", "domain:example.com"}, "Bash(echo (a))": {"Bash", "echo (a)"},
	} {
		rule, err := ParseRule(text, Allow, SourceUser)
		if err != nil || [2]string{rule.Tool, rule.Content} != want || rule.String() != text {
			t.Errorf("%s: got %#v, %v", text, rule, err)
		}
	}
	for _, text := range []string{
		"", "(x)", "Bash(", "Bash()", "Bash(x) y", "bash", "npm install", "Bash(prefix:)", `Bash(echo "a)`, "Edit(prefix:a)", "Edit(!a)",
		"Edit([)", "WebFetch(example.com)", "WebFetch(domain:a b)", "Task(x)", "Task(model:x)",
	} {
		rule, err := ParseRule(text, Allow, SourceUser)
		if err == nil {
			_, err = New(Options{Rules: []Rule{rule}})
		}
		if err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	if _, err := New(Options{Rules: []Rule{{Decision: Allow, Tool: Bash, Untrusted: true}}}); err == nil {
		t.Error("an untrusted rule may allow")
	}
}

func TestDecisions(t *testing.T) {
	edit := func(name string) Call { return Call{Tool: Edit, Resource: name, Dir: project} }
	read := func(name string) Call { return Call{Tool: Read, Resource: name, Dir: project} }
	fetch := func(url string) Call { return Call{Tool: WebFetch, Resource: url} }
	links := strings.NewReplacer(project+"/src/out", "/elsewhere", project+"/alias", project+"/private", project+"/rc", "/home/u/.bashrc")
	for _, row := range []struct {
		mode  Mode
		rules string
		call  Call
		want  Decision
	}{
		// Modes and classes.
		{"", "", bash("ls"), Ask},
		{"", "", edit("a"), Ask},
		{"", "", read("a"), Allow},
		{"", "", fetch("https://example.com"), Ask},
		{"", "", Call{Tool: "Deploy"}, Ask},
		{"", "", Call{Tool: "Peek"}, Allow},
		{"", "allow Bash(prefix:npm)", Call{Tool: "Shell", Resource: "npm ci"}, Allow},
		{"", "allow *", Call{Tool: "Deploy"}, Allow},
		{ModeAcceptEdits, "", edit("a"), Allow},
		{ModeAcceptEdits, "", Call{Tool: "Write", Resource: "a"}, Allow},
		{ModeAcceptEdits, "", edit("../a"), Ask},
		{ModeAcceptEdits, "", edit("src/out/a"), Ask},
		{ModeAcceptEdits, "", bash("touch a"), Ask},
		{ModeAcceptEdits, "allow Bash(prefix:echo)", bash("echo > a"), Allow},
		{ModeAcceptEdits, "allow Bash(prefix:echo)", bash("cd $d; echo > a"), Ask},
		{ModeAcceptEdits, "allow Bash(prefix:echo)", bash("for i in 1 2; do echo > a; cd ..; done"), Ask},
		{ModePlan, "allow *", edit("a"), Deny},
		{ModePlan, "allow *", Call{Tool: "Deploy"}, Deny},
		{ModePlan, "", read("a"), Allow},
		{ModePlan, "", bash("PATH=. ls"), Deny},
		{ModePlan, "", bash("./ls"), Deny},
		{ModeBypass, "ask Bash", bash("rm -rf build; $x"), Allow},
		{ModeBypass, "", bash("rm -rf /"), Deny},
		{ModeBypass, "deny Bash(prefix:rm)", bash("rm a"), Deny},
		{ModeBypass, "deny Bash(prefix:rm)", bash("$x a"), Deny},
		// Sources.
		{"", "allow Bash, ask Bash", bash("ls"), Ask},
		{"", "deny Bash, ask Bash, allow Bash(ls)", bash("ls"), Deny},
		{"", "user deny Bash, project allow Bash", bash("ls"), Allow},
		{"", "project deny Bash, local allow Bash", bash("ls"), Allow},
		{"", "local deny Bash, flag allow Bash", bash("ls"), Allow},
		{"", "flag deny Bash, policy allow Bash", bash("ls"), Allow},
		{"", "policy ask Bash, cli allow Bash", bash("ls"), Allow},
		{"", "cli deny Bash, session allow Bash", bash("ls"), Allow},
		{"", "policy deny Bash, cli allow Bash, session allow Bash", bash("ls"), Deny},
		{"", "user deny Bash, untrusted ask Bash", bash("ls"), Deny},
		{"", "cli allow Bash, untrusted ask Bash", bash("ls"), Ask},
		// Commands.
		{"", "allow Bash(prefix:npm)", bash("npm install && npm test"), Allow},
		{"", "allow Bash(prefix:npm install)", bash("npm install lodash"), Allow},
		{"", "allow Bash(prefix:npm install lodash)", bash("npm install lodash"), Allow},
		{"", "allow Bash(prefix:npm)", bash("npmx"), Ask},
		{"", "allow Bash(prefix:npm)", bash("./npm i"), Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i; touch a"), Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i $(touch a)"), Ask},
		{"", "allow Bash(prefix:npm)", bash("cd web && CI=1 timeout 9 npm i 2>&1"), Allow},
		{"", "allow Bash(prefix:npm)", bash("NODE_OPTIONS=x npm i"), Ask},
		{"", "allow Bash(prefix:npm)", bash("PATH=.; npm i"), Ask},
		{"", "allow Bash(prefix:npm)", bash("env PATH=. npm i"), Ask},
		{"", "allow Bash(prefix:npm)", bash("sudo npm i"), Ask},
		{"", "allow Bash(prefix:npm)", bash("npm i > log"), Ask},
		{"", "allow Bash(prefix:npm), allow Edit(log)", bash("npm i > log"), Allow},
		{"", "allow Bash(prefix:find)", bash(`find . -exec touch {} \;`), Ask},
		{"", "allow Bash(prefix:rm)", bash("rm -rf build"), Ask},
		{"", "allow Bash(rm -rf build)", bash("rm -rf build"), Allow},
		{"", "allow Bash(rm -rf build)", bash("rm -rf build src"), Ask},
		{"", "allow Bash(rm -rf /)", bash("rm -rf /"), Deny},
		{"", "allow Bash, deny Bash(prefix:git push)", bash("env X=1 /usr/bin/git -C d push"), Deny},
		{"", "allow Bash, deny Bash(prefix:npm ci)", bash("npm $verb"), Ask},
		{"", "allow Bash", bash(strings.Repeat("ls;", 50)), Allow},
		{"", "allow Bash", bash(strings.Repeat("ls;", 51)), Ask},
		{"", "allow Bash", bash(strings.Repeat("ls;", 500) + "rm -rf /"), Deny},
		// Claude Code's spellings.
		{"", "allow Bash(npm run test:*)", bash("npm run test -- x"), Allow},
		{"", "allow Bash(ls *)", bash("ls"), Allow},
		{"", "allow Bash(ls *)", bash("lsof"), Ask},
		{"", "allow Bash(ls*)", bash("lsof"), Allow},
		{"", "allow Bash(git * main)", bash("git push origin main"), Allow},
		{"", "allow Bash(git * main)", bash("git push origin dev"), Ask},
		{"", "deny Bash(git * main)", bash("X=1 /bin/git push origin main -q"), Deny},
		{"", "allow Edit(//srv/**)", edit("/srv/a"), Allow},
		{"", "deny Read(~/notes)", read("/home/u/notes/a"), Deny},
		{"", "allow mcp__db", Call{Tool: "mcp__db__query"}, Allow},
		{"", "allow mcp__db", Call{Tool: "mcp__dbx__query"}, Ask},
		{"", "deny mcp__*", Call{Tool: "mcp__db__query"}, Deny},
		{"", "allow Task, deny Task(model:big*)", Call{Tool: "Task", Input: `{"model":"bigger"}`}, Deny},
		{"", "allow Task, deny Task(model:big*)", Call{Tool: "Task", Input: `{"model":"small"}`}, Allow},
		// Paths.
		{"", "allow Edit(/src/**)", edit("/src/app/main.go"), Allow},
		{"", "allow Edit(/src/*.go)", edit("/src/main.go"), Allow},
		{"", "allow Edit(/src/*.go)", edit("/src/sub/main.go"), Ask},
		{"", "allow Edit(/src/?.go)", edit("/src/a.go"), Allow},
		{"", "allow Edit(/src/**)", edit("/src/../srv/a"), Ask},
		{"", "allow Edit(*.go)", edit("/srv/a.go"), Ask},
		{"", "allow Edit(src/**)", edit("src/out/a"), Ask},
		{"", "deny Read(./private)", read("alias"), Deny},
		{"", "deny Read(./private)", Call{Tool: "Grep", Resource: "private"}, Deny},
		{"", "deny Read(./private), allow Edit", edit("private"), Deny},
		{"", "deny Read(./private), allow Bash", bash("cd src; cat ../private"), Deny},
		{"", "deny Read(./private), allow Bash", bash("f=private; cat $f"), Deny},
		{"", "deny Read(./private), allow Bash", bash("for f in a private; do cat $f; done"), Deny},
		{"", "allow Bash(prefix:ls)", bash("for PATH in .; do ls; done"), Ask},
		{"", "deny Edit(go.sum), allow Bash", bash("sed -i d go.sum"), Deny},
		{"", "deny Edit(go.sum), allow Bash", bash("cat go.sum"), Allow},
		{"", "allow Edit", edit("~/.bashrc"), Ask},
		{"", "allow Edit", edit("rc"), Ask},
		{"", "allow Bash", bash("echo > rc"), Ask},
		{"", "allow Edit", edit(".git/hooks/pre-commit"), Ask},
		{"", "allow Edit", edit("~/.ssh/authorized_keys"), Ask},
		{"", "allow Edit", edit("/etc/hosts"), Ask},
		{"", "", read("~/.ssh/id_rsa"), Ask},
		// Domains.
		{"", "allow WebFetch(domain:example.com)", fetch("https://example.com/a"), Allow},
		{"", "allow WebFetch(domain:example.com)", fetch("https://SUB.example.com.:8443/a"), Allow},
		{"", "allow WebFetch(domain:example.com)", fetch("https://notexample.com"), Ask},
		{"", "allow WebFetch(domain:example.com)", fetch("https://example.com@other.test"), Ask},
		{"", "allow WebFetch(domain:example.com)", fetch(`https://other.test\@example.com`), Ask},
		{"", "allow WebFetch(domain:api.github.com)", fetch("https://api.github.com"), Allow},
		{"", "allow WebFetch(domain:api.github.com)", fetch("https://github.com"), Ask},
		{"", "allow WebFetch(domain:*.example.com)", fetch("https://example.com"), Ask},
		{"", "deny WebFetch(domain:example.com), allow Bash", bash("curl https://example.com"), Deny},
	} {
		written := slices.DeleteFunc(strings.Split(row.rules, ", "), func(text string) bool { return text == "" })
		c := newChecker(t, Options{Mode: row.mode, Resolve: links.Replace, Tools: map[string]Class{"Peek": ClassReadOnly, "Shell": ClassBash}}, written...)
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
		if v := newChecker(t, Options{}).Judge(Call{Tool: tool}); v.Decision != Allow || v.Risk != RiskLow {
			t.Errorf("%s is not safe: %+v", tool, v)
		}
	}
	for text, want := range map[string]Mode{"default": "default", "acceptEdits": "accept_edits", "plan": "plan", "bypassPermissions": "bypass", "auto": ""} {
		if got, err := ParseMode(text); got != want || (err != nil) != (want == "") {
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
	for call, want := range map[Call][3]string{
		bash("ls -la /home"):                       {"low", "Run ls, which only reads", "Bash(prefix:ls)"},
		bash("npm install && make"):                {"medium", "Run npm, make, which may change files", "Bash(prefix:npm install) Bash(prefix:make)"},
		bash("python3 x.py"):                       {"medium", "Run python3", ""},
		bash("git push --force"):                   {"high", "Run git, which reaches", ""},
		{Tool: Edit, Resource: "src/a/main.go"}:    {"medium", "Change the file " + project + "/src/a/main.go", "Edit(src/a/**)"},
		{Tool: Edit, Resource: "main.go"}:          {"medium", "Change", "Edit(./main.go)"},
		{Tool: Edit, Resource: ".git/hooks/x"}:     {"high", "Change", ""},
		{Tool: WebFetch, Resource: "http://a.io/"}: {"high", "Fetch http://a.io/", "WebFetch(domain:a.io)"},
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
		if v := c.Judge(bash(line)); v.Decision == Allow {
			t.Errorf("%.30q is allowed", line)
		}
		t.Logf("%.30q took %v", line, time.Since(start))
	}
}
