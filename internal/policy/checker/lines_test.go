package checker

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const project = "/home/u/project"

// checker takes rules written as "allow Bash" or, with a source, "user deny Bash".
func newChecker(t testing.TB, opts Options, written ...string) *Checker {
	t.Helper()
	opts.Roots = ruleset.Roots{Project: project, Home: "/home/u"}
	for _, text := range written {
		source := permission.SourceProject
		for s := permission.SourceUser; s <= permission.SourceSession; s++ {
			if rest, ok := strings.CutPrefix(text, s.String()+" "); ok {
				source, text = s, rest
			}
		}
		text, untrusted := strings.CutPrefix(text, "untrusted ")
		decision, text, _ := strings.Cut(text, " ")
		rule, err := permission.ParseRule(text, permission.Decision(decision), source)
		if err != nil {
			t.Fatal(err)
		}
		rule.Untrusted = untrusted
		opts.Rules = append(opts.Rules, rule)
	}
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func bash(line string) permission.Call {
	return permission.Call{Tool: permission.Bash, Resource: line, Dir: project}
}

func labelledLines(t testing.TB) map[string][]string {
	data, err := os.ReadFile("testdata/lines.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines, label := map[string][]string{}, ""
	for line := range strings.SplitSeq(string(data), "\n") {
		switch {
		case line == "" || line[0] == '#':
		case line[0] == '[' && !strings.Contains(line, " "):
			label = strings.Trim(line, "[]")
		default:
			lines[label] = append(lines[label], strings.ReplaceAll(line, "⏎", "\n"))
		}
	}
	return lines
}

func labelOf(v Verdict) string {
	switch {
	case v.Decision == permission.Deny:
		return "forbidden"
	case v.Decision == permission.Ask && slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Danger == "" }):
		return "unclear"
	case v.Decision == permission.Ask:
		return "dangerous"
	case v.Risk == RiskLow:
		return "reads"
	}
	return "ordinary"
}

func TestLabelledLines(t *testing.T) {
	open, plan, unruled := newChecker(t, Options{}, "allow Bash"), newChecker(t, Options{Mode: permission.ModePlan}), newChecker(t, Options{})
	total := 0
	for label, lines := range labelledLines(t) {
		t.Logf("%s: %d", label, len(lines))
		total += len(lines)
		for _, line := range lines {
			if v := open.Judge(bash(line)); labelOf(v) != label {
				t.Errorf("%q is judged %s, want %s: %s", line, labelOf(v), label, v.Reason())
			}
			if v := plan.Judge(bash(line)); (v.Decision == permission.Allow) != (label == "reads") {
				t.Errorf("%q in plan mode: %s: %s", line, v.Decision, v.Reason())
			}
			// Following every suggestion must never let a dangerous line through.
			var suggested []string
			for _, rule := range unruled.Judge(bash(line)).Suggestions() {
				suggested = append(suggested, "allow "+rule)
			}
			if v := newChecker(t, Options{}, suggested...).Judge(bash(line)); v.Decision == permission.Allow && label != "reads" && label != "ordinary" {
				t.Errorf("%q is allowed by %q", line, suggested)
			}
		}
	}
	if total < 200 {
		t.Errorf("only %d lines were read", total)
	}
}

func FuzzLine(f *testing.F) {
	for _, lines := range labelledLines(f) {
		f.Add(lines[0])
		f.Add(lines[len(lines)-1])
	}
	c := newChecker(f, Options{}, "deny Bash")
	f.Fuzz(func(t *testing.T, line string) {
		if v := c.Judge(bash(line)); v.Decision != permission.Deny {
			t.Errorf("%q got past a deny of every line: %s", line, v.Decision)
		}
	})
}

func FuzzRule(f *testing.F) {
	for _, seed := range []string{"*", "Bash(prefix:npm)", "Bash(git * main)", "Edit(//a/**)", "WebFetch(domain:a.test)", "X(a:b)", "Bash("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rule, err := permission.ParseRule(text, permission.Deny, permission.SourceUser)
		if err != nil {
			return
		}
		if again, err := permission.ParseRule(rule.String(), permission.Deny, permission.SourceUser); err != nil || again != rule {
			t.Errorf("%q prints as %q, which reads as %v, %v", text, rule, again, err)
		}
		if c, err := New(Options{Rules: []permission.Rule{rule}}); err == nil {
			c.Judge(permission.Call{Tool: rule.Tool, Resource: "a"})
		}
	})
}
