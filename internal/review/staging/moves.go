package staging

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// A move is a file that has gone to another name as it was. A patch gives its names and not its content, since a
// directory takes its hidden and masked files along.
type move struct{ from, to string }

// moves has a layer's moves by each of their ends.
type moves struct{ leaving, arriving map[string]move }

func (s *Set) movesIn(l *layer, deltas []delta) moves {
	all, left := moves{map[string]move{}, map[string]move{}}, map[uint64][]delta{}
	isMovable := func(d delta, f *merge.File) bool { return f.IsRegular() && f.Ino != 0 && l.gitDir(d.Path) == "" }
	for _, d := range deltas {
		if isMovable(d, d.from) {
			left[d.from.Ino] = append(left[d.from.Ino], d)
		}
	}
	for _, d := range deltas {
		if !isMovable(d, d.to) || s.runsOutside(l, d) { // That is there to be read.
			continue
		}
		sources := left[d.to.Ino] // Hard links share a number.
		if i := slices.IndexFunc(sources, func(source delta) bool { return source.Path != d.Path && merge.Same(source.from, d.to) }); i >= 0 {
			m := move{sources[i].Path, d.Path}
			all.leaving[m.from], all.arriving[m.to] = m, m
			left[d.to.Ino] = slices.Delete(sources, i, i+1)
		}
	}
	return all
}

// split returns the moves that are part of a change, and the rest of it.
func (all moves) split(d delta) (found []move, rest delta) {
	if m, ok := all.leaving[d.Path]; ok {
		found, d.from = append(found, m), nil
	}
	if m, ok := all.arriving[d.Path]; ok {
		found, d.to, d.After = append(found, m), nil, nil
	}
	return found, d
}
