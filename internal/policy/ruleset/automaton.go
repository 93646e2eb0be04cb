package ruleset

import "slices"

// A node is a state of the automaton: so much of some patterns has matched.
type node struct {
	// The edges are indexed by the literal text of their segment, so that a step tries
	// only those that can match. A literal name is its own prefix.
	byPrefix, bySuffix, byInfix byteTrie
	unindexed                   []*edge
	edges                       map[segmentKey]*edge

	// deep is the state after a "**" here. Such a state loops: it survives every step.
	deep  *node
	loops bool

	ends []*entry
	// beneath holds the entries that end further on.
	beneath []*entry
}

type edge struct {
	segment
	to *node
}

type segmentKey struct{ name, glob string }

func (n *node) insert(segments []segment, e *entry) {
	for _, s := range segments {
		n.beneath = append(n.beneath, e)
		n = n.child(s)
	}
	n.ends = append(n.ends, e)
}

func (n *node) child(s segment) *node {
	if s.deep {
		if n.loops {
			return n
		}
		if n.deep == nil {
			n.deep = &node{loops: true}
		}
		return n.deep
	}
	key := segmentKey{name: s.prefix}
	if s.glob != nil {
		key.glob = s.glob.String()
	}
	if e := n.edges[key]; e != nil {
		return e.to
	}
	e := &edge{s, &node{}}
	if n.edges == nil {
		n.edges = map[segmentKey]*edge{}
	}
	n.edges[key] = e
	switch {
	case s.infix == "" && s.prefix == "":
		n.unindexed = append(n.unindexed, e)
	case len(s.prefix) >= len(s.infix):
		n.byPrefix.insert([]byte(s.prefix), e)
	case len(s.suffix) >= len(s.infix):
		reversed := []byte(s.suffix)
		slices.Reverse(reversed)
		n.bySuffix.insert(reversed, e)
	default:
		n.byInfix.insert([]byte(s.infix), e)
	}
	return e.to
}

// step appends the states that follow n on one path component.
func (n *node) step(name string, next []*node) []*node {
	if n.loops {
		next = enter(next, n)
	}
	if n.unindexed != nil {
		next = follow(n.unindexed, name, next)
	}
	if n.byPrefix.has(name[0]) {
		next = n.byPrefix.search(name, 0, 1, next)
	}
	if last := len(name) - 1; n.bySuffix.has(name[last]) {
		next = n.bySuffix.search(name, last, -1, next)
	}
	if n.byInfix.keys != nil {
		for i := range len(name) {
			next = n.byInfix.search(name, i, 1, next)
		}
	}
	return next
}

func follow(edges []*edge, name string, next []*node) []*node {
	for _, e := range edges {
		if e.matches(name) {
			next = enter(next, e.to)
		}
	}
	return next
}

// enter adds n to a set of states, with the state that a "**" reaches by matching nothing.
func enter(states []*node, n *node) []*node {
	for ; n != nil && !slices.Contains(states, n); n = n.deep {
		states = append(states, n)
	}
	return states
}

// A byteTrie finds the edges whose key stands at some place in a name.
type byteTrie struct {
	keys []byte
	// sieve has a bit set for each key, which rules most other bytes out at once.
	sieve    uint64
	children []*byteTrie
	edges    []*edge
}

func (t *byteTrie) insert(key []byte, e *edge) {
	for _, b := range key {
		child := t.child(b)
		if child == nil {
			child = &byteTrie{}
			t.keys, t.children = append(t.keys, b), append(t.children, child)
			t.sieve |= 1 << (b % 64)
		}
		t = child
	}
	t.edges = append(t.edges, e)
}

func (t *byteTrie) has(b byte) bool { return t.sieve&(1<<(b%64)) != 0 }

func (t *byteTrie) child(b byte) *byteTrie {
	if !t.has(b) {
		return nil
	}
	for i, key := range t.keys {
		if key == b {
			return t.children[i]
		}
	}
	return nil
}

// search reads name from index i in the given direction, and follows the edges on its way.
func (t *byteTrie) search(name string, i, direction int, next []*node) []*node {
	for ; i >= 0 && i < len(name); i += direction {
		if t = t.child(name[i]); t == nil {
			break
		}
		if t.edges != nil {
			next = follow(t.edges, name, next)
		}
	}
	return next
}
