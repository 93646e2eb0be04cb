package pattern

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// Match reports whether the pattern matches all of text.
func (p *Pattern) Match(text string) bool { return p.Prefix(text, true) == len(text) }

// Prefix returns the length of the shortest or longest match at the start of text, or -1.
func (p *Pattern) Prefix(text string, longest bool) int {
	if !p.grouped {
		return p.starredPrefix(text, longest)
	}
	search := groupSearch{Pattern: p, text: text, known: map[attempt][]int{}}
	ends := search.ends(p.nodes, []int{0})
	switch {
	case len(ends) == 0:
		return -1
	case longest:
		return ends[len(ends)-1]
	}
	return ends[0]
}

// Suffix returns the offset of the shortest or longest match at the end of text, or -1.
func (p *Pattern) Suffix(text string, longest bool) int {
	for i := range len(text) + 1 {
		start := len(text) - i
		if longest {
			start = i
		}
		if p.isBoundary(text, start) && p.Match(text[start:]) {
			return start
		}
		if longest && p.startsWithStar() {
			break
		}
	}
	return -1
}

// Find returns the leftmost longest match in text. If there is none, start is -1.
func (p *Pattern) Find(text string) (start, end int) {
	if only, ok := p.Literal(); ok && !p.Fold {
		start = strings.Index(text, only)
		return start, start + len(only)
	}
	for start = range len(text) + 1 {
		if !p.isBoundary(text, start) {
			continue
		}
		if length := p.Prefix(text[start:], true); length >= 0 {
			return start, start + length
		}
		if p.startsWithStar() {
			break
		}
	}
	return -1, -1
}

func (p *Pattern) startsWithStar() bool { return len(p.nodes) > 0 && p.nodes[0].kind == star }

func (p *Pattern) isBoundary(text string, offset int) bool {
	if p.Bytes || offset == len(text) || utf8.RuneStart(text[offset]) {
		return true
	}
	for start := offset - 1; start >= max(0, offset-utf8.UTFMax+1); start-- {
		if _, size := utf8.DecodeRuneInString(text[start:]); start+size > offset {
			return false
		}
	}
	return true
}

// starredPrefix places each run between stars as early as it fits, and for the longest
// match the last run as late.
func (p *Pattern) starredPrefix(text string, longest bool) int {
	run, rest := cutRun(p.nodes)
	end := p.matchRun(run, text, 0)
	for end >= 0 && len(rest) > 0 {
		run, rest = cutRun(rest[1:])
		end = p.findRun(run, text, end, longest && len(rest) == 0)
	}
	return end
}

func cutRun(nodes []node) (run, rest []node) {
	for i := range nodes {
		if nodes[i].kind == star {
			return nodes[:i], nodes[i:]
		}
	}
	return nodes, nil
}

// findRun returns where the first or the last match of a run ends, or -1.
func (p *Pattern) findRun(run []node, text string, from int, last bool) int {
	for i := range len(text) - from + 1 {
		start := from + i
		if last {
			start = len(text) - i
		}
		if !p.isBoundary(text, start) {
			continue
		}
		if end := p.matchRun(run, text, start); end >= 0 {
			return end
		}
	}
	return -1
}

// matchRun returns where nodes that are neither stars nor groups end if they match at an
// offset, or -1.
func (p *Pattern) matchRun(run []node, text string, offset int) int {
	p.step()
	for i := 0; i < len(run) && offset >= 0; i++ {
		switch n := &run[i]; {
		case n.kind == literal:
			offset = p.matchLiteral(n.text, text, offset)
		case offset == len(text):
			return -1
		default:
			r, size := p.char(text[offset:])
			if n.kind == class && !p.inClass(n.text, r) {
				return -1
			}
			offset += size
		}
	}
	return offset
}

func (p *Pattern) matchLiteral(want, text string, offset int) int {
	if strings.HasPrefix(text[offset:], want) {
		return offset + len(want)
	}
	for p.Fold && offset < len(text) {
		wanted, wantedSize := p.char(want)
		got, size := p.char(text[offset:])
		if p.fold(wanted) != p.fold(got) {
			break
		}
		if want, offset = want[wantedSize:], offset+size; want == "" {
			return offset
		}
	}
	return -1
}

// A groupSearch follows every way of matching at once, as a sorted set of offsets.
type groupSearch struct {
	*Pattern
	text  string
	known map[attempt][]int
}

type attempt struct {
	group *node
	start int
}

func (s groupSearch) ends(nodes []node, starts []int) []int {
	for i := 0; i < len(nodes) && len(starts) > 0; i++ {
		var next []int
		switch n := &nodes[i]; n.kind {
		case star:
			next = s.boundaries(starts[0], nil)
		case group:
			next = s.groupEnds(n, starts)
		default:
			for _, start := range starts {
				if end := s.matchRun(nodes[i:i+1], s.text, start); end >= 0 {
					next = append(next, end)
				}
			}
		}
		starts = next
	}
	return starts
}

// boundaries returns the offsets of all characters from start, and of the end, but for some.
func (s groupSearch) boundaries(start int, except []int) []int {
	var offsets []int
	for offset := start; offset <= len(s.text); offset++ {
		s.step()
		if _, excepted := slices.BinarySearch(except, offset); !excepted && s.isBoundary(s.text, offset) {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

func (s groupSearch) groupEnds(n *node, starts []int) []int {
	var ends []int
	if n.text == "?" || n.text == "*" {
		ends = slices.Clone(starts)
	}
	reached := map[int]bool{}
	for todo := slices.Clone(starts); len(todo) > 0; todo = todo[1:] {
		once := s.once(n, todo[0])
		if n.text == "!" {
			once = s.boundaries(todo[0], once)
		}
		for _, end := range once {
			if s.step(); reached[end] {
				continue
			}
			reached[end], ends = true, append(ends, end)
			if n.text == "*" || n.text == "+" {
				todo = append(todo, end)
			}
		}
	}
	return sortedSet(ends)
}

// once returns where any of a group's choices ends.
func (s groupSearch) once(n *node, start int) []int {
	ends, ok := s.known[attempt{n, start}]
	if !ok {
		for _, choice := range n.choices {
			ends = append(ends, s.ends(choice, []int{start})...)
		}
		ends = sortedSet(ends)
		s.known[attempt{n, start}] = ends
	}
	return ends
}

func sortedSet(offsets []int) []int {
	slices.Sort(offsets)
	return slices.Compact(offsets)
}
