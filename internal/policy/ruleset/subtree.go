package ruleset

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Beneath rules on replacing or removing everything under the directory q.Path, whatever
// exists there now. It counts the rules whose patterns lead through that very directory,
// as .claude/settings.json leads through .claude. Those that match at any depth are left
// out, since they would forbid every move; compare what exists with [Set.SameBeneath].
func (s *Set) Beneath(q Query) Ruling {
	if s == nil {
		return Ruling{}
	}
	q.Dir = true
	var memory scratch
	at, _ := s.scan(q, &memory)

	var ruling Ruling
	for _, n := range at.states {
		if n.loops {
			continue
		}
		for _, e := range n.beneath {
			switch {
			case e.byName || !e.inForce(at.matched) || !e.binds(q.Argv):
			case e.rule.Effect == rules.Hide || e.rule.Effect == rules.Show && e.rule.Mode == mounts.Read:
				ruling = ruling.And(Ruling{Deny: e.rule})
			case e.covers(true):
				ruling = ruling.And(e.ruling())
			}
		}
	}
	return ruling
}

// SameBeneath reports whether every path under directory a is judged as its counterpart
// under b is. If not, a move from one to the other must be judged file by file.
func (s *Set) SameBeneath(a, b string, argv []string) bool {
	if s == nil {
		return true
	}
	var memoryA, memoryB scratch
	atA, _ := s.scan(Query{Path: a, Dir: true, Argv: argv}, &memoryA)
	atB, _ := s.scan(Query{Path: b, Dir: true, Argv: argv}, &memoryB)
	return sameSet(atA.states, atB.states) && sameSet(atA.matched, atB.matched)
}

func sameSet[T comparable](a, b []T) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(x T) bool { return !slices.Contains(b, x) })
}

// Reaching returns a rule that could apply to a program's call on the directory or on anything in it, or nil.
func (s *Set) Reaching(dir string) *rules.PathRule {
	for _, set := range []*Set{s, s.reviews()} {
		var memory scratch
		at, _ := set.scan(Query{Path: dir, Dir: true}, &memory)
		candidates := at.matched
		for _, n := range at.states {
			candidates = slices.Concat(candidates, n.beneath)
		}
		for _, e := range candidates {
			onlyShows := e.rule.Effect == rules.Show && e.rule.Mode == 0
			if e.inForce(at.matched) && e.binds(nil) && !onlyShows {
				return e.rule
			}
		}
	}
	return nil
}
