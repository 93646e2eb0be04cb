package refusals

import (
	"strconv"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/policy"
)

func printed(l *Log, failed bool) string {
	var text strings.Builder
	l.Print(&text, failed)
	return text.String()
}

func TestSummary(t *testing.T) {
	var l Log
	l.Follow(Run{Project: "/p"})
	l.Record(policy.Event{Action: "write", Path: "/p/fine"})
	l.Record(policy.Event{Action: "stat", Path: "/h/other", Refusal: &policy.Refusal{Reason: "outside", Rule: "hide /h (the sandbox)"}})
	if got := printed(&l, true); got != "" {
		t.Errorf("a program that looked outside got %q", got)
	}
	for i := range 10 {
		refusal := &policy.Refusal{Reason: "no", Rule: "deny_write x (mirage.yaml:4)"}
		l.Record(policy.Event{Action: "create", Path: "/p/x/\x1b" + strconv.Itoa(i%5), Refusal: refusal})
	}
	const want = `mirage-mount: refused:
  write x/\x1b0, x/\x1b1, x/\x1b2 and 2 more: no [deny_write x (mirage.yaml:4)]
    to allow it: change that rule
`
	if got := printed(&l, false); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWhatAnAgentDoesByItselfIsNotListed(t *testing.T) {
	agent := []string{"node", "--flag", "/x/gemini.js"}
	families := map[int][][]string{1: {agent}, 2: {{"/lib/git-remote-https"}, {"git"}, agent}, 3: {{"git"}, {"bash"}, agent}}
	var l Log
	l.Follow(Run{Project: "/p", Agents: []string{"gemini"}, Quiet: []string{"*.metrics.test"}, Family: func(pid int) [][]string { return families[pid] }})
	connect := func(pid int, host string) {
		refusal := &policy.Refusal{Policy: "network", Reason: "--allow-net", Operand: host + ":443"}
		l.Record(policy.Event{Caller: policy.Caller{PID: pid}, Action: "network", Resource: host + ":443", Refusal: refusal})
	}
	look := func() {
		l.Record(policy.Event{Caller: policy.Caller{PID: 1}, Action: "stat", Path: "/p/.env", Refusal: &policy.Refusal{Rule: "hide .env (preset secrets)"}})
	}
	look()
	connect(1, "updates.test")
	connect(2, "plugins.test")
	connect(3, "a.metrics.test")
	if got := l.Tell(`{"command": "ls"}`) + printed(&l, false); got != "" {
		t.Errorf("routine was told: %s", got)
	}
	if got := printed(&l, true); !strings.Contains(got, "--allow-net updates.test --allow-net plugins.test\n") || strings.Contains(got, ".env") {
		t.Errorf("an agent that failed got: %s", got)
	}

	look()
	connect(1, "page.test")
	connect(3, "remote.test")
	const hint = "--allow-net page.test --allow-net remote.test\n"
	if got := l.Tell(`{"url": "https://page.test/.env"}`); !strings.Contains(got, hint) || strings.Contains(got, ".env") {
		t.Errorf("the model was told: %s", got)
	}
	if got := printed(&l, false); !strings.Contains(got, hint) || !strings.Contains(got, "read .env") {
		t.Errorf("the person was told: %s", got)
	}
}
