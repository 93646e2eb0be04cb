package keep

import (
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
)

// A turn is changes to one path with none of the host's in between.
type turn struct{ before, after *merge.File }

// A Span is the time after one moment, up to another. A zero time is the run's start, or its end.
type Span struct{ After, Until time.Time }

func (s Span) began(at int64) bool { return s.After.IsZero() || at > s.After.UnixNano() }
func (s Span) ended(at int64) bool { return !s.Until.IsZero() && at > s.Until.UnixNano() }

func (l *Log) turns(name string, span Span) (turns []turn) {
	var previous, left record
	for _, s := range l.steps[name] {
		if span.ended(s.time) {
			break
		}
		if s.kind == kindSet && span.began(s.time) {
			if len(turns) == 0 || previous != left && !merge.Same(l.fileOf(previous), l.fileOf(left)) {
				turns = append(turns, turn{before: l.fileOf(previous)})
			}
			turns[len(turns)-1].after, left = l.fileOf(s.record), s.record
		}
		previous = s.record
	}
	return slices.DeleteFunc(turns, func(t turn) bool { return merge.Same(t.before, t.after) })
}

// Touched returns the paths that the run changed in a span, though perhaps back again.
func (l *Log) Touched(span Span) (names []string) {
	for name, steps := range l.steps {
		if slices.ContainsFunc(steps, func(s step) bool { return s.kind == kindSet && span.began(s.time) && !span.ended(s.time) }) {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, posix.InTreeOrder)
	return names
}

// Change returns the two sides of what the run did to a path in a span. What the host did in between is on both, where
// it can be told apart. Inner is the path as the layout has it.
func (l *Log) Change(name, inner string, layout merge.Layout, span Span) (from, to *merge.File, changed bool) {
	turns := l.turns(name, span)
	if len(turns) == 0 {
		return nil, nil, false
	}
	to = turns[len(turns)-1].after
	from, apart := takeBack(turns, inner, layout, to)
	if !apart {
		from = turns[0].before
	}
	return from, to, len(turns) == 1 || !merge.Same(from, to)
}

func takeBack(turns []turn, inner string, layout merge.Layout, now *merge.File) (*merge.File, bool) {
	for _, t := range slices.Backward(turns) {
		var merged bool
		if now, merged = layout.Three(inner, t.after, now, t.before); !merged {
			return nil, false
		}
	}
	return now, true
}

// Undo merges the reverse of what the run did to a path since a moment with what the host has now. It returns nil if that was nothing.
// A file that is as it was at one of the revisited checkpoints is taken back from there.
func (l *Log) Undo(name, inner string, layout merge.Layout, since time.Time, revisited []time.Time) (*merge.Outcome, error) {
	turns := l.turns(name, Span{After: since})
	if len(turns) == 0 && len(revisited) == 0 {
		return nil, nil
	}
	ours, err := l.present(name)
	if err != nil {
		return nil, err
	}
	endsInOurs := func(turns []turn) bool { return len(turns) > 0 && merge.Same(turns[len(turns)-1].after, ours) }
	for _, at := range revisited {
		if earlier := l.turns(name, Span{since, at}); !endsInOurs(turns) && endsInOurs(earlier) {
			turns = earlier
		}
	}
	if len(turns) == 0 {
		return nil, nil
	}
	o := &merge.Outcome{Base: turns[len(turns)-1].after, Ours: ours, Theirs: turns[0].before, Tangled: len(turns) > 1}
	result, merged := takeBack(turns, inner, layout, ours)
	if o.Result, o.Conflict = result, !merged; !merged || merge.Same(result, ours) {
		o.Result = ours
	}
	return o, nil
}

// Met returns the version of a path that the run first met after a moment, or else the last before it.
func (l *Log) Met(name string, since time.Time) (f *merge.File, known bool) {
	steps := l.steps[name]
	if len(steps) == 0 {
		return nil, false
	}
	i := slices.IndexFunc(steps, func(s step) bool { return Span{After: since}.began(s.time) })
	switch {
	case i < 0:
		i = len(steps) - 1
	case i > 0:
		i--
	}
	return l.fileOf(steps[i].record), true
}
