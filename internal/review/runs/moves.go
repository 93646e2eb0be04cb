package runs

import (
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// followMoves has a file that the run only moved go back with what the host has made of it since.
func (each *plan) followMoves() {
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
	followed := map[*merge.Outcome]bool{}
	for _, name := range names {
		o := each.outcomes[name]
		if !o.Base.IsRegular() || len(left[o.Base.ID()]) == 0 {
			continue
		}
		source := left[o.Base.ID()][0]
		left[o.Base.ID()] = left[o.Base.ID()][1:]
		if !o.Ours.IsRegular() || each.isUnrecorded(name) || merge.Same(o.Base, o.Ours) {
			continue
		}
		if edited, ok := each.layout.Three(name, o.Base, o.Ours, source.Theirs); ok {
			source.Theirs, o.Base = edited, o.Ours
			followed[source], followed[o] = true, true
		}
	}
	for _, name := range names {
		if o := each.outcomes[name]; followed[o] {
			result, merged := each.layout.Three(name, o.Base, o.Ours, o.Theirs)
			o.Result, o.Conflict = result, !merged
		}
	}
}
