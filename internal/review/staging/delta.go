package staging

import (
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A delta is a change as its maker saw it, whatever the host has done to the path since.
type delta struct {
	stage.Change
	from, to *merge.File
	// overlaps is set if it cannot be merged with the host's change.
	overlaps bool
}

func (s *Set) deltas(l *layer) ([]delta, error) {
	if l.stage == nil {
		return l.past, nil
	}
	changes, err := s.changes(l)
	if err != nil {
		return nil, err
	}
	var all []delta
	for _, c := range changes {
		if d := l.deltaOf(c); !c.Conflict || !merge.Same(d.from, d.to) {
			all = append(all, d)
		}
	}
	return all, nil
}

func (l *layer) deltaOf(c stage.Change) delta {
	o := l.outcomeOf(c)
	d := delta{c, o.Base, o.Theirs, o.Conflict}
	if c.Conflict && (!d.from.IsKnown() || d.from == nil && d.to == nil) {
		d.from = o.Ours
	}
	return d
}

// A PastChange is what a run did to one path of a directory.
type PastChange struct {
	Path     string
	From, To *merge.File
}

// AddPast has the set report on changes that have been made to a directory of the host. They are in tree order.
func (s *Set) AddPast(base *disk.FS, changes []PastChange) {
	l := &layer{prefix: base.Root(), base: base, isGitDir: merge.LayoutOf(base.Root()).IsGitDir}
	for _, c := range changes {
		l.past = append(l.past, delta{Change: stage.Change{Path: c.Path, Before: c.From.Attributes(), After: c.To.Attributes()}, from: c.From, to: c.To})
	}
	s.layers = append(s.layers, l)
}
