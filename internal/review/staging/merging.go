package staging

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// outcomeOf merges one change with what the host has done to its path meanwhile. Review paths are not merged,
// since two texts that were each read could join into one that runs something.
func (l *layer) outcomeOf(c stage.Change) *merge.Outcome {
	ours, theirs := merge.Of(l.base, c.Path, c.Before), merge.Of(l.stage, c.Path, c.After)
	o := &merge.Outcome{Base: ours, Ours: ours, Theirs: theirs, Result: theirs}
	switch {
	case !c.Conflict:
	case l.partial:
		o.Result, o.Conflict = ours, true
	default:
		var merged bool
		o.Base = l.origins.of(c)
		o.Result, merged = l.layout().Three(c.Path, o.Base, ours, theirs)
		o.Conflict = !merged
	}
	return o
}

func (l *layer) layout() merge.Layout { return merge.Layout{IsGitDir: l.isGitDir} }

// A landing is the outcomes of one layer's apply.
type landing struct {
	*layer
	outcomes merge.Outcomes
	sideRefs []SideRef
	// kept has the paths that stay staged.
	kept []string
}

func (l *layer) merge(changes []stage.Change) (*landing, error) {
	m := &landing{layer: l, outcomes: merge.Outcomes{}}
	for _, c := range changes {
		m.outcomes[c.Path] = l.outcomeOf(c)
	}
	if l.partial {
		return m, nil
	}
	if err := m.recallPacked(); err != nil {
		return nil, err
	}
	return m, l.layout().Refs(m.outcomes, l.base, time.Time{})
}

// plan makes the steps. With force a conflict takes the stage's file, but for those that hold commits.
func (m *landing) plan(force bool, set *Set) (*job, error) {
	j := &job{layer: m.layer, keep: m.kept, source: m.stage, sourceName: func(st step) string { return string(st.Path) }, sideRefs: m.sideRefs}
	for name, o := range m.outcomes {
		_, ref := m.layout().Locate(name)
		forced := o.Conflict && force && (m.partial || ref != "HEAD" && !merge.IsRef(ref))
		if forced {
			o.Result, o.Conflict = o.Theirs, false
		}
		if o.Result != o.Ours && (o.Ours.IsRegular() || forced) {
			if err := m.keepRealValues(set, name, o); err != nil {
				return nil, err
			}
		}
	}
	if err := m.outcomes.Complete(m.base); err != nil {
		return nil, err
	}
	// A file that was made for this apply has no number.
	j.take(m.outcomes, func(o *merge.Outcome) bool { return o.Result == o.Theirs && (o.Theirs == nil || o.Theirs.Ino != 0) })
	if force && len(j.conflicts) > 0 {
		return nil, fmt.Errorf("nothing was done, since even --force cannot settle %s: discard that change", m.outer(j.conflicts[0]))
	}
	j.guardDatabases()
	return j, nil
}

// take adds a step for each outcome that changes something, whose file the job's source has or else the outcome.
func (j *job) take(outcomes merge.Outcomes, inSource func(*merge.Outcome) bool) {
	j.given = map[string]*merge.File{}
	for _, name := range slices.SortedFunc(maps.Keys(outcomes), posix.InTreeOrder) {
		o := outcomes[name]
		if o.Conflict {
			j.conflicts = append(j.conflicts, name)
		}
		if o.Result == o.Ours || o.Conflict {
			continue
		}
		st := step{Path: []byte(name), Old: stateOf(o.Ours.Attributes()), New: stateOf(o.Result.Attributes())}
		if _, inGit := j.layout().Locate(name); inGit == "index" {
			st.Entries = merge.DigestOfIndex(o.Result)
		}
		if j.Steps = append(j.Steps, st); !inSource(o) {
			j.given[name] = o.Result
		}
	}
}
