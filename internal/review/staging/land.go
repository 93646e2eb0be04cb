package staging

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// An editor hears of a job's progress. That of a stage drops what the job has taken.
type editor interface {
	Preserve(changes func(name string) bool) error
	Prepare(keep []string) error
	Commit() error
	Abandon() error
	Accept(paths []string) error
}

type noStage struct{}

func (noStage) Preserve(func(string) bool) error { return nil }
func (noStage) Prepare([]string) error           { return nil }
func (noStage) Commit() error                    { return nil }
func (noStage) Abandon() error                   { return nil }
func (noStage) Accept([]string) error            { return nil }

// A Landing puts files that come from no stage into a directory of the host: all of them or none, as an apply does.
type Landing struct {
	job  *job
	lock *os.File
}

// OpenLanding keeps its journal in dir, where it first ends one that was cut short. It waits for any other that is open there.
func OpenLanding(base *disk.FS, dir string) (_ *Landing, err error) {
	if err := os.MkdirAll(dir, ownerAll); err != nil {
		return nil, err
	}
	l := &Landing{job: &job{layer: &layer{prefix: base.Root(), dir: dir, base: base, isGitDir: merge.LayoutOf(base.Root()).IsGitDir}}}
	if l.lock, err = filelock.Open(dir, filelock.Exclusive); err != nil {
		return nil, err
	}
	if err := l.job.recover(noStage{}); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot end the rollback that was cut short in %s: %w", base.Root(), err), l.Close())
	}
	return l, nil
}

// RecoverLanding ends one that was cut short, if there is one.
func RecoverLanding(base *disk.FS, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, journalName)); err != nil {
		return nil //nolint:nilerr // none is under way
	}
	l, err := OpenLanding(base, dir)
	if err != nil {
		return err
	}
	return l.Close()
}

// Plan changes nothing. It returns the paths that would change, and those that are in conflict or in use.
func (l *Landing) Plan(outcomes merge.Outcomes) (changed, conflicts []string, err error) {
	j := l.job
	j.Undo = true
	j.take(outcomes, func(*merge.Outcome) bool { return false })
	j.guardDatabases()
	if err := j.check(); err != nil {
		return nil, nil, err
	}
	for _, st := range j.Steps {
		changed = append(changed, string(st.Path))
	}
	return changed, j.conflicts, nil
}

// Land carries the plan out.
func (l *Landing) Land(progress Progress) error {
	if l.job.progress = progress; len(l.job.Steps) == 0 {
		return nil
	}
	return l.job.run(noStage{})
}

// Close lets the next one in.
func (l *Landing) Close() error { return filelock.Release(l.lock) }

// write makes name like a file that no backend has, and describes the result.
func (c *copier) write(f *merge.File, name string) (*mounts.Attr, error) {
	var err error
	if linker := as[mounts.HardLinker](c.to); linker != nil && f.Nlink > 1 && f.IsRegular() {
		err = c.link(linker, f, name)
	} else {
		err = c.create(f, name)
	}
	if err != nil {
		return nil, err
	}
	return lstat(c.to, name)
}
