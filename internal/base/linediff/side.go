package linediff

import (
	"iter"
	"math/bits"
	"slices"
)

// A side is one of the two texts, with a number for each distinct line.
type side struct {
	classes []int
	changed []bool
	// searched holds the classes that the search sees, and origins where each came from.
	searched, origins []int
}

func classify(lines []string, known map[string]int, key func(string) string) *side {
	s := &side{classes: make([]int, len(lines)), changed: make([]bool, len(lines))}
	for i, line := range lines {
		if key != nil {
			line = key(line)
		}
		class, seen := known[line]
		if !seen {
			class = len(known)
			known[line] = class
		}
		s.classes[i] = class
	}
	return s
}

// A worth says how useful a line is for lining the texts up.
type worth uint8

const (
	useful    worth = iota
	unmatched       // the other text lacks it
	common          // the other text is full of it
)

// roughRoot returns about the square root of n, as a power of two.
func roughRoot(n int) int { return 1 << (max(0, bits.Len(uint(n))-1) / 2) }

// choose picks the lines to search, and marks the others as changed: those with no match,
// and common ones that lie deep among those.
func (s *side) choose(other *side, classCount int, all bool) {
	matches := make([]int, classCount)
	for _, class := range other.classes {
		matches[class]++
	}
	worths := make([]worth, len(s.classes))
	many := 5 * roughRoot(len(s.classes)/64)
	for i, class := range s.classes {
		if matches[class] == 0 {
			worths[i] = unmatched
		} else if matches[class] > many {
			worths[i] = common
		}
	}
	for run := range runs(worths, func(w worth) bool { return w != useful }) {
		rescueCommon(run)
	}
	for i, class := range s.classes {
		if s.changed[i] = !all && worths[i] != useful; !s.changed[i] {
			s.searched, s.origins = append(s.searched, class), append(s.origins, i)
		}
	}
}

// runs yields each longest stretch whose members all belong.
func runs(worths []worth, belongs func(worth) bool) iter.Seq[[]worth] {
	return func(yield func([]worth) bool) {
		for start := 0; start < len(worths); start++ {
			end := start
			for end < len(worths) && belongs(worths[end]) {
				end++
			}
			if end > start && !yield(worths[start:end]) {
				return
			}
			start = end
		}
	}
}

// rescueCommon makes the common lines of a run useful again, unless they are few, scattered
// and far from its ends.
func rescueCommon(run []worth) {
	for len(run) > 0 && run[0] == common {
		run[0], run = useful, run[1:]
	}
	for len(run) > 0 && run[len(run)-1] == common {
		run[len(run)-1], run = useful, run[:len(run)-1]
	}
	stretches := slices.Collect(runs(run, func(w worth) bool { return w == common }))
	total := 0
	for _, stretch := range stretches {
		total += len(stretch)
	}
	for _, stretch := range stretches {
		if 4*total > len(run) || len(stretch) > roughRoot(len(run)/4) {
			clear(stretch)
		}
	}
	for range 2 {
		rescueStart(run)
		slices.Reverse(run)
	}
}

func rescueStart(run []worth) {
	const depth, solid = 8, 3
	streak := 0
	for i := 0; i < len(run) && streak < solid; i++ {
		switch {
		case run[i] != unmatched:
			run[i], streak = useful, 0
		case i >= depth:
			return
		default:
			streak++
		}
	}
}

func (s *side) isChanged(i int) bool { return i >= 0 && i < len(s.changed) && s.changed[i] }

// runEnd returns the first unchanged line from i on.
func (s *side) runEnd(i int) int {
	for s.isChanged(i) {
		i++
	}
	return i
}

// runStart returns the first of the changed lines just before i.
func (s *side) runStart(i int) int {
	for s.isChanged(i - 1) {
		i--
	}
	return i
}

// A slider is a run of changed lines. Its partner is the line of the other text that pairs
// with the line after it.
type slider struct {
	*side
	other               *side
	start, end, partner int
}

// slide moves each run of changes over equal lines: first so as to join other runs, then as
// far down as it goes, and back to where it last faced a change in the other text.
func (s *side) slide(other *side) {
	r := slider{side: s, other: other, partner: other.runEnd(0)}
	for r.end < len(s.classes) {
		if s.changed[r.end] {
			r.start, r.end = r.end, s.runEnd(r.end)
			r.settle()
		}
		r.end, r.partner = r.end+1, other.runEnd(r.partner+1)
	}
}

func (r *slider) settle() {
	var facing int
	for length := 0; length != r.end-r.start; {
		length = r.end - r.start
		for r.start > 0 && r.classes[r.start-1] == r.classes[r.end-1] {
			r.up()
			r.start = r.runStart(r.start)
		}
		for facing = len(r.classes); ; r.down() {
			if r.other.isChanged(r.partner - 1) {
				facing = r.end
			}
			if r.end == len(r.classes) || r.classes[r.start] != r.classes[r.end] {
				break
			}
		}
	}
	for facing < r.end {
		r.up()
	}
}

func (r *slider) up() {
	r.start, r.end, r.partner = r.start-1, r.end-1, r.other.runStart(r.partner)-1
	r.changed[r.start], r.changed[r.end] = true, false
}

func (r *slider) down() {
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end, r.partner = r.start+1, r.runEnd(r.end), r.other.runEnd(r.partner+1)
}
