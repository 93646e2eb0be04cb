package runs

import (
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// followMoves has a file that the run only moved go back with what the host has made of it since. If its old name has been
// taken again, it may be a mere backup, so it goes back only in place of nothing better.
func (each *plan) followMoves(force bool) {
	var names []string
	left := map[posix.FileID][]*merge.Outcome{} // Hard links share a number.
	for _, name := range slices.Sorted(maps.Keys(each.outcomes)) {
		o := each.outcomes[name]
		stayed := o.Base != nil && o.Theirs != nil && o.Base.SameFile(o.Theirs.Attr)
		if _, inGit := each.layout.Locate(name); inGit != "" || o.Tangled || stayed {
			continue
		}
		if names = append(names, name); o.Theirs.IsRegular() {
			left[o.Theirs.ID()] = append(left[o.Theirs.ID()], o)
		}
	}
	for _, name := range names {
		o := each.outcomes[name]
		if !o.Base.IsRegular() || len(left[o.Base.ID()]) == 0 {
			continue
		}
		source := left[o.Base.ID()][0]
		left[o.Base.ID()] = left[o.Base.ID()][1:]
		if !o.Ours.IsRegular() || each.isUnrecorded(name) || merge.Same(o.Base, o.Ours) || merge.Same(o.Theirs, o.Ours) {
			continue
		}
		if isVacant := source.Base == nil && source.Ours == nil; !isVacant && (!force || source.Theirs.IsKnown()) {
			continue
		}
		if edited, ok := each.layout.Three(name, o.Base, o.Ours, source.Theirs); ok {
			source.Theirs, source.Result, source.Conflict = edited, edited, false
			o.Result, o.Conflict = o.Theirs, false
		}
	}
}
