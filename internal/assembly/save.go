package assembly

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/pathrule"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A saver turns an answer into the narrowest rule that gives it.
type saver struct{ w *Workspace }

var _ approval.Saver = saver{}

func (s saver) Rules(r approval.Request, outcome approval.Outcome) (lines []string, err error) {
	additions, err := s.additions(r, outcome)
	for _, a := range additions {
		lines = append(lines, a.String())
	}
	return lines, err
}

func (s saver) Save(r approval.Request, outcome approval.Outcome) (enforce func() error, err error) {
	additions, err := s.additions(r, outcome)
	if err != nil {
		return nil, err
	}
	return func() error {
		_, err := s.w.Reload()
		return err
	}, s.w.settings.Save(additions...)
}

func (s saver) additions(r approval.Request, outcome approval.Outcome) (all []config.Addition, err error) {
	allow := outcome == approval.Allow
	for _, q := range r.Questions {
		var found []config.Addition
		switch {
		case allow && s.comesFromAbove(q):
			return nil, fmt.Errorf("the rule %s stands in a file further up, and only that file can change it", q.Rule)
		case r.IsHost:
			found = append(found, hostAddition(q.Rule, allow))
		case q.Policy == pathrule.Policy:
			found = s.pathAdditions(r, q, allow)
		case q.Policy == shell.CommandsPolicy && len(r.Argv) > 0:
			found = append(found, commandAddition(r.Argv, allow))
		case q.Policy == checker.PolicyName && q.Suggestion != "":
			found = append(found, config.Addition{Keys: [2]string{"permissions", string(outcome)}, Entry: q.Suggestion})
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no rule can answer for %s (%s): answer for the session instead", q.Policy, q.Rule)
		}
		all = append(all, found...)
	}
	return slices.Compact(all), nil
}

func (s saver) comesFromAbove(q policy.Question) bool {
	return slices.ContainsFunc(s.w.settings.Above, func(f *config.File) bool { return strings.Contains(q.Rule, "("+f.Name+":") })
}

func hostAddition(target string, allow bool) config.Addition {
	if allow {
		return config.Addition{Keys: [2]string{"network", "allowed_domains"}, Entry: target}
	}
	return config.Addition{Keys: [2]string{"network", "denied_domains"}, Entry: target}
}

func commandAddition(argv []string, allow bool) config.Addition {
	if allow {
		return config.Addition{Keys: [2]string{"commands", "ask"}, Entry: "!" + safetext.Join(argv)}
	}
	return config.Addition{Keys: [2]string{"commands", "deny"}, Entry: safetext.Join(argv)}
}

// pathAdditions covers those of a request's paths that the question's rule asks about.
func (s saver) pathAdditions(r approval.Request, q policy.Question, allow bool) (all []config.Addition) {
	add := func(effect rules.Effect, pattern string) {
		all = append(all, config.Addition{Keys: [2]string{"paths", effect.String()}, Entry: pattern})
	}
	for _, name := range r.Paths {
		rule, pattern := s.w.askRuleAt(name, q), s.w.patternOf(name)
		switch onlyReads := r.Tool == "read"; {
		case rule == nil:
		case allow && onlyReads:
			add(rule.Effect, "!"+pattern)
			add(rules.AskWrite, pattern)
		case allow:
			add(rule.Effect, "!"+pattern)
		case rule.Effect == rules.Ask && r.Tool != "write":
			add(rules.Deny, pattern)
		default:
			add(rules.DenyWrite, pattern)
		}
	}
	return all
}

func (w *Workspace) askRuleAt(name string, q policy.Question) *rules.PathRule {
	for _, s := range w.allSeats.All() {
		for _, dir := range []bool{false, true} {
			for _, rule := range s.slot.Load().Paths.Judge(ruleset.Query{Path: name, Dir: dir}).Write.Asks {
				if pathrule.Question(rule).Rule == q.Rule {
					return rule
				}
			}
		}
	}
	return nil
}

// patternOf returns the pattern that matches one path and no other.
func (w *Workspace) patternOf(name string) string { return patternOf(w.Root(), name) }

func patternOf(root, name string) string {
	if inner, ok := posix.Within(root, name); ok && root != "/" && inner != "/" {
		return "." + ruleset.Escape(inner)
	}
	return ruleset.Escape(name)
}
