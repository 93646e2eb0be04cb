package checker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// A desk is a checker on a chain, with a person who gives answer to every ask.
type desk struct {
	*Checker
	chain  *chain.Chain
	answer approval.Answer
	asked  []approval.Request
}

func newDesk(t *testing.T, opts Options, rules ...string) *desk {
	d := &desk{Checker: newChecker(t, opts, rules...), answer: approval.Answer{Outcome: approval.Allow}}
	queue := approval.NewQueue(approval.Options{})
	queue.Handlers.AddDecider("person", func(_ context.Context, r approval.Request) (approval.Answer, error) {
		d.asked = append(d.asked, r)
		return d.answer, nil
	})
	var err error
	if d.chain, err = chain.New(chain.Options{Approver: d.Learning(queue)}, d.Checker); err != nil {
		t.Fatal(err)
	}
	return d
}

// run returns the reason for which the line is refused, or "".
func (d *desk) run(line string) string {
	ctx := context.Background()
	v := d.chain.PreExecute(ctx, policy.ExecuteContext{Line: line, Dir: project})
	if refusal := d.chain.Settle(ctx, v, chain.Subject{Hook: policy.PreExecute, Resource: line}); refusal != nil {
		return refusal.Reason
	}
	return ""
}

func TestLearning(t *testing.T) {
	d := newDesk(t, Options{})
	s := d.Session("")
	for i := range learnAfter {
		if early := s.Learned(); len(early) > 0 {
			t.Fatalf("after %d approvals: %v", i, early)
		}
		d.run(fmt.Sprint("npm install p", i))
		d.run("rm -rf build")
	}
	d.run("npm install more")
	if last := d.asked[len(d.asked)-1].Questions[0]; !strings.Contains(last.Reason, "approved 3 times") || last.Risk != "medium" {
		t.Errorf("the fourth ask is %+v", last)
	}
	learned := s.Learned()
	if fmt.Sprint(learned, s.Learned()) != "[Bash(prefix:npm install)] []" {
		t.Fatalf("learned %v", learned)
	}
	if err := s.AddRule(learned[0]); err != nil || s.Judge(bash("npm install z")).Decision != permission.Allow {
		t.Errorf("the rule does not hold: %v", err)
	}
	if d.Session("other").Judge(bash("npm install z")).Decision != permission.Ask {
		t.Error("the rule holds in another session")
	}
	d.run("make")
	d.run("make")
	d.answer.Outcome = approval.Deny
	d.run("make")
	if h := s.History(); h.Approved != 9 || h.Rejected != 1 || h.Approvals["Bash(prefix:make)"] != 0 {
		t.Errorf("the history is %+v", h)
	}
	if d.opts.Memory.Forget(""); d.Session("").Judge(bash("npm install z")).Decision != permission.Ask {
		t.Error("the rule outlives its session")
	}
}

func TestSessionRulesAreBounded(t *testing.T) {
	s := newChecker(t, Options{}).Session("")
	for i := range 2 * maxSessionRules {
		if err := s.AddRule(permission.Rule{Decision: permission.Allow, Tool: fmt.Sprint("T", i/2)}); err != nil {
			t.Fatal(err)
		}
	}
	if s.AddRule(permission.Rule{Decision: permission.Allow, Tool: "OneMore"}) == nil {
		t.Error("a rule past the limit was added")
	}
	if s.SetMode("fast") == nil || s.SetMode(permission.ModeBypass) != nil || s.Mode() != permission.ModeBypass || s.Judge(bash("make")).Decision != permission.Allow {
		t.Error("the mode did not change as it should")
	}
}

func TestDenialsWarnAndThenStop(t *testing.T) {
	d := newDesk(t, Options{}, "deny Bash(prefix:rm)", "allow Bash(ls)")
	for range 20 {
		d.chain.PreExecute(t.Context(), policy.ExecuteContext{Line: "rm a", DryRun: true})
	}
	d.run("rm a")
	d.run("ls")
	for n := 2; n <= StopAfter; n++ {
		reason := d.run("rm a")
		if strings.Contains(reason, "in a row") != (n > warnAfter && n < StopAfter) || strings.Contains(reason, "stop") != (n == StopAfter) {
			t.Errorf("denial %d: %s", n, reason)
		}
	}
	if h := d.Session("").History(); h.Denials != 10 || h.InARow != 9 || h.LastTool != permission.Bash || h.LastInput != "rm a" {
		t.Errorf("the history is %+v", h)
	}
	d.run("ls")
	d.run("ls")
	if len(d.asked) != 1 {
		t.Errorf("after the stop, %d allowed calls were asked about, want only the first", len(d.asked))
	}
}

func TestAlwaysCoversOnlyItsOwnKind(t *testing.T) {
	d := newDesk(t, Options{})
	d.answer.Scope = approval.Session
	for i, step := range []struct {
		line string
		asks int
	}{{"npm test", 1}, {"npm test x", 1}, {"npm test; make", 2}, {"rm -rf a", 3}, {"rm -rf a", 3}, {"rm -rf b", 4}} {
		if reason := d.run(step.line); reason != "" || len(d.asked) != step.asks {
			t.Fatalf("step %d: %d asks, %q", i, len(d.asked), reason)
		}
	}
}

func TestUpdatedInputNeverLetsTheOriginalRun(t *testing.T) {
	d := newDesk(t, Options{})
	d.answer.UpdatedInput = "make -n"
	if reason := d.run("make"); !strings.Contains(reason, "use this instead: make -n") {
		t.Errorf("got %q", reason)
	}
}

type fixedClassifier struct {
	decision permission.Decision
	err      error
}

func (c fixedClassifier) Decide(context.Context, permission.Call) (permission.Decision, string, error) {
	return c.decision, "so", c.err
}

func TestClassifierDecidesOnlyRoutineAsks(t *testing.T) {
	for _, row := range []struct {
		classifier fixedClassifier
		line       string
		want       permission.Decision
	}{
		{fixedClassifier{decision: permission.Allow}, "make", permission.Allow},
		{fixedClassifier{decision: permission.Deny}, "make", permission.Deny},
		{fixedClassifier{decision: "maybe"}, "make", permission.Ask},
		{fixedClassifier{permission.Allow, errors.New("down")}, "make", permission.Ask},
		{fixedClassifier{decision: permission.Allow}, "make; rm -rf x", permission.Ask},
		{fixedClassifier{decision: permission.Allow}, "$x", permission.Ask},
		{fixedClassifier{decision: permission.Allow}, "git commit", permission.Ask},
		{fixedClassifier{decision: permission.Allow}, "rm -rf /", permission.Deny},
	} {
		s := newChecker(t, Options{Classifier: row.classifier}, "ask Bash(prefix:git)").Session("")
		if v := s.Check(t.Context(), bash(row.line)); v.Decision != row.want {
			t.Errorf("%v on %s: got %s", row.classifier, row.line, v.Decision)
		}
	}
}

func TestHooks(t *testing.T) {
	d := newDesk(t, Options{Mode: permission.ModePlan}, "deny Bash(prefix:rm)", "deny WebFetch(domain:bad.test)")
	if d.chain.Has(policy.PreVFS) || d.chain.Has(policy.PostVFS) || newDesk(t, Options{}).chain.Has(policy.PreCommand) {
		t.Error("the checker takes a hook that it does not need")
	}
	for program, want := range map[string]bool{"/bin/rm": false, "ls": true} {
		if v := d.chain.PreCommand(t.Context(), policy.CommandContext{Argv: []string{program}}); v.Clear() != want {
			t.Errorf("%s: %+v", program, v)
		}
	}
	for request, want := range map[[2]string]bool{{"GET", "a.bad.test"}: false, {"GET", "good.test"}: true, {"POST", "good.test"}: false} {
		if v := d.chain.PreNetwork(t.Context(), policy.NetworkContext{Method: request[0], Host: request[1], Port: 443}); v.Clear() != want {
			t.Errorf("%s: %+v", request, v)
		}
	}
}
