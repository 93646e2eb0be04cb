package ruleset

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A Review is what the review rules say about one path.
type Review struct {
	// Rule covers the path, if one does.
	Rule *rules.PathRule
	// Asked is set if a change there needs approval, which then takes the place of a review.
	Asked bool
	// LeadsOn is set if a pattern leads through this very name, as .claude/skills does through .claude.
	LeadsOn bool
}

// compileReviews keeps the rules that bear on a review. They have been parsed once, so it cannot fail.
func compileReviews(roots Roots, layers []Layer) *Set {
	var kept []Layer
	for _, layer := range layers {
		bears := func(rule rules.PathRule) bool {
			return rule.Effect == rules.Review || rule.Effect == rules.Ask || rule.Effect == rules.AskWrite
		}
		kept = append(kept, Layer{Paths: slices.DeleteFunc(slices.Clone(layer.Paths), func(rule rules.PathRule) bool { return !bears(rule) })})
	}
	set, _ := compile(roots, kept, true)
	return set
}

// Review judges a path by the review rules. The first call compiles them.
func (s *Set) Review(path string, dir bool) (r Review) {
	var memory scratch
	at, _ := s.reviews().scan(Query{Path: path, Dir: dir}, &memory)
	for _, e := range at.matched {
		switch {
		case !e.inForce(at.matched):
		case e.rule.Effect != rules.Review:
			r.Asked = true
		case r.Rule == nil:
			r.Rule = e.rule
		}
	}
	leadsOn := func(e *entry) bool { return e.rule.Effect == rules.Review && !e.byName && e.inForce(at.matched) }
	r.LeadsOn = slices.ContainsFunc(at.states, func(n *node) bool { return !n.loops && slices.ContainsFunc(n.beneath, leadsOn) })
	return r
}

// SameReviewsBeneath is [Set.SameBeneath] for the review rules.
func (s *Set) SameReviewsBeneath(a, b string) bool { return s.reviews().SameBeneath(a, b, nil) }
