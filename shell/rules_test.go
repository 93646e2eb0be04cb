package shell

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestCommandIsJudgedWhereverItStands(t *testing.T) {
	w := setup{files: map[string]string{"f": "kept", "script": "rm f"}, commands: commandRules(rules.Deny, "rm")}.open(t)
	w.expect(`r=rm`, 0, "", "")
	for _, line := range []string{
		`true && rm f`, `true; $r f`, `true | $r f`, `echo $($r f)`, `cat <($r f)`, `$r f & wait`, `/bin/$r f`, `\rm f`,
		`g() { $r f; }; g`, `eval "$r f"`, `. ./script`, `sh -c "$r f"`, `sh script`, `echo "$r f" | bash`,
		`(trap "$r f" EXIT)`, `echo f | xargs $r`, `find . -name f -exec $r {} +`, `env X=1 $r f`, `timeout 9 $r f`,
		`command $r f`, `(exec $r f)`, `awk 'BEGIN { system("rm f") }'`, `awk 'BEGIN { "rm f" | getline }'`,
		`tar -I 'rm f' -cf t f`,
	} {
		got := must(w.Run(t.Context(), Line{Text: line}))
		if got.Refusal == nil || got.Refusal.Rule != "deny rm (test:1)" {
			t.Errorf("%s: refusal %+v, %q", line, got.Refusal, got.Stderr)
		}
		w.expectFile("f", "kept")
	}
}

func TestLiteralDenyStopsTheWholeLine(t *testing.T) {
	w := setup{files: map[string]string{"out": "kept"}, commands: commandRules(rules.Deny, "rm")}.open(t)
	got := w.expect(`echo first; rm f`, 126, "", "rm: Permission denied\n")
	expectRefusal(t, got, policy.Denied, "house rule")
	if events := w.log.take(); len(events) != 1 || events[0].Resource != "rm" || events[0].SessionID != "test" || events[0].Refusal == nil {
		t.Errorf("the log holds %+v", events)
	}
	w.expect(`echo $?`, 0, "126\n", "")
	w.expect(`echo first; sh -c 'eval rm f'`, 126, "", "rm: Permission denied\n")
	w.expect(`echo first; r=rm; $r f > out; echo $?`, 0, "first\n126\n", "rm: Permission denied\n")
	w.expectFile("out", "kept")
	w.expect(`rm() { echo mine; }; rm f`, 0, "mine\n", "")
	w.expect(`rm f`, 0, "mine\n", "")
}

func TestAllowListFailsOnlyTheCommand(t *testing.T) {
	w := setup{commands: ruleset.CommandLayer{Allow: &ruleset.AllowList{Patterns: []string{"echo", "env"}}}}.open(t)
	got := w.expect(`f() { echo in; }; f; cd /m; echo $?; env ls; echo $?`, 0, "in\n126\n126\n", "cd: Permission denied\nls: Permission denied\n")
	expectRefusal(t, got, policy.Denied, "allow list")
}

func TestMountRulesFollowCd(t *testing.T) {
	w := setup{commands: ruleset.CommandLayer{Rules: []ruleset.CommandRule{{Effect: rules.Deny, Pattern: "touch", Mount: "/m"}}}}.open(t)
	const denied = "touch: Permission denied\n"
	w.expect(`echo first; cd /m && touch f`, 126, "", denied)
	w.expect(`(cd /m); touch a; cd /m | true; touch b`, 0, "", "")
	w.expect(`ln -s /m link; cd link; touch /w/c`, 126, "", denied)
	for _, leave := range []string{`cd /w`, `if true; then cd /w; fi`, `go() { cd /w; }; go`, `d=/w; cd $d`, `eval cd /w`, `false || cd /w`} {
		w.expectLine(Line{Text: leave + `; touch d`, Dir: "/m"}, 0, "", "")
	}
}

func TestPathRules(t *testing.T) {
	rm := must(cmdmatch.Parse("rm")).Accepts
	w := setup{
		files: map[string]string{"open": "o\n", "db": "d\n", "sealed/k": "k\n", "src/a": "a\n", "out": "kept", "gone/x": "x"},
		paths: []rules.PathRule{
			{Effect: rules.Deny, Pattern: "db", Reason: "customers"},
			{Effect: rules.Deny, Pattern: "/w/sealed/*", StopsLine: true},
			{Effect: rules.Deny, Pattern: "/w/src/*", Command: rm, StopsLine: true},
			{Effect: rules.Deny, Pattern: "gone/", StopsLine: true},
			{Effect: rules.Hide, Pattern: "gone/"},
		},
	}.open(t)
	expectRefusal(t, w.expect(`cat db open; echo $?`, 0, "o\n1\n", "cat: db: Permission denied\n"), policy.Denied, "customers")
	w.expect(`cat db > out; echo $?`, 0, "1\n", "cat: db: Permission denied\n")
	w.expect(`echo x > db`, 1, "", "bash: db: Permission denied\n")
	w.expectFile("out", "kept")

	w.expect(`echo first; cat open sealed/k`, 1, "", "cat: sealed/k: Permission denied\n")
	w.expect(`ln -s sealed/k link`, 0, "", "")
	w.expect(`grep k link`, 2, "", "grep: link: Permission denied\n")
	w.expect(`stat -c %s db sealed/k; ls sealed`, 0, "2\n2\nk\n", "")

	w.expect(`rm src/a`, 1, "", "rm: cannot remove 'src/a': Permission denied\n")
	w.expect(`rm -r src`, 1, "", "rm: cannot remove 'src': Permission denied\n")
	w.expect(`cat src/a`, 0, "a\n", "")
	if got := w.expect(`rm gone/x`, 1, "", "No such file or directory"); got.Refusal != nil {
		t.Errorf("a hidden file is given away by %+v", got.Refusal)
	}
}

func TestOpenAskStopsTheWholeLine(t *testing.T) {
	w := setup{commands: commandRules(rules.Ask, "rm"), paths: []rules.PathRule{{Effect: rules.AskWrite, Pattern: "out"}}}.open(t)
	expectRefusal(t, w.expect(`echo first; rm f`, 126, "", "rm: Permission denied\n"), policy.Pending, "house rule")
	expectRefusal(t, w.expect(`echo first; echo x > out`, 126, "", "echo: Permission denied\n"), policy.Pending, "no standing approval")
	w.expectFile("out", "absent")
}

func TestRmdirIsNotAskedAboutFilesBeneath(t *testing.T) {
	w := setup{paths: []rules.PathRule{
		{Effect: rules.AskWrite, Pattern: "/w/d/guarded"},
		{Effect: rules.Ask, Pattern: "/w/named/x", Command: must(cmdmatch.Parse("rmdir")).Accepts},
	}, files: map[string]string{"d/f": "", "named/f": ""}}.open(t)
	expectRefusal(t, w.expect(`rm -r d`, 126, "", "rm: Permission denied\n"), policy.Pending, "no standing approval")
	w.expect(`rmdir d`, 1, "", "Directory not empty")
	w.expect(`rm d/f; rmdir d`, 0, "", "")
	expectRefusal(t, w.expect(`rmdir named`, 126, "", "rmdir: Permission denied\n"), policy.Pending, "no standing approval")
}

func TestApprovalCoversOneCommandAtOnePlace(t *testing.T) {
	var asked collector[string]
	w := setup{
		files:    map[string]string{"dir/guarded": "g\n"},
		commands: commandRules(rules.Ask, "touch"),
		paths:    []rules.PathRule{{Effect: rules.Ask, Pattern: "guarded*"}},
		approver: person(func(about chain.Subject) *policy.Refusal {
			if about.NoHold {
				return &policy.Refusal{Kind: policy.Pending, Reason: "not held"}
			}
			asked.Record(about.Resource)
			return nil
		}),
	}.open(t)
	for line, want := range map[string][]string{
		`for i in 1 2 3; do touch a; done`:        {"touch a"},
		`touch a; touch a`:                        {"touch a; touch a"},
		`for f in a 'b c' a; do touch "$f"; done`: {"touch a", "touch 'b c'"},
		`timeout 9 env touch a`:                   {"timeout 9 env touch a"},
		`echo a | xargs touch`:                    {"xargs touch"},
		`sh -c 'touch a'`:                         {"touch a"},
		`cp dir/guarded copy`:                     {"cp dir/guarded copy"},
		`for i in 1 2; do echo > guarded$i; done`: {"echo", "echo"},
	} {
		w.expect(line, 0, "", "")
		expectList(t, asked.take(), want...)
	}
	w.expectFile("copy", "g\n")
	expectRefusal(t, w.expect(`grep -r g dir`, 2, "", "dir/guarded: Permission denied"), policy.Pending, "not held")
}

func TestAskIsDescribed(t *testing.T) {
	var asked collector[chain.Subject]
	w := setup{
		files: map[string]string{"f": "x"}, commands: commandRules(rules.Ask, "rm"),
		approver: person(func(about chain.Subject) *policy.Refusal {
			asked.Record(about)
			return &policy.Refusal{Kind: policy.Denied, Reason: "not today"}
		}),
	}.open(t)
	expectRefusal(t, w.expect(`true; rm -f f`, 126, "", "rm: Permission denied"), policy.Denied, "not today")
	s := asked.take()[0]
	got := fmt.Sprintln(s.SessionID, s.Caller.Door, s.Hook, s.Tool, s.Line, s.Argv, s.Dir, s.Paths, s.Changes())
	if want := "test shell pre_command rm true; rm -f f [rm -f f] /w [/w/f] [{D /w/f [] []}]\n"; got != want {
		t.Errorf(" got %swant %s", got, want)
	}
}

func TestExplainRunsNothing(t *testing.T) {
	layer := commandRules(rules.Deny, "git push")
	layer.Rules = append(layer.Rules, commandRules(rules.Ask, "rm").Rules...)
	w := setup{commands: layer, paths: []rules.PathRule{{Effect: rules.Deny, Pattern: "db"}, {Effect: rules.Hide, Pattern: "key"}}}.open(t)
	e := must(w.Explain(t.Context(), Line{Text: `cat key > made; rm a; git push $remote; cat db`}))
	var outcomes []dispatcher.Outcome
	for _, c := range e.Commands {
		outcomes = append(outcomes, c.Outcome)
	}
	expectList(t, outcomes, dispatcher.Allowed, dispatcher.Asked, dispatcher.Denied, dispatcher.Denied)
	if e.Rule != "deny git push (test:1)" || !e.Commands[2].Partial || len(w.log.take()) > 0 {
		t.Errorf("got %+v", e)
	}
	w.expectFile("made", "absent")
	if _, err := w.Explain(t.Context(), Line{Text: `if`}); err == nil || strings.Count(err.Error(), "syntax error") != 1 {
		t.Errorf("a syntax error is explained as %v", err)
	}
}

func TestJudgeCommand(t *testing.T) {
	git := must(cmdmatch.Parse("git add")).Accepts
	w := setup{
		commands: commandRules(rules.Deny, "git push"),
		paths:    []rules.PathRule{{Effect: rules.Deny, Pattern: "dist/", Command: git, StopsLine: true}, {Effect: rules.Deny, Pattern: "db"}},
	}.open(t)
	for want, argvs := range map[bool][][]string{
		true:  {{"/usr/bin/git", "-C", "d", "push"}, {"git", "add", "dist/a"}},
		false: {{"git", "pull"}, {"git", "add", "src"}, {"git", "log", "db"}, nil},
	} {
		for _, argv := range argvs {
			if refusal := w.JudgeCommand(t.Context(), policy.Caller{Door: policy.DoorExec}, argv, "/w"); (refusal != nil) != want {
				t.Errorf("%q: %v", argv, refusal)
			}
		}
	}
}
