package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// ApplyOptions adjusts an apply or an undo.
type ApplyOptions struct {
	// Force overrides conflicts.
	Force    bool
	Progress Progress
}

// A ConflictError names the files that changed on the host meanwhile. Nothing was done.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("nothing was done, since the host has changed %d of the files, or is using them: --force overwrites them", len(e.Paths))
}

// Apply puts changes into the real files, and returns their number.
func (s *Set) Apply(selection Selection, opts ApplyOptions) (count int, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		count, err = s.apply(editors, selection, opts)
		return err
	})
	return count, err
}

func (s *Set) apply(editors []stage.Editor, selection Selection, opts ApplyOptions) (count int, err error) {
	choices, err := s.choose(selection, true)
	if err != nil {
		return 0, err
	}
	jobs := make([]*job, len(choices))
	for i, c := range choices {
		jobs[i] = s.layers[i].planApply(c)
	}
	return s.run(jobs, editors, opts)
}

func (l *layer) planApply(c choice) *job {
	j := &job{layer: l, keep: c.kept, source: l.stage, sourceName: func(st step) string { return string(st.Path) }}
	for _, change := range c.taken {
		j.Steps = append(j.Steps, step{Path: []byte(change.Path), Old: stateOf(change.Before), New: stateOf(change.After)})
		if change.Conflict {
			j.conflicts = append(j.conflicts, change.Path)
		}
	}
	j.guardDatabases()
	return j
}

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
	for i, st := range applied.Steps {
		name := string(st.Path)
		now, err := lstat(j.base, name)
		if err != nil {
			return err
		}
		if !st.New.isStill(now, capability.ReshapingOf(j.base, name)) {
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

// run checks every job before it starts the first.
func (s *Set) run(jobs []*job, editors []stage.Editor, opts ApplyOptions) (count int, err error) {
	var conflicts []string
	for _, j := range jobs {
		for _, name := range j.conflicts {
			conflicts = append(conflicts, s.short(j.outer(name)))
		}
		if err := j.check(); err != nil {
			return 0, err
		}
		count += len(j.Steps)
	}
	if len(conflicts) > 0 && !opts.Force {
		return 0, &ConflictError{conflicts}
	}
	for i, j := range jobs {
		if j.progress = opts.Progress; len(j.Steps) > 0 {
			err = j.run(editors[i])
		} else if count > 0 {
			err = j.forgetApplied() // an undo is of the last apply only
		}
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

// check leaves out the removal of a directory that would still hold something: a hidden
// file, or one that the host has made.
func (j *job) check() error {
	if _, hasLinks := j.base.(afero.Linker); hasLinks && len(j.Steps) > 0 && !(&mounts.Mount{FS: j.base}).Traits().NoFollow {
		return fmt.Errorf("cannot apply to %s: its backend follows symbolic links", j.prefix)
	}
	going := map[string]bool{}
	for _, st := range slices.Backward(j.Steps) {
		name := string(st.Path)
		if going[name] = true; !st.Old.isDir() || st.New.isDir() {
			continue
		}
		inside, err := afero.ReadDir(j.base, name)
		if err != nil {
			return err
		}
		going[name] = !slices.ContainsFunc(inside, func(info os.FileInfo) bool { return !going[path.Join(name, info.Name())] })
		if !going[name] && st.New != nil {
			return fmt.Errorf("the directory %s cannot become a file, since it holds files that are not staged: move it away, or discard the change", j.outer(name))
		}
	}
	j.Steps = slices.DeleteFunc(j.Steps, func(st step) bool { return !going[string(st.Path)] || st.Old == nil && st.New == nil })
	return nil
}
