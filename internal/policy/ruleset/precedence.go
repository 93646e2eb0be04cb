package ruleset

import (
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func (e *entry) binds(argv []string) bool {
	return e.rule.Command == nil || len(argv) > 0 && e.rule.Command(argv)
}

// cancels reports whether e is an exception to other.
func (e *entry) cancels(other *entry) bool {
	return e.exception && e.layer == other.layer && e.rule.Effect == other.rule.Effect && e.order > other.order
}

// reopens reports whether e is a show that beats hide.
func (e *entry) reopens(hide *entry) bool {
	return e.rule.Effect == rules.Show && !e.exception && e.layer == hide.layer && !hide.byName && e.depth > hide.depth
}

// inForce reports whether e is a rule that none of the matched exceptions cancels.
func (e *entry) inForce(matched []*entry) bool {
	for _, other := range matched {
		if other.cancels(e) {
			return false
		}
	}
	return !e.exception
}

func (e *entry) reopened(matched []*entry) bool {
	for _, show := range matched {
		if show.reopens(e) && show.inForce(matched) {
			return true
		}
	}
	return false
}

// opensBeneath reports whether a show or an exception to this hide leads on from here.
// An exception that could match at any depth opens no way, or "!**/x" would reveal the
// name of every hidden directory.
func (e *entry) opensBeneath(states []*node) bool {
	for _, n := range states {
		for _, other := range n.beneath {
			if other.reopens(e) || other.cancels(e) && !other.byName && !n.loops {
				return true
			}
		}
	}
	return false
}

func (e *entry) denies() bool { return e.rule.Effect == rules.Deny || e.rule.Effect == rules.DenyWrite }

func (e *entry) covers(write bool) bool {
	effect := e.rule.Effect
	return effect == rules.Deny || effect == rules.Ask || write && (effect == rules.DenyWrite || effect == rules.AskWrite)
}

func (e *entry) beats(other *entry) bool {
	if mine, theirs := e.byName && e.denies(), other.byName && other.denies(); mine != theirs {
		return mine
	}
	if e.depth != other.depth {
		return e.depth > other.depth
	}
	if e.denies() != other.denies() {
		return e.denies()
	}
	return e.order < other.order
}

// strongest returns the entry that decides an access within one layer, or nil.
func strongest(matched []*entry, layer int, write bool) *entry {
	var best *entry
	for _, e := range matched {
		if e.layer == layer && e.covers(write) && e.inForce(matched) && (best == nil || e.beats(best)) {
			best = e
		}
	}
	return best
}

func (e *entry) ruling() Ruling {
	switch {
	case e == nil:
		return Ruling{}
	case e.denies():
		return Ruling{Deny: e.rule}
	}
	return Ruling{Asks: e.alone}
}

// shownMode returns the mode of a layer's deepest show; of equals, the weakest.
func shownMode(matched []*entry, layer int) mounts.Mode {
	var mode mounts.Mode
	depth := -1
	for _, e := range matched {
		if e.layer != layer || e.rule.Effect != rules.Show || e.rule.Mode == 0 || !e.inForce(matched) {
			continue
		}
		if e.depth > depth || e.depth == depth && e.rule.Mode < mode {
			mode, depth = e.rule.Mode, e.depth
		}
	}
	return mode
}
