package linediff

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// ErrOverlap is the error of [Merge] for changes to the same lines, or to lines that touch.
var ErrOverlap = errors.New("the changes overlap")

// Merge returns base with the changes of both sides. Like git, it takes a change that both made once.
func Merge(ctx context.Context, base, ours, theirs string) (string, error) {
	old := Lines(base)
	sides := [2]mergeSide{{lines: Lines(ours)}, {lines: Lines(theirs)}}
	for i := range sides {
		var err error
		if sides[i].changes, err = Compare(ctx, old, sides[i].lines, Options{}); err != nil {
			return "", err
		}
	}
	var merged []string
	done := 0
	for len(sides[0].changes)+len(sides[1].changes) > 0 {
		region := Span{Start: min(sides[0].next(len(old)), sides[1].next(len(old)))}
		region.End = region.Start
		var taken [2]int
		for before := [2]int{-1, -1}; before != taken; {
			before = taken
			for i := range sides {
				taken[i], region.End = sides[i].reach(region.End)
			}
		}
		a, b := sides[0].take(taken[0], region, old), sides[1].take(taken[1], region, old)
		if taken[0] == 0 {
			a = b
		} else if taken[1] > 0 && !slices.Equal(a, b) {
			return "", ErrOverlap
		}
		merged = append(append(merged, old[done:region.Start]...), a...)
		done = region.End
	}
	return strings.Join(append(merged, old[done:]...), ""), nil
}

// A mergeSide is one text, and those of its changes that are not merged yet.
type mergeSide struct {
	lines   []string
	changes []Change
}

func (s *mergeSide) next(end int) int {
	if len(s.changes) == 0 {
		return end
	}
	return s.changes[0].Old.Start
}

// reach counts the changes that touch a region which ends at end, and says where it then ends.
func (s *mergeSide) reach(end int) (count, newEnd int) {
	for count < len(s.changes) && s.changes[count].Old.Start <= end {
		end = max(end, s.changes[count].Old.End)
		count++
	}
	return count, end
}

// take returns what the first count changes make of a region, and drops them.
func (s *mergeSide) take(count int, region Span, old []string) (lines []string) {
	at := region.Start
	for _, c := range s.changes[:count] {
		lines = append(append(lines, old[at:c.Old.Start]...), c.New.Of(s.lines)...)
		at = c.Old.End
	}
	s.changes = s.changes[count:]
	return append(lines, old[at:region.End]...)
}
