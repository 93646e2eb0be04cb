package dispatcher

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// An Outcome is what a call would meet.
type Outcome string

// The outcomes.
const (
	Allowed  Outcome = "allow"
	Hidden   Outcome = "hidden"
	Denied   Outcome = "deny"
	Asked    Outcome = "ask"
	ReadOnly Outcome = "read-only"
)

// An Explanation is the verdict on reading or writing a path. It can reveal a hidden path,
// so it is for the person who owns the workspace and not for the agent.
type Explanation struct {
	Outcome Outcome
	// Path is the file that the name leads to, with links resolved.
	Path string
	// Rule is the path rule behind the outcome, if one is. Otherwise Policy names the hook's.
	Rule   *rules.PathRule
	Policy string
	Reason string
	// Prefix and Mode describe the mount that holds Path; Prefix is "" if none does.
	Prefix string
	Mode   mounts.Mode
	// Waived is set if a rule would apply, but a waiver lifts it for now.
	Waived bool
}

// Explain says what opening name for reading or writing would meet, whether or not the file
// exists. It consults the pre hooks, but opens nothing, asks nobody and records nothing.
func (v *View) Explain(name string, write bool) (_ Explanation, err error) {
	v = v.current()
	defer blame(&err, "explain", name)
	at, err := v.resolveMissing(name, follow)
	if err != nil {
		return Explanation{}, err
	}
	c := call{kind: policy.CallOpen, at: at, write: write, ruling: at.Read}
	if write {
		c.ruling = at.Write
		if !at.exists {
			c.kind, c.creates = policy.CallCreate, true
		}
	}
	e := Explanation{Outcome: Allowed, Path: cmp.Or(at.buried, at.path), Mode: v.mode(&at), Waived: at.Waived}
	if at.vol != nil {
		e.Prefix = at.vol.Prefix
	}
	if at.Hidden != nil {
		return e.byRule(Hidden, at.Hidden), nil
	}
	if c.ruling.Deny != nil {
		return e.byRule(Denied, c.ruling.Deny), nil
	}

	switch verdict := v.preVerdict(&c); {
	case verdict.Refusal != nil:
		e.Outcome, e.Policy, e.Reason = Denied, verdict.Refusal.Policy, verdict.Refusal.Reason
	case len(c.ruling.Asks) > 0:
		return e.byRule(Asked, c.ruling.Asks[0]), nil
	case len(verdict.Questions) > 0:
		e.Outcome, e.Policy, e.Reason = Asked, verdict.Questions[0].Policy, verdict.Questions[0].Reason
	case write && e.Mode < mounts.Write:
		e.Outcome, e.Reason = ReadOnly, "the mount is read-only"
	}
	return e, nil
}

func (e Explanation) byRule(outcome Outcome, rule *rules.PathRule) Explanation {
	e.Outcome, e.Rule, e.Policy, e.Reason = outcome, rule, pathrule.Policy, rule.Reason
	return e
}

// Rule returns the path that name leads to and what the rules say about it, for a caller
// that judges a command by its operands. The file and its directories may be missing.
// It consults no hook and records nothing.
func (v *View) Rule(name string, followLast bool) (resolved string, d ruleset.Decision, err error) {
	v = v.current()
	defer blame(&err, "resolve", name)
	last := noFollow
	if followLast {
		last = follow
	}
	t, err := v.resolveMissing(name, last)
	return t.path, t.Decision, err
}

// HidesName reports whether a clean path would be hidden as a directory, without a look at what is there.
func (v *View) HidesName(name string) bool {
	return v.current().decide(ruleset.Query{Path: name, Dir: true}).Hidden != nil
}

// resolveMissing is resolve, taking missing directories to be plain ones.
func (v *View) resolveMissing(name string, last lastLink) (target, error) {
	t, err := v.resolve(name, last)
	if errors.Is(err, fs.ErrNotExist) && name != "" {
		dir, base := path.Split(strings.TrimRight(name, "/"))
		t, err = v.resolveMissing(cmp.Or(dir, "/"), follow)
		if err != nil || t.Hidden != nil {
			return t, err
		}
		t.path, t.exists, t.wantsDir = path.Join(t.path, base), false, strings.HasSuffix(name, "/")
		t.vol, t.inner = v.d.find(t.path)
		for i, alias := range t.aliases {
			t.aliases[i] = path.Join(alias, base)
		}
	}
	if err == nil && !t.exists && t.Hidden == nil {
		v.judge(&t, t.wantsDir)
	}
	return t, err
}
