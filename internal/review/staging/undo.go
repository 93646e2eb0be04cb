package staging

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// Undo takes the last apply out of the real files, back into the stage, and returns the
// number of changes.
func (s *Set) Undo(opts ApplyOptions) (count int, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		jobs := make([]*job, len(s.layers))
		for i, l := range s.layers {
			replaced, err := disk.Open(filepath.Join(l.dir, replacedName))
			if jobs[i] = (&job{layer: l}); errors.Is(err, fs.ErrNotExist) {
				continue
			} else if err != nil {
				return err
			}
			defer replaced.Close()
			if err := s.planUndo(jobs[i], replaced); err != nil {
				return err
			}
		}
		if count, err = s.run(jobs, editors, opts); err == nil && count == 0 {
			err = errors.New("there is no apply to undo")
		}
		return err
	})
	return count, err
}

func (s *Set) planUndo(j *job, replaced afero.Fs) error {
	applied, err := j.readJournal(appliedName)
	if applied == nil {
		return err
	}
	changes, err := s.changes(j.layer)
	if err != nil {
		return err
	}
	j.keep = j.eclipsed
	for _, c := range changes {
		j.keep = append(j.keep, c.Path)
	}
	slots := map[string]string{}
	j.Undo, j.source, j.sourceName = true, replaced, func(st step) string { return slots[string(st.Path)] }
	moved, err := j.repositoriesMovedSince(applied)
	if err != nil {
		return err
	}
	j.conflicts = slices.Sorted(maps.Values(moved))
	for i, st := range applied.Steps {
		name := string(st.Path)
		if moved[j.gitDir(name)] != "" { // even by force, since commits would go
			continue
		}
		now, err := lstat(j.base, name)
		if err != nil {
			return err
		}
		if isStill := st.New.isStill(now, capability.ReshapingOf(j.base, name)); !isStill && !j.meansTheSame(st, now) {
			j.conflicts = append(j.conflicts, name)
		}
		slots[name], j.keep = oldSlot("/", i), append(j.keep, name)
		j.Steps = append(j.Steps, step{Path: st.Path, Old: stateOf(now), New: st.Old})
	}
	j.guardDatabases()
	slices.Sort(j.keep)
	j.keep = slices.Compact(j.keep)
	return nil
}

// meansTheSame reports whether git has only rewritten a file of its own since the apply.
func (j *job) meansTheSame(st step, now *mounts.Attr) bool {
	_, inGit := j.layout().Locate(string(st.Path))
	return merge.IsObject(inGit) || merge.IsTrace(inGit) || st.Entries != "" && st.Entries == merge.DigestOfIndex(merge.Of(j.base, string(st.Path), now))
}

// repositoriesMovedSince returns, by its git directory, a reference of the apply's that the host has changed since.
func (j *job) repositoriesMovedSince(applied *journal) (map[string]string, error) {
	moved := map[string]string{}
	for _, st := range applied.Steps {
		name := string(st.Path)
		if _, ref := j.layout().Locate(name); j.gitDir(name) == "" || ref != "HEAD" && ref != merge.PackedRefs && !merge.IsRef(ref) {
			continue
		}
		now, err := lstat(j.base, name)
		if err != nil {
			return nil, err
		}
		if !st.New.isStill(now, capability.ReshapingOf(j.base, name)) {
			moved[j.gitDir(name)] = name
		}
	}
	return moved, nil
}
