package staging

import (
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// ApplyOptions adjusts an apply or an undo.
type ApplyOptions struct {
	// Force overrides conflicts.
	Force    bool
	Progress Progress
	// adjust, if set, may change each layer's outcomes.
	adjust func(*landing) error
}

// Applied is what an apply did.
type Applied struct {
	Count    int
	SideRefs []SideRef
	// Stranded has the hidden and masked files whose directories have moved away from them.
	Stranded []string
	// Branch is the one that was made, if any.
	Branch string
}

// A ConflictError names the files that changed on the host meanwhile. Nothing was done.
type ConflictError struct{ Paths []string }

func (e *ConflictError) Error() string {
	return fmt.Sprintf("nothing was done, since the host has changed or is using %d of the files, and that cannot be merged: --force overwrites your change", len(e.Paths))
}

// Apply puts changes into the real files, merged with the host's own.
func (s *Set) Apply(selection Selection, opts ApplyOptions) (done Applied, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		done, err = s.apply(editors, selection, opts)
		return err
	})
	return done, err
}

func (s *Set) apply(editors []stage.Editor, selection Selection, opts ApplyOptions) (done Applied, err error) {
	choices, err := s.choose(selection, true)
	if err != nil {
		return done, err
	}
	return s.applyChoices(editors, choices, opts)
}

func (s *Set) applyChoices(editors []stage.Editor, choices []choice, opts ApplyOptions) (done Applied, err error) {
	jobs := make([]*job, len(choices))
	for i, c := range choices {
		if jobs[i], err = s.planApply(s.layers[i], c, opts); err != nil {
			return done, err
		}
		done.SideRefs = append(done.SideRefs, jobs[i].sideRefs...)
		done.Stranded = append(done.Stranded, s.strandedBy(s.layers[i], c)...)
	}
	if done.Count, err = s.run(jobs, editors, opts); err != nil {
		return Applied{}, err
	}
	for i, j := range jobs {
		if len(j.Steps) == 0 && len(choices[i].taken) > 0 { // the host has them all
			if err := keepOnly(editors[i], j.keep); err != nil {
				return done, err
			}
		}
		if len(choices[i].taken) > 0 {
			j.tidy(j.keep)
		}
	}
	return done, nil
}

func (s *Set) strandedBy(l *layer, c choice) (names []string) {
	for _, name := range l.stranded {
		if slices.ContainsFunc(c.taken, func(taken stage.Change) bool { return taken.Path == path.Dir(name) }) {
			names = append(names, s.short(l.outer(name)))
		}
	}
	return names
}

func (s *Set) planApply(l *layer, c choice, opts ApplyOptions) (*job, error) {
	m, err := l.merge(c.taken)
	if m.kept = c.kept; err == nil && opts.adjust != nil {
		err = opts.adjust(m)
	}
	if err == nil {
		err = m.settleRefs()
	}
	if err != nil {
		return nil, err
	}
	return m.plan(opts.Force, s)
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
			return fmt.Errorf("nothing was done, since the directory %s is to become a file, and holds files of the host's: move it away, or name the other paths", j.outer(name))
		}
	}
	j.Steps = slices.DeleteFunc(j.Steps, func(st step) bool { return !going[string(st.Path)] || st.Old == nil && st.New == nil })
	return nil
}
