package staging

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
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

// A SideRef is a reference under which an apply has put commits, since the one that they were made on is to stay.
type SideRef struct {
	Name string `json:"name"`
	Why  string `json:"why"`
}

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
	return m, l.layout().Refs(m.outcomes, l.base, time.Time{})
}

// divertRefs keeps each reference that the host has moved, and gives the stage's commits another name.
func (m *landing) divertRefs() error {
	for _, name := range slices.Sorted(maps.Keys(m.outcomes)) {
		dir, ref := m.layout().Locate(name)
		o, head := m.outcomes[name], m.outcomes[dir+"/HEAD"]
		if m.partial || ref != "HEAD" && !merge.IsRef(ref) || o.Theirs.IsDir() || o.Ours.IsDir() {
			continue
		}
		isDropped := head != nil && head.Theirs == nil
		if (o.Conflict || m.wasPackedAway(dir, ref, o)) && !isDropped {
			if err := m.divert(dir, ref, "the host has moved "+ShortRef(ref)+" meanwhile"); err != nil {
				return err
			}
		}
	}
	return nil
}

// wasPackedAway finds a reference that had no file when the stage made one, and has none now, but has moved in between.
func (m *landing) wasPackedAway(dir, ref string, o *merge.Outcome) bool {
	list := m.outcomes[dir+"/"+merge.PackedRefs]
	if o.Base != nil || o.Ours != nil || o.Theirs == nil || list == nil || list.Ours == nil || list.Ours != list.Theirs {
		return false
	}
	now := merge.RefAt(m.base, dir, ref)
	if now == "" || now == merge.RefAt(m.stage, dir, ref) {
		return false
	}
	if reflog := readGitFile(m.stage, dir, "logs", ref); reflog != "" {
		return !strings.Contains(reflog, now)
	}
	return list.Ours.Ctime.After(o.Theirs.Ctime)
}

// divert leaves a reference as the host has it. A why of "" also drops the stage's value.
func (m *landing) divert(dir, ref, why string) error {
	if err := m.outcomes.KeepRef(m.base, dir, ref); err != nil {
		return err
	}
	id := merge.RefAt(m.stage, dir, ref)
	if _, isID := object.ParseID(id); !isID || why == "" || id == merge.RefAt(m.base, dir, ref) || strings.HasPrefix(ref, "refs/remotes/") {
		return nil
	}
	if ref == "HEAD" {
		dir, _, _ = strings.Cut(dir, "/worktrees/")
		ref = "refs/heads/detached"
	}
	side := ref + "-staged-" + id[:8]
	if !slices.ContainsFunc(m.sideRefs, func(known SideRef) bool { return known.Name == ShortRef(side) }) {
		m.sideRefs = append(m.sideRefs, SideRef{ShortRef(side), why})
	}
	return m.outcomes.SetRef(m.base, dir, side, id)
}

// ShortRef names a branch or a tag as a person would.
func ShortRef(ref string) string {
	return strings.TrimPrefix(strings.TrimPrefix(ref, "refs/heads/"), "refs/tags/")
}

// plan makes the steps. With force a conflict takes the stage's file, but for those that hold commits.
func (m *landing) plan(force bool, set *Set) (*job, error) {
	j := &job{layer: m.layer, keep: m.kept, source: m.stage, sourceName: func(st step) string { return string(st.Path) }, sideRefs: m.sideRefs}
	for name, o := range m.outcomes {
		if _, ref := m.layout().Locate(name); o.Conflict && force && (m.partial || ref != "HEAD" && !merge.IsRef(ref)) {
			o.Result, o.Conflict = o.Theirs, false
		}
		if o.Result != o.Ours && o.Ours.IsRegular() {
			var err error
			if o.Result, err = set.unmasked(m.outer(name), o.Result); err != nil {
				return nil, err
			}
			if o.Result == nil && set.hasStandIns(m.layer, name) {
				if to := m.copyOf(o.Ours); to != "" {
					return nil, fmt.Errorf(`nothing was done, since %s is masked, and would give way to its stand-ins in %s: move it on the host, and "mirage-mount discard" both`,
						m.outer(name), m.outer(to))
				}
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

// copyOf returns a path that the stage has given a file's content, or "".
func (m *landing) copyOf(f *merge.File) string {
	for name, o := range m.outcomes {
		if o.Theirs != o.Ours && merge.SameContent(o.Theirs, f) {
			return name
		}
	}
	return ""
}

// unmasked returns f itself unless it is to replace a masked file.
func (s *Set) unmasked(name string, f *merge.File) (*merge.File, error) {
	if s.Unmask == nil || !f.IsRegular() {
		return f, nil
	}
	content, isMasked, err := s.Unmask(name, f.Bytes)
	if !isMasked || err != nil {
		return f, err
	}
	return merge.New(f.Attr, content), nil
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
