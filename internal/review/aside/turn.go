package aside

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/filelock"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// lookEvery bounds how long a path that another process has begun to keep goes unnoticed by a read.
const lookEvery = 20 * time.Millisecond

var started = time.Now()

// inTurn calls do while nobody else changes the base through this layer, or the stage at all.
func (f *FS) inTurn(do func() error) error {
	f.changes.Lock()
	defer f.changes.Unlock()
	defer f.endTurn()
	if f.closed {
		return fs.ErrClosed
	}
	if f.stage.Load() != nil || f.isOutdated() {
		if _, err := f.takeStage(filelock.Exclusive); err != nil {
			return err
		}
	}
	return do()
}

func (f *FS) endTurn() {
	if f.lock == nil {
		return
	}
	revision := stage.RevisionOf(f.dir)
	f.seen.Store(&revision)
	_ = filelock.Release(f.lock) // nothing was written to it
	f.lock = nil
}

func (f *FS) isOutdated() bool { return stage.RevisionOf(f.dir) != *f.seen.Load() }

// staged returns the stage for a change, and makes it if there is none.
//
// Preconditions: the caller has the turn.
func (f *FS) staged() (*stage.FS, error) {
	f.used = true
	return f.takeStage(filelock.Exclusive)
}

// takeStage locks the stage for the rest of the turn, and brings it up to date.
func (f *FS) takeStage(mode filelock.Mode) (s *stage.FS, err error) {
	if s = f.stage.Load(); f.lock != nil {
		return s, nil
	}
	if s == nil {
		if err := f.makeDir(); err != nil {
			return nil, err
		}
	}
	lock, err := filelock.Open(f.dir, mode)
	if err != nil {
		return nil, err
	}
	revision := stage.RevisionOf(f.dir)
	switch {
	case s == nil:
		s, err = stage.OpenPartial(f.base, f.dir)
	case revision != *f.seen.Load():
		err = s.Reload()
	default:
		f.lock = lock
		return s, f.recover(s)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the changes that await review: %w", err), filelock.Release(lock))
	}
	f.lock = lock
	f.stage.Store(s)
	f.epoch.Add(1)
	if revision != *f.seen.Load() {
		f.announceLoss()
	}
	return s, f.recover(s)
}

func (f *FS) recover(s *stage.FS) error {
	if f.Recover == nil {
		return nil
	}
	return f.Recover(s)
}

// rootName is a link in a stage's directory to the host's directory that its base shows.
const rootName = "root"

func (f *FS) makeDir() error {
	if err := os.MkdirAll(f.dir, 0o700); err != nil {
		return err
	}
	if base, ok := f.base.(interface{ Root() string }); ok {
		_ = os.Symlink(base.Root(), filepath.Join(f.dir, rootName)) // it is usually there
	}
	return nil
}

// RootOf returns the host's directory whose changes are kept in dir, or "".
func RootOf(dir string) string {
	root, _ := os.Readlink(filepath.Join(dir, rootName))
	return root
}

// catchUp takes in what another process has changed, unless that means waiting.
func (f *FS) catchUp() {
	f.looked.Store(int64(time.Since(started)))
	if !f.isOutdated() {
		return
	}
	if !f.changes.TryLock() {
		return
	}
	defer f.changes.Unlock()
	defer f.endTurn()
	if !f.closed {
		_, _ = f.takeStage(filelock.Exclusive | filelock.NoWait) // the next change reports a failure
	}
}

// keeps says what the stage keeps of a name, as far as this process knows.
func (f *FS) keeps(name string) stage.Keeping {
	if s := f.stage.Load(); s != nil {
		return s.Keeps(name)
	}
	return stage.KeepsNothing
}

// keepsNow is keeps for a caller that holds no lock. It is exact for a name that was kept.
func (f *FS) keepsNow(name string) stage.Keeping {
	kept := f.keeps(name)
	if kept == stage.KeepsNothing && time.Since(started) < time.Duration(f.looked.Load())+lookEvery {
		return kept
	}
	f.catchUp()
	return f.keeps(name)
}

// Resume takes in what earlier runs have left, but for what equals the base again.
func (f *FS) Resume() error { return f.inTurn(func() error { return f.sweep(false) }) }

// Hold calls use with the stage, or with nil if there never was one, while nothing else can change it.
func (f *FS) Hold(use func(*stage.FS) error) error {
	return f.inTurn(func() error {
		if _, err := os.Lstat(f.dir); errors.Is(err, fs.ErrNotExist) {
			return use(nil)
		}
		s, err := f.takeStage(filelock.Exclusive)
		if err != nil {
			return err
		}
		defer f.epoch.Add(1)
		if err := f.sweep(f.unsettled); err != nil {
			return err
		}
		return use(s)
	})
}

// Used reports whether this process has kept any change aside.
func (f *FS) Used() bool {
	f.changes.RLock()
	defer f.changes.RUnlock()
	return f.used
}

// Close lands what can land.
func (f *FS) Close() error {
	err := f.inTurn(func() error {
		if f.settling != nil {
			f.settling.Stop()
		}
		s := f.stage.Load()
		if s == nil {
			return nil
		}
		err := f.sweep(f.unsettled)
		if f.History != nil {
			f.History.Closing(PendingIn(s))
		}
		if err == nil && s.Keeps("/") == stage.KeepsNothing {
			err = s.Erase()
		}
		return err
	})
	f.changes.Lock()
	defer f.changes.Unlock()
	if s := f.stage.Load(); s != nil && !f.closed {
		err = errors.Join(err, s.Close())
	}
	f.closed = true
	return err
}
