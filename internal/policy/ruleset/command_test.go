package ruleset

import (
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func commandsOf(t testing.TB, layers ...CommandLayer) *Commands {
	t.Helper()
	c, err := CompileCommands(layers...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func argvOf(line string) []string {
	words, _ := catalog.Words(line)
	return words
}

func TestDenyIgnoresSpelling(t *testing.T) {
	for _, tc := range []struct{ pattern, covers, spares string }{
		{"rm -rf", "rm -r -f x, rm -fr x, rm x --recursive --force, /bin/rm -Rvf x, rm --rec --fo x, rm -rvfvvv x",
			"rm -r x, rm -f x, rm -r -- -f, rmdir -rf, echo rm -rf"},
		{"rm --recursive", "rm -r x, rm -fR x", "rm x"},
		{"rm -rf /", "rm -fr x /, rm / -r -f, rm -rf //", "rm -rf /tmp/x"},
		{"rm build", "rm ./build/, rm -r build", "rm builds"},
		{"git push", "git push, /usr/bin/git -C d push, git --git-dir=x -c a=b push o, git --new-flag v push, " +
			"env X=1 timeout 5 git push, /usr/lib/git-core/git-push, git -c alias.p=push p, sudo -u me git push, " +
			"env -iS 'git push', env - git push, timeout -s KILL -- 5 nice -n5 git push, xargs -n 1 git push, " +
			"find . -exec true ; -exec git push {} +, command -p git push, exec -a x git push, timeout --sig 9 5 git push",
			"git pull, git commit -m push, git -C push log, git --no-pager log push, git stash push, command -v git push"},
		{"git push --force", "git push -f, git push o main --force, git push -uf o, git push o +main, git push --mirror, " +
			"git --new-flag v push o +main",
			"git push, git push --force-with-lease, git checkout --force, git push -o f"},
		{"git push --force-with-lease", "git push --force-with-lease=main, git push --force-w", "git push --force"},
		{"git push origin main", "git push -u origin main, git push origin +main", "git push origin dev, git push main origin"},
		{"git branch -D", "git branch -d -f x, git branch --force --delete x", "git branch -d x"},
		{"git commit --no-verify", "git commit -nm x", "git commit -mn"},
		{"git reset --hard", "git reset HEAD~ --hard, git reset --har", "git reset --soft"},
		{"curl -X", "curl -sXPOST u, curl u --request PUT", "curl u, curl -oX u"},
		{"curl -X POST", "curl -XPOST u, curl u --request=POST", "curl -X GET POST"},
		{"find -delete", "find . -name x -delete", "find . -depth -ls"},
		{"terraform apply -auto-approve", "terraform -chdir=x apply --auto-approve", "terraform apply"},
		{"deploy -no-confirm", "deploy x -no-confirm, deploy --no-confirm", "deploy -no -confirm"},
		{"deploy --env prod", "deploy --env=prod, deploy app --env prod", "deploy --env dev"},
		{"deploy --env=prod", "deploy --env prod", "deploy --env=dev"},
		{"npm install -g", "npm i --global x, npm --prefix d add -g x", "npm install x"},
		{"docker compose down", "docker compose -f x.yml down", "docker compose up down"},
		{"echo * --hard", "echo reset --hard, echo -n --hard", "echo --hard"},
		{"echo * *", "echo", "ls"},
		{"* --help", "ls -l --help", "ls"},
		{"echo 'a b'", "echo 'a b' c", "echo a b"},
	} {
		c := commandsOf(t, CommandLayer{Rules: []CommandRule{{Effect: rules.Deny, Pattern: tc.pattern}}})
		names, all := c.Programs()
		for want, lines := range map[bool]string{true: tc.covers, false: tc.spares} {
			for line := range strings.SplitSeq(lines, ", ") {
				argv := argvOf(line)
				if got := c.Judge(CommandQuery{Argv: argv}).Deny != nil; got != want {
					t.Errorf("%q covers %q: %v", tc.pattern, line, got)
				}
				named := func(argv []string) bool { return slices.Contains(names, cmdmatch.Program(argv[0])) }
				if want && !all && !slices.ContainsFunc(cmdmatch.Runs(argv), named) {
					t.Errorf("%q: Programs leaves out %q", tc.pattern, line)
				}
			}
		}
	}
}

func TestAllowMatchesOnlyWhatItSays(t *testing.T) {
	c := commandsOf(t,
		CommandLayer{Allow: &AllowList{Patterns: []string{"git status", "ls", "cat"}}},
		CommandLayer{Allow: &AllowList{Patterns: []string{"git *", "ls", "rm"}}},
	)
	for line, want := range map[string]bool{
		"git status -s": true, "ls": true, "cat": false, "rm": false, "git": false,
		"git -C d status": false, "./git status": false, "/bin/ls": false, "env ls": false,
	} {
		if got := c.Judge(CommandQuery{Argv: argvOf(line)}).Unlisted == nil; got != want {
			t.Errorf("%q allowed: %v", line, got)
		}
	}
}

func TestDenyBeatsAsksAndEveryAskCounts(t *testing.T) {
	c := commandsOf(t,
		CommandLayer{Rules: []CommandRule{{Effect: rules.Ask, Pattern: "git"}, {Effect: rules.Ask, Pattern: "git push"}}},
		CommandLayer{Rules: []CommandRule{{Effect: rules.Deny, Pattern: "git push -f"}}},
	)
	if d := c.Judge(CommandQuery{Argv: argvOf("git push")}); d.Deny != nil || len(d.Asks) != 2 {
		t.Errorf("git push: %+v", d)
	}
	if d := c.Judge(CommandQuery{Argv: argvOf("git push --force")}); d.Deny == nil || len(d.Asks) != 0 {
		t.Errorf("git push --force: %+v", d)
	}
}

func TestMountRules(t *testing.T) {
	c := commandsOf(t, CommandLayer{Rules: []CommandRule{{Effect: rules.Deny, Pattern: "*", Mount: "/a/data"}}})
	for _, tc := range []struct {
		query CommandQuery
		want  bool
	}{
		{CommandQuery{Dir: "/a/data/x"}, true},
		{CommandQuery{Dir: "/", Paths: []string{"/b", "/a/data"}}, true},
		{CommandQuery{Dir: "/", Paths: []string{"/a"}, Walks: true}, true},
		{CommandQuery{Dir: "/a", Paths: []string{"/a"}}, false},
		{CommandQuery{Paths: []string{"/a/database"}, Walks: true}, false},
	} {
		tc.query.Argv = []string{"grep"}
		if got := c.Judge(tc.query).Deny != nil; got != tc.want {
			t.Errorf("%+v denied: %v", tc.query, got)
		}
	}
}

func TestLongCommandsAreNotConfused(t *testing.T) {
	p, _ := cmdmatch.Parse("rm -r")
	plain := append([]string{"rm"}, slices.Repeat([]string{"x"}, 100)...)
	recursive := append(slices.Clone(plain[:100]), "-r")
	if p.Accepts(plain) || !p.Accepts(recursive) || !p.Accepts(recursive) || p.Accepts(recursive[:100]) {
		t.Error("one command got the answer of another")
	}
}

func TestEndlessWrappingIsRefused(t *testing.T) {
	c := commandsOf(t, CommandLayer{Rules: []CommandRule{{Effect: rules.Deny, Pattern: "rm"}}})
	if c.Judge(CommandQuery{Argv: argvOf(strings.Repeat("env ", 100_000) + "rm x")}).Deny == nil {
		t.Error("rm passed")
	}
}

func TestBadCommandRules(t *testing.T) {
	for want, rule := range map[string]CommandRule{
		"it is empty":  {Effect: rules.Deny, Pattern: " "},
		"never closed": {Effect: rules.Deny, Pattern: "echo 'a"},
		"whole word":   {Effect: rules.Ask, Pattern: "python*"},
		"deny or ask":  {Effect: rules.Hide, Pattern: "ls"},
	} {
		rule.Source = "mirage.yaml:3"
		_, err := CompileCommands(CommandLayer{Rules: []CommandRule{rule}})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), rule.Source) {
			t.Errorf("%+v: %v", rule, err)
		}
	}
}

func TestVars(t *testing.T) {
	v, err := CompileVars("TOKEN", "AWS_*", "*_{KEY,SECRET}")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"TOKEN": true, "TOKENS": false, "AWS_ID": true, "MY_KEY": true, "KEY": false} {
		if v.Hides(name) != want {
			t.Errorf("%s hidden: %v", name, !want)
		}
	}
	for _, bad := range []string{"", "$TOKEN", "!A", "A,B", "[A"} {
		if _, err := CompileVars(bad); err == nil {
			t.Errorf("%q compiles", bad)
		}
	}
}

func FuzzCommandPattern(f *testing.F) {
	f.Add("git push --force", "env -S 'git -c alias.p=push p' +x")
	f.Add("rm -rf *", "find . -exec rm -r -- {} +")
	f.Fuzz(func(t *testing.T, pattern, line string) {
		p, err := cmdmatch.Parse(pattern)
		if err != nil {
			return
		}
		for _, argv := range cmdmatch.Runs(argvOf(line)) {
			if accepted := p.Accepts(argv); p.Names(argv) && !accepted {
				t.Errorf("%q names %q and does not accept it", pattern, argv)
			}
		}
	})
}
