package regex

type nodeKind uint8

const (
	nodeConcat nodeKind = iota
	nodeAlternate
	nodeChar
	nodeRepeat
	nodeGroup
	nodeAssert
	nodeBackref
	nodeLook     // subs[0] must match here, or must not, and consumes nothing
	nodeAtomic   // subs[0] matches in its first way only
	nodeStepBack // moves back by min characters, to start a look-behind
	nodeKeep     // \K
)

const unbounded = -1

// A node is part of a parsed pattern.
type node struct {
	kind      nodeKind
	subs      []*node
	set       *charSet
	min, max  int
	group     int
	assertion assertion
	lazy      bool // of a repeat
	negated   bool // of a look
	fold      bool // of a back-reference
}

func assert(a assertion) *node { return &node{kind: nodeAssert, assertion: a} }

func concat(subs ...*node) *node {
	if len(subs) == 1 {
		return subs[0]
	}
	return &node{kind: nodeConcat, subs: subs}
}

func alternate(subs []*node) *node {
	if len(subs) == 1 {
		return subs[0]
	}
	return &node{kind: nodeAlternate, subs: subs}
}

func repeat(sub *node, least, most int) *node {
	return &node{kind: nodeRepeat, subs: []*node{sub}, min: least, max: most}
}

// width returns the least and the most characters that n can match.
func (n *node) width() (least, most int) {
	switch n.kind {
	case nodeChar:
		return 1, 1
	case nodeBackref:
		return 0, unbounded
	case nodeGroup, nodeAtomic:
		return n.subs[0].width()
	case nodeRepeat:
		least, most = n.subs[0].width()
		if most == unbounded || n.max == unbounded {
			return min(least*n.min, maxProgram), unbounded
		}
		return min(least*n.min, maxProgram), min(most*n.max, maxProgram)
	case nodeConcat, nodeAlternate:
		for i, sub := range n.subs {
			low, high := sub.width()
			endless := most == unbounded || high == unbounded
			if n.kind == nodeConcat || i == 0 {
				least, most = least+low, most+high
			} else {
				least, most = min(least, low), max(most, high)
			}
			if endless {
				most = unbounded
			}
		}
	}
	return least, most
}

// anchored reports whether every match of n starts where the text does.
func (n *node) anchored() bool {
	switch n.kind {
	case nodeAssert:
		return n.assertion == textStart
	case nodeConcat, nodeGroup:
		return len(n.subs) > 0 && n.subs[0].anchored()
	case nodeAlternate:
		for _, sub := range n.subs {
			if !sub.anchored() {
				return false
			}
		}
		return true
	}
	return false
}

// sharePrefixes turns a long list of alternatives into a trie, so that the cost of
// grep -f does not grow with the number of patterns. It changes their order.
func sharePrefixes(n *node) *node {
	const worthwhile = 8
	if n.kind != nodeAlternate || len(n.subs) < worthwhile {
		return n
	}
	var branches []*node
	var heads []*charSet
	tails := map[*charSet][]*node{}
	for _, sub := range n.subs {
		if sub.kind != nodeConcat || len(sub.subs) == 0 || sub.subs[0].kind != nodeChar {
			branches = append(branches, sub)
			continue
		}
		head := sub.subs[0].set
		if tails[head] == nil {
			heads = append(heads, head)
		}
		tails[head] = append(tails[head], &node{kind: nodeConcat, subs: sub.subs[1:]})
	}
	for _, head := range heads {
		branches = append(branches, concat(&node{kind: nodeChar, set: head}, sharePrefixes(alternate(tails[head]))))
	}
	return alternate(branches)
}
