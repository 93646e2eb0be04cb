package ruleset

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A Query is a path to be judged.
type Query struct {
	// Path is clean and absolute.
	Path string
	// Dir is set for a directory, and for a symbolic link, which may lead to one.
	Dir bool
	// Argv is the built-in command that makes the call, if one does.
	Argv []string
	// From is set if a rename is putting the file at that path here.
	From string
	// Call is set for a change to an existing file, for a waiver to tell one kind from another.
	Call policy.Call
}

// A Decision is what the rules say about one path.
type Decision struct {
	// Hidden is the rule that hides the path, if one does. The other fields are then unset.
	Hidden *rules.PathRule
	// WayIn is set for a directory that would be hidden but leads to something shown.
	// It can be listed; Write denies it.
	WayIn       bool
	Read, Write Ruling
	// Mode is that of the deepest show which gives one, or 0. It replaces the mode that a
	// profile gave to the mount if Lifts is set, and otherwise can only lower it.
	Mode  mounts.Mode
	Lifts bool
	// Waived is set if a waiver lifted a rule. The decision may then change at any time.
	Waived bool
}

// A Ruling is the verdict on one kind of access. The zero value allows it.
type Ruling struct {
	Deny *rules.PathRule
	// Asks holds the rules that each need approval; it is empty if Deny is set.
	Asks []*rules.PathRule
}

// Allows reports whether the access needs nobody's word.
func (r Ruling) Allows() bool { return r.Deny == nil && len(r.Asks) == 0 }

// Equal reports whether the same rules stand behind both rulings.
func (r Ruling) Equal(other Ruling) bool {
	return r.Deny == other.Deny && slices.Equal(r.Asks, other.Asks)
}

// And returns the ruling on an access that must satisfy both.
func (r Ruling) And(other Ruling) Ruling {
	switch {
	case r.Deny != nil || other.Allows():
		return r
	case other.Deny != nil || r.Allows():
		return other
	}
	for _, rule := range other.Asks {
		if !slices.Contains(r.Asks, rule) {
			r.Asks = append(slices.Clip(r.Asks), rule)
		}
	}
	return r
}

// scratch keeps a scan of any ordinary path on the stack.
type scratch struct {
	states  [2][12]*node
	matched [12]*entry
}

// A scan is where the automaton stands at the end of a path.
type scan struct {
	states  []*node
	matched []*entry // the entries that cover the path
}

// hiding is what the hides say about one path.
type hiding struct {
	by     *rules.PathRule
	wayIn  bool
	waived bool
}

// Judge decides about one path.
func (s *Set) Judge(q Query) Decision {
	if s == nil {
		return Decision{}
	}
	var memory scratch
	at, hidden := s.scan(q, &memory)
	switch {
	case hidden.by != nil && !hidden.wayIn:
		return Decision{Hidden: hidden.by}
	case len(at.matched) == 0:
		return Decision{}
	}

	d := Decision{WayIn: hidden.wayIn, Waived: hidden.waived, Write: Ruling{Deny: hidden.by}}
	for l, layer := range s.layers {
		read, write := strongest(at.matched, l, false), strongest(at.matched, l, true)
		waived := false
		if write != nil && layer.Waiver != nil {
			waived = layer.Waiver.Waives(q)
		}
		if waived {
			d.Waived = true
		} else {
			d.Read, d.Write = d.Read.And(read.ruling()), d.Write.And(write.ruling())
		}
		if mode := shownMode(at.matched, l); mode != 0 {
			d.Lifts = d.Lifts || layer.Profile
			if d.Mode == 0 || mode < d.Mode {
				d.Mode = mode
			}
		}
	}
	return d
}

// Covering returns the rules whose patterns cover a path, also where another rule wins.
func (s *Set) Covering(q Query) (covering []*rules.PathRule) {
	var memory scratch
	at, _ := s.scan(q, &memory)
	for _, e := range at.matched {
		covering = append(covering, e.rule)
	}
	return covering
}

// scan runs the automaton over q.Path. It stops at a directory that is hidden whole.
func (s *Set) scan(q Query, memory *scratch) (scan, hiding) {
	namesFrom := 0
	inner, inside := posix.Within(s.project, q.Path)
	if inside && s.project != "/" {
		namesFrom = len(s.project)
	} else if _, above := posix.Within(q.Path, s.project); above {
		namesFrom = len(q.Path)
	}

	end, states, spare, matched := 0, memory.states[0][:0], memory.states[1][:0], memory.matched[:0]
	if inside && inner != "/" && s.atProject != nil {
		end, states = namesFrom, append(states, s.atProject...)
	} else {
		states = enter(states, s.anchored)
		matched = collect(matched, states, true, q.Argv)
	}
	var hidden hiding
	for {
		if end == namesFrom || q.Path == "/" {
			states = enter(states, s.names)
		}
		if end+1 >= len(q.Path) {
			return scan{states, matched}, hidden
		}
		name := q.Path[end+1:]
		if i := strings.IndexByte(name, '/'); i >= 0 {
			name = name[:i]
		}
		if end += 1 + len(name); name == "" {
			continue
		}
		if len(name) == 2 && isFanout(q.Path, end) {
			name = "\x00\x00" // which only a wildcard matches
		} else if s.folds {
			name = Fold(name)
		}

		next := spare[:0]
		for _, n := range states {
			next = n.step(name, next)
		}
		states, spare = next, states

		isDir := q.Dir || end < len(q.Path)
		if matched = collect(matched, states, isDir, q.Argv); len(matched) > 0 {
			hidden = s.hides(Query{Path: q.Path[:end], Dir: isDir, Argv: q.Argv}, states, matched)
			if hidden.by != nil && !hidden.wayIn {
				return scan{states, matched}, hidden
			}
		}
	}
}

// isFanout reports whether the name that ends at an offset is only the start of an object's ID, as in .git/objects/db, on the
// way to nothing but that object. A rule on db/ would otherwise break one object in 256.
func isFanout(name string, end int) bool {
	const store = "/objects/"
	at := strings.LastIndex(name[:end], store)
	if at < 0 || !strings.Contains(name[:at+1], ".git/") {
		return false
	}
	isHex := func(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }
	rest := name[at+len(store):]
	for range 2 { // LFS has a second level.
		if first, after, _ := strings.Cut(rest, "/"); len(first) == 2 && isHex(first) {
			rest = after
		}
	}
	const shortestID = 38
	isObject := len(rest) >= shortestID && isHex(rest) || strings.HasPrefix(rest, "tmp_obj_") && !strings.Contains(rest, "/")
	return rest == "" || isObject
}

// statesAtProject runs the automaton over the project's own path, which most paths start with. It
// returns nil if a rule covers that, since its verdict then has to be worked out each time.
func (s *Set) statesAtProject() []*node {
	hasEnds := func(n *node) bool { return len(n.ends) > 0 }
	states := enter(nil, s.anchored)
	for _, part := range literalSegments(s.project) {
		if slices.ContainsFunc(states, hasEnds) {
			return nil
		}
		var next []*node
		for _, n := range states {
			next = n.step(part.prefix, next)
		}
		states = next
	}
	if slices.ContainsFunc(states, hasEnds) {
		return nil
	}
	return enter(states, s.names)
}

// collect adds the entries that end in one of the states.
func collect(matched []*entry, states []*node, isDir bool, argv []string) []*entry {
	for _, n := range states {
		for _, e := range n.ends {
			if (isDir || !e.dirOnly) && !slices.Contains(matched, e) && e.binds(argv) {
				matched = append(matched, e)
			}
		}
	}
	return matched
}

func (s *Set) hides(q Query, states []*node, matched []*entry) hiding {
	var result hiding
	for _, hide := range matched {
		if hide.rule.Effect != rules.Hide || !hide.inForce(matched) || hide.reopened(matched) {
			continue
		}
		switch waiver := s.layers[hide.layer].Waiver; {
		case waiver != nil && waiver.Waives(q):
			result.waived = true
		case q.Dir && hide.opensBeneath(states):
			result.by, result.wayIn = hide.rule, true
		default:
			return hiding{by: hide.rule}
		}
	}
	return result
}
