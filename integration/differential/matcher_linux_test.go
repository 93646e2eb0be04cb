package differential

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// covers is the reference matcher. It takes a pattern and a path, both cut at the slashes.
func covers(pattern, name []string) bool {
	if len(pattern) == 0 || len(name) == 0 {
		return len(pattern) == 0
	}
	if pattern[0] == "**" {
		return covers(pattern[1:], name) || covers(pattern, name[1:])
	}
	matches, _ := path.Match(pattern[0], name[0])
	return matches && covers(pattern[1:], name[1:])
}

// matchesWhole is covers without the subtree.
func matchesWhole(pattern, name []string) bool {
	const end = "\x00"
	return covers(append(slices.Clip(pattern), end), append(slices.Clip(name), end))
}

func parts(name string) []string {
	return strings.FieldsFunc(name, func(r rune) bool { return r == '/' })
}

// With nobody to answer, an ask refuses as a deny does.
var (
	onReading = []rules.Effect{rules.Hide, rules.Deny, rules.Ask}
	onWriting = []rules.Effect{rules.Hide, rules.Deny, rules.Ask, rules.DenyWrite, rules.AskWrite}
)

type ruleSet []rules.PathRule

func randomPattern(r *rand.Rand) string {
	two := "/" + randomName(r) + "/" + randomName(r)
	either := "{" + randomName(r) + "," + randomName(r) + "}"
	patterns := []string{
		randomName(r), randomPath(r), two, "/*" + randomPath(r), "/**" + two,
		"/" + randomName(r) + "/**/" + randomName(r), "/[ab]/?/" + randomName(r),
		either, "/" + either + randomPath(r), "/{" + two[1:] + "," + randomName(r) + "}",
	}
	return patterns[r.IntN(len(patterns))]
}

// randomRules aims most exceptions and shows beneath the rule before them, where they bear on it.
func randomRules(r *rand.Rand, effects []rules.Effect) (set ruleSet) {
	for range r.IntN(5) {
		rule := rules.PathRule{Effect: effects[r.IntN(len(effects))], Pattern: randomPattern(r)}
		set = append(set, rule)
		inner := randomPattern(r)
		if path.IsAbs(rule.Pattern) && r.IntN(3) > 0 {
			inner = rule.Pattern + "/" + randomName(r)
		}
		switch draw := r.IntN(3); {
		case draw == 0:
			set = append(set, rules.PathRule{Effect: rule.Effect, Pattern: "!" + inner})
		case draw == 1 && rule.Effect == rules.Hide:
			set = append(set, rules.PathRule{Effect: rules.Show, Pattern: inner})
		}
	}
	return set
}

func (set ruleSet) String() (text string) {
	for _, rule := range set {
		text += rule.String() + "; "
	}
	return text
}

// A clause is one alternative of a rule.
type clause struct {
	effect            rules.Effect
	exception, byName bool
	pattern           []string
}

// clauses are in the order of their rules.
type clauses []clause

func (set ruleSet) clauses() (all clauses) {
	for _, rule := range set {
		text, exception := strings.CutPrefix(rule.Pattern, "!")
		before, rest, _ := strings.Cut(text, "{")
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			c := clause{rule.Effect, exception, !path.IsAbs(text), parts(before + choice + after)}
			if c.byName {
				c.pattern = append([]string{"**"}, c.pattern...)
			}
			all = append(all, c)
		}
	}
	return all
}

// depth is that of the literal anchor.
func (c clause) depth() int {
	return slices.IndexFunc(append(slices.Clip(c.pattern), "*"), func(part string) bool { return strings.ContainsAny(part, "*?[") })
}

// leadsThrough reports whether the pattern spells out the name, and goes on.
func (c clause) leadsThrough(name []string) bool {
	for n := 1; n < len(c.pattern); n++ {
		if c.pattern[n-1] != "**" && matchesWhole(c.pattern[:n], name) {
			return true
		}
	}
	return false
}

// mayLeadThrough is leadsThrough, or reaches the name by way of "**".
func (c clause) mayLeadThrough(name []string) bool {
	anyDepth := slices.Index(c.pattern, "**")
	return c.leadsThrough(name) || anyDepth >= 0 && covers(c.pattern[:anyDepth], name)
}

func (c clause) cancels(earlier clause) bool { return c.exception && c.effect == earlier.effect }

func (c clause) reopens(hide clause) bool {
	return c.effect == rules.Show && !hide.byName && c.depth() > hide.depth()
}

// inForce reports whether the i'th clause covers the name, with no exception after it.
func (all clauses) inForce(i int, name []string) bool {
	return !all[i].exception && covers(all[i].pattern, name) &&
		!slices.ContainsFunc(all[i+1:], func(c clause) bool { return c.cancels(all[i]) && covers(c.pattern, name) })
}

// restricts reports whether a rule other than a hide has one of the effects on the name.
func (all clauses) restricts(name []string, effects []rules.Effect) bool {
	for i, c := range all {
		if c.effect != rules.Hide && slices.Contains(effects, c.effect) && all.inForce(i, name) {
			return true
		}
	}
	return false
}

type visibility int

const (
	visible visibility = iota
	// wayIn is hidden as a file. As a directory it can be listed and not changed.
	wayIn
	hidden
)

func (all clauses) visibility(name []string) visibility {
	if len(name) > 1 && all.visibility(name[:len(name)-1]) == hidden {
		return hidden
	}
	v := visible
	for i, hide := range all {
		switch {
		case hide.effect != rules.Hide || !all.inForce(i, name):
		case slices.ContainsFunc(all, func(c clause) bool { return c.reopens(hide) && covers(c.pattern, name) }):
		case slices.ContainsFunc(all, func(c clause) bool { return c.reopens(hide) && c.mayLeadThrough(name) }),
			slices.ContainsFunc(all[i+1:], func(c clause) bool { return c.cancels(hide) && c.leadsThrough(name) }):
			v = wayIn
		default:
			return hidden
		}
	}
	return v
}

// reachesBeneath reports whether a rule treats what lies beneath the name otherwise than elsewhere.
func (all clauses) reachesBeneath(name []string) bool {
	return slices.ContainsFunc(all, func(c clause) bool {
		if c.exception || c.effect == rules.Show {
			return covers(c.pattern, name) || c.mayLeadThrough(name)
		}
		if c.pattern[0] == "**" {
			return c.leadsThrough(name) || !c.byName && covers(c.pattern[:2], name)
		}
		return c.mayLeadThrough(name)
	})
}
