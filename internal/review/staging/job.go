package staging

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A job is one layer's apply or undo. It links or copies every new file into the base's own
// filesystem first, and then changes the real names by renames alone, which need no space
// and can be taken back.
type job struct {
	*layer
	journal
	phase phase
	// resumed is set if an earlier process may have done any number of the steps.
	resumed bool
	// retimed is set once a step has a time that the journal on disk lacks.
	retimed atomic.Bool

	// The rest is needed only to start.
	source     afero.Fs
	sourceName func(step) string
	// given has the new files that are not the source's.
	given     map[string]*merge.File
	sideRefs  []SideRef
	keep      []string
	conflicts []string
	progress  Progress
	began     time.Time

	reporting sync.Mutex
	done      int
}

// ownerAll is what the work needs of a directory, whatever its mode is to be.
const ownerAll = 0o700

func (j *job) run(e editor) error {
	j.Version, j.Work, j.phase, j.began = journalVersion, stage.Reserved+rand.Text()[:12], copying, time.Now()
	if err := j.prepare(e); err != nil {
		return errors.Join(fmt.Errorf("nothing was changed: %w", err), j.abandon(e))
	}
	failure, err := j.finish(e)
	if failure != nil && err == nil {
		return fmt.Errorf("nothing was changed: %w", failure)
	}
	return errors.Join(failure, err)
}

// recover finishes the job that a killed process left, or takes it back.
func (l *layer) recover(e editor) error {
	found, err := l.readJournal(journalName)
	if found == nil {
		return err
	}
	j := &job{layer: l, journal: *found, phase: l.readPhase(), resumed: true}
	if j.phase == copying {
		return j.abandon(e)
	}
	_, err = j.finish(e)
	return err
}

func (j *job) changes(name string) bool {
	_, found := slices.BinarySearchFunc(j.Steps, name, func(st step, name string) int { return posix.InTreeOrder(string(st.Path), name) })
	return found
}

func (j *job) prepare(e editor) error {
	if err := e.Preserve(j.changes); err != nil {
		return err
	}
	if err := os.RemoveAll(j.phaseFile(j.readPhase())); err != nil {
		return err
	}
	if err := errors.Join(os.WriteFile(j.phaseFile(copying), nil, 0o600), j.writeJournal()); err != nil {
		return err
	}
	if err := j.base.Mkdir(j.Work, ownerAll); err != nil {
		return err
	}
	if err := j.makeRacks(j.base, j.Work); err != nil {
		return err
	}
	c := copier{from: j.source, to: j.base, keepSetID: j.Undo}
	l := j.newLinker(e)
	defer l.close()
	if err := inParallel(len(j.Steps), func(i int) error { return j.fillSlot(l, &c, i) }); err != nil {
		return err
	}
	if err := errors.Join(e.Prepare(j.keep), j.flushSlots(), j.writeJournal()); err != nil {
		return err
	}
	return j.enter(swapping)
}

func (j *job) fillSlot(l *linker, c *copier, i int) error {
	defer j.advance()
	st := &j.Steps[i]
	if st.New == nil || !st.swaps() {
		return nil
	}
	slot := newSlot(j.Work, i)
	var made *mounts.Attr
	var err error
	if file, mtime := j.given[string(st.Path)], j.timeFor(*st); file != nil {
		timed := *file
		timed.Mtime = cmp.Or(mtime, file.Mtime)
		made, err = c.write(&timed, slot)
	} else if made, err = l.link(*st, j.Work, i, mtime); made == nil && err == nil {
		made, err = c.copy(j.sourceName(*st), slot, mtime)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", j.outer(string(st.Path)), err)
	}
	if !st.New.isDir() {
		st.New = stateOf(made)
	}
	return nil
}

// timeFor returns the present, so that make sees a file as changed, or zero if it is to keep its own time. Git reads meaning
// into the times of its files, and a rollback has chosen them.
func (j *job) timeFor(st step) time.Time {
	if _, inGit := j.layout().Locate(string(st.Path)); j.stage == nil || inGit != "" || !st.New.Mode.IsRegular() {
		return time.Time{}
	}
	return j.began
}

// advance reports that a step is copied, or swapped.
func (j *job) advance() {
	if j.progress == nil {
		return
	}
	j.reporting.Lock()
	defer j.reporting.Unlock()
	j.done++
	j.progress(j.done, 2*len(j.Steps))
}

// finish ends a job whose files are all copied. If a swap fails, it returns why, and takes
// the others back. An error leaves the journal for the next start.
func (j *job) finish(e editor) (failure, err error) {
	if j.phase == swapping {
		next := swapped
		if failure = cmp.Or(j.swapAll(), j.flushPaths()); failure != nil {
			next = reverting
		}
		if j.retimed.Load() {
			if err := j.writeJournal(); err != nil {
				return failure, err
			}
		}
		if err := j.enter(next); err != nil {
			return failure, err
		}
	}
	if j.phase == swapped {
		return nil, j.conclude(e)
	}
	restored, err := j.revertAll()
	if err = cmp.Or(err, j.flushPaths()); err != nil {
		return failure, fmt.Errorf("cannot take the apply back, and the next start will try again: %w", err)
	}
	if err := j.abandon(e); err != nil || j.Undo {
		return failure, err
	}
	return failure, e.Accept(restored) // a rename changes a file's ctime
}

// swapAll removes, innermost first, then puts the directories in place, outermost first, and
// then the files.
func (j *job) swapAll() error {
	if err := j.setModes(func(st step) *state { return st.Old }, ownerAll); err != nil {
		return err
	}
	for i, st := range slices.Backward(j.Steps) {
		if st.New == nil {
			if err := j.swap(i, st); err != nil {
				return err
			}
		}
	}
	for i, st := range j.Steps {
		if st.comesFirst() {
			if err := j.swap(i, st); err != nil {
				return err
			}
		}
	}
	err := inParallel(len(j.Steps), func(i int) error {
		defer j.advance()
		if st := j.Steps[i]; st.New != nil && !st.New.isDir() && !st.comesFirst() {
			return j.swap(i, st)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return j.setModes(func(st step) *state { return st.New }, 0)
}

// setModes gives each directory its old or new mode, plus some bits.
func (j *job) setModes(side func(step) *state, plus fs.FileMode) error {
	order := slices.All(j.Steps)
	if plus == 0 {
		order = slices.Backward(j.Steps)
	}
	for _, st := range order {
		if !side(st).isDir() {
			continue
		}
		name, mode := string(st.Path), side(st).Mode|plus
		now, err := lstat(j.base, name)
		if isDir(now) && now.Mode != mode {
			err = j.base.Chmod(name, mode)
		}
		if err := ifSupported(err); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) filled(slot string) (bool, error) {
	attr, err := lstat(j.base, slot)
	return attr != nil, err
}

func (j *job) swap(i int, st step) (err error) {
	name, takeOut, putIn := string(st.Path), st.Old != nil, st.New != nil
	if j.resumed {
		out, outErr := j.filled(oldSlot(j.Work, i))
		waiting, inErr := j.filled(newSlot(j.Work, i))
		if takeOut, putIn, err = takeOut && !out, waiting, errors.Join(outErr, inErr); err != nil {
			return err
		}
	}
	if takeOut {
		if intact, err := j.intact(name, st.Old); err != nil {
			return err
		} else if !intact {
			return fmt.Errorf("%s changed on the host meanwhile", j.outer(name))
		}
		err = j.move(name, oldSlot(j.Work, i))
	}
	if putIn && err == nil {
		err = j.move(newSlot(j.Work, i), name)
	}
	if err == nil && st.New != nil && st.New.Ino == 0 && !st.New.isDir() {
		return j.retime(name, st.New)
	}
	return err
}

// retime follows a file that was moved by copying, as in a bucket, which gives it a new time.
func (j *job) retime(name string, placed *state) error {
	now, err := lstat(j.base, name)
	if now != nil && now.Size == placed.Size && now.Mtime.UnixNano() != placed.Mtime {
		placed.Mtime = now.Mtime.UnixNano()
		j.retimed.Store(true)
	}
	return err
}

// intact reports whether a file is still the expected one, and a directory empty.
func (j *job) intact(name string, expected *state) (bool, error) {
	now, err := lstat(j.base, name)
	if err != nil || !expected.matches(now) || !isDir(now) {
		return err == nil && expected.matches(now), err
	}
	inside, err := afero.ReadDir(j.base, name)
	return len(inside) == 0, err
}

// move never replaces a file, where the backend can promise that.
func (j *job) move(from, to string) error {
	if renamer, ok := j.base.(mounts.FlagRenamer); ok {
		if err := renamer.RenameWith(from, to, mounts.NoReplace); mounts.Errno(err) != syscall.EINVAL {
			return err
		}
	}
	if taken, err := j.filled(to); err != nil {
		return err
	} else if taken {
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.EEXIST}
	}
	return j.base.Rename(from, to)
}

// revertAll is swapAll backwards. It returns the paths whose old files it put back.
func (j *job) revertAll() (restored []string, err error) {
	if err := j.setModes(func(st step) *state { return st.New }, ownerAll); err != nil {
		return nil, err
	}
	for i, st := range slices.Backward(j.Steps) {
		if st.New == nil || !st.swaps() {
			continue
		}
		waiting, err := j.filled(newSlot(j.Work, i))
		if err != nil {
			return nil, err
		}
		if intact, err := j.intact(string(st.Path), st.New); err != nil {
			return nil, err
		} else if intact && !waiting { // one that the host has changed since is the host's
			if err := j.move(string(st.Path), newSlot(j.Work, i)); err != nil {
				return nil, err
			}
		}
	}
	for i, st := range j.Steps {
		if out, err := j.filled(oldSlot(j.Work, i)); err != nil {
			return nil, err
		} else if !out {
			continue
		}
		if err := j.move(oldSlot(j.Work, i), string(st.Path)); err == nil {
			restored = append(restored, string(st.Path))
		} else if !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	}
	return restored, j.setModes(func(st step) *state { return st.Old }, 0)
}

// abandon removes the slots first, or the stage would copy all that is linked there.
func (j *job) abandon(e editor) error {
	if err := errors.Join(j.base.RemoveAll(j.Work), j.flush([]string{"/"}), e.Abandon()); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(j.dir, journalName))
}

// conclude tells the stage, and keeps an apply's replaced files for an undo.
func (j *job) conclude(e editor) error {
	if err := e.Commit(); err != nil {
		return err
	}
	if j.Undo {
		var paths []string
		for _, st := range j.Steps {
			paths = append(paths, string(st.Path))
		}
		if err := errors.Join(e.Accept(paths), j.forgetApplied()); err != nil {
			return err
		}
		return j.abandon(e)
	}
	if err := j.keepReplaced(); err != nil {
		return fmt.Errorf("the changes are applied, but the files that they replaced are still in %s: %w", j.outer(j.Work), err)
	}
	if err := j.flush([]string{"/"}); err != nil {
		return err
	}
	return errors.Join(os.Rename(filepath.Join(j.dir, journalName), filepath.Join(j.dir, appliedName)), flushState(j.dir))
}

func (l *layer) forgetApplied() error {
	if err := os.RemoveAll(filepath.Join(l.dir, appliedName)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(l.dir, replacedName))
}

// keepReplaced moves the work directory out of the base: in one rename if both lie on one
// filesystem, and otherwise by a copy, which is removed only under another name.
func (j *job) keepReplaced() error {
	kept, copied := filepath.Join(j.dir, replacedName), j.Work+".copied"
	there, err := j.filled(j.Work)
	done, doneErr := j.filled(copied)
	if err := errors.Join(err, doneErr); err != nil {
		return err
	}
	if done || !there {
		return j.removeWork(copied)
	}
	if err := j.forgetApplied(); err != nil {
		return err
	}
	if host, ok := j.base.(capability.Rooted); ok && os.Rename(filepath.Join(host.Root(), j.Work), kept) == nil {
		return nil
	}
	if err := os.Mkdir(kept, ownerAll); err != nil {
		return err
	}
	to, err := disk.Open(kept)
	if err != nil {
		return err
	}
	defer to.Close()
	if err := j.makeRacks(to, "/"); err != nil {
		return err
	}
	c := copier{from: j.base, to: to, keepSetID: true}
	for i, st := range j.Steps {
		if st.Old != nil && st.swaps() {
			if _, err := c.copy(oldSlot(j.Work, i), oldSlot("/", i), time.Time{}); err != nil {
				return err
			}
		}
	}
	if err := ifSupported(backend.FlushFilesystem(kept)); err != nil {
		return err
	}
	if err = j.base.Rename(j.Work, copied); errors.Is(err, syscall.EXDEV) {
		err = j.base.Mkdir(copied, ownerAll) // a bucket cannot, but the name alone says that the copy is whole
	}
	if err != nil {
		return err
	}
	return j.removeWork(copied)
}

func (j *job) removeWork(copied string) error {
	if err := j.base.RemoveAll(j.Work); err != nil {
		return err
	}
	return j.base.RemoveAll(copied)
}
