package dispatcher

import (
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var namesUnknown = &rules.PathRule{Effect: rules.Deny, Pattern: "with hard links", Reason: "the file's other names could not be found"}

var onceHidden = &rules.PathRule{Effect: rules.Hide, Pattern: "by a former hard link", Reason: "it was a hard link to a file that may not be read"}

// judgeHardLinks adds to t's decision what the rules say about the file's other names in its mount. A name
// that limits reading goes on counting: an editor saves by renaming a new file over it, and leaves the old
// content under the others.
func (v *View) judgeHardLinks(t *target, q ruleset.Query) {
	links := t.attr.Links
	if links == nil || v.policy.Paths.IsEmpty() {
		return
	}
	if limitsReading(t.Decision) && len(t.aliases) == 0 {
		links.Remember(t.inner)
	}
	if t.Hidden != nil {
		return
	}
	names, err := links.Names()
	if err != nil {
		t.Read, t.Write = ruleset.Ruling{Deny: namesUnknown}, ruleset.Ruling{Deny: namesUnknown}
		return
	}
	for _, name := range names {
		if name == t.inner {
			continue
		}
		other := v.decideLink(t, name, q)
		if limitsReading(other) {
			links.Remember(name)
		}
		t.Decision = restrict(t.Decision, other)
	}
	for _, name := range links.Remembered() {
		if name == t.inner || slices.Contains(names, name) {
			continue
		}
		former := v.decideLink(t, name, q)
		if former.Waived { // which speaks of the file that has the name now
			former.Hidden = onceHidden
		}
		t.Decision = restrict(t.Decision, ruleset.Decision{Hidden: former.Hidden, Read: former.Read})
	}
}

func limitsReading(d ruleset.Decision) bool { return d.Hidden != nil || !d.Read.Allows() }

// decideLink is the decision on another name of t's file.
func (v *View) decideLink(t *target, name string, q ruleset.Query) ruleset.Decision {
	other := v.decide(ruleset.Query{Path: path.Join(t.vol.Prefix, name), Argv: q.Argv})
	if other.Mode == mounts.Read {
		other.Write.Deny = shownReadOnly
	}
	if q.Call == policy.CallUnlink { // which leaves the other name as it is
		other.Write = ruleset.Ruling{}
	}
	return other
}

// restrict returns d with what also holds for another name or spelling of the same file.
func restrict(d, other ruleset.Decision) ruleset.Decision {
	switch {
	case d.Hidden != nil:
		return d
	case other.Hidden != nil:
		return other
	}
	d.Read, d.Write, d.Waived = d.Read.And(other.Read), d.Write.And(other.Write), d.Waived || other.Waived
	return d
}

// decideAnySpelling is Judge, with the rules on other spellings where the name's directory ignores case.
func (v *View) decideAnySpelling(q ruleset.Query) ruleset.Decision {
	d := v.policy.Paths.Judge(q)
	if d.Hidden != nil || v.policy.Paths.IsEmpty() || !v.d.mayIgnoreCase(q.Path) {
		return d
	}
	other := v.policy.Paths.Caseless().Judge(q)
	both := restrict(d, other)
	if v.escapesReview(q) {
		both.Write = both.Write.And(ruleset.Ruling{Deny: reviewRespelt})
	}
	if other.Mode == mounts.Read {
		both.Mode = mounts.Read
	}
	if both.Hidden == nil && both.Read.Equal(d.Read) && both.Write.Equal(d.Write) && both.Mode == d.Mode && both.Waived == d.Waived {
		return d
	}
	if v.d.ignoresCase(q.Path) {
		return both
	}
	return d
}

var reviewRespelt = &rules.PathRule{
	Effect: rules.DenyWrite, Pattern: "in another spelling", Reason: "this directory takes the name for a review path: spell it as the rule does",
}

// escapesReview reports whether only another spelling of a name is, or leads to, a review path. The layer
// that keeps those aside goes by the exact one.
func (v *View) escapesReview(q ruleset.Query) bool {
	exact, caseless := v.policy.Paths.Review(q.Path, q.Dir), v.policy.Paths.Caseless().Review(q.Path, q.Dir)
	return caseless.Rule != nil && exact.Rule == nil || caseless.LeadsOn && !exact.LeadsOn
}

// beneathAnySpelling is the like for Beneath.
func (v *View) beneathAnySpelling(name string) ruleset.Ruling {
	q := ruleset.Query{Path: name, Argv: v.caller.Argv}
	ruling := v.policy.Paths.Beneath(q)
	if !v.d.mayIgnoreCase(name) {
		return ruling
	}
	both := ruling.And(v.policy.Paths.Caseless().Beneath(q))
	if both.Equal(ruling) || !v.d.ignoresCase(name) {
		return ruling
	}
	return both
}

// sameBeneath is the like for SameBeneath.
func (v *View) sameBeneath(a, b string) bool {
	if !v.policy.Paths.SameBeneath(a, b, v.caller.Argv) {
		return false
	}
	if !v.d.mayIgnoreCase(a) && !v.d.mayIgnoreCase(b) {
		return true
	}
	caseless := v.policy.Paths.Caseless()
	return caseless.SameBeneath(a, b, v.caller.Argv) && caseless.SameReviewsBeneath(a, b)
}
