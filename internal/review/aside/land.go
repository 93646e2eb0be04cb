package aside

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const (
	// maxJudged is the size of the largest file that can land without a person.
	maxJudged = 64 << 20
	// maxWhole is the size of the largest file that is judged after each write.
	maxWhole = 512
	// maxRounds bounds a chain of files of which each can land only after the one before.
	maxRounds = 8
	// settleTime is the pause in writing after which files are taken to be whole, since a mount may
	// never learn of a close.
	settleTime = 200 * time.Millisecond
)

// The functions of this file need the turn, but for passed.

// changeOf describes giving name the file that side has at source.
func (f *FS) changeOf(name string, before, after *mounts.Attr, side afero.Fs, source string) Change {
	return Change{Name: name, Before: before, After: after, Content: readOnce(side, source, after), Old: readOnce(f.base, name, before)}
}

func (f *FS) removalOf(name string, before *mounts.Attr) Change {
	return f.changeOf(name, before, nil, nil, "")
}

// readOnce gives no bytes for no file.
func readOnce(side afero.Fs, name string, attr *mounts.Attr) func() ([]byte, error) {
	return sync.OnceValues(func() ([]byte, error) {
		if attr == nil {
			return nil, nil
		}
		if attr.Size > maxJudged {
			return nil, syscall.EFBIG
		}
		content, err := merge.Of(side, name, attr).Open()
		if err != nil {
			return nil, err
		}
		defer content.Close()
		return io.ReadAll(io.LimitReader(content, maxJudged))
	})
}

// put makes a new file like attr in the base, and renames it over name.
func (f *FS) put(name string, attr mounts.Attr, content io.Reader) error {
	temporary := path.Join(path.Dir(name), stage.Reserved+rand.Text()[:12])
	err := f.make(temporary, attr, content)
	if err == nil {
		err = f.base.Rename(temporary, name)
	}
	if err != nil {
		_ = f.base.Remove(temporary) // it may not have been made
	}
	return err
}

func (f *FS) make(name string, attr mounts.Attr, content io.Reader) error {
	if attr.Mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		return makeSymlink(f.base, string(target), name)
	}
	if !attr.Mode.IsRegular() {
		return mknod(f.base, name, attr.Mode)
	}
	made, err := f.base.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, attr.Mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(made, content)
	if err := errors.Join(err, made.Close()); err != nil {
		return err
	}
	_ = f.base.Chtimes(name, attr.Atime, attr.Mtime) // not every backend keeps them
	return nil
}

// renew gives a regular file of the base other content.
func (f *FS) renew(name string, content []byte) error {
	attr, err := attrOf(lstat(f.base, name))
	if attr == nil {
		return err
	}
	attr.Mtime = time.Now()
	if err := f.put(name, *attr, bytes.NewReader(content)); err != nil {
		return err
	}
	if f.keeps(name) == stage.KeepsNothing {
		f.succeed(attr.ID(), name)
	}
	return nil
}

// makeWay gives the base a directory that so far only the stage may have, if the border allows.
func (f *FS) makeWay(dir string) (made bool, err error) {
	before, err := attrOf(lstat(f.base, dir))
	if err != nil {
		return false, err
	}
	after, err := f.look(dir)
	if before != nil || !isDir(after) {
		return isDir(before) && isDir(after), err
	}
	if f.guards(dir, Dirs) && !f.border.Judge(Change{Name: dir, After: after, Needed: true}).Lands {
		return false, nil
	}
	if made, err := f.makeWay(path.Dir(dir)); !made {
		return false, err
	}
	if err := f.base.Mkdir(dir, after.Mode.Perm()); err != nil {
		return false, err
	}
	actual, _ := attrOf(lstat(f.base, dir))
	if actual != nil && f.keeps(dir) == stage.KeepsBeneath {
		f.numbers.trade(after.ID(), actual.ID())
	}
	f.settleSoon()
	return true, nil
}

// deliver makes a change in the base, as far as the border allows.
func (f *FS) deliver(c Change) (verdict Verdict, err error) {
	verdict = f.border.Judge(c)
	for _, name := range slices.Sorted(maps.Keys(verdict.First)) {
		if err := f.renew(name, verdict.First[name]); err != nil {
			return Verdict{}, err
		}
	}
	if !verdict.Lands {
		return verdict, nil
	}
	if c.After == nil {
		err = f.base.Remove(c.Name)
	} else {
		verdict.Lands, err = f.arrive(c)
	}
	verdict.Lands = verdict.Lands && err == nil
	return verdict, err
}

func (f *FS) arrive(c Change) (arrived bool, err error) {
	if isDir(c.After) {
		made, err := f.makeWay(c.Name)
		return made && c.Before == nil, err
	}
	content, err := c.Content()
	if err != nil {
		return false, err
	}
	if made, err := f.makeWay(path.Dir(c.Name)); !made {
		return false, err
	}
	return true, f.put(c.Name, *c.After, bytes.NewReader(content))
}

// settle sweeps if that would take name out of the stage. A failure leaves the change for a person.
func (f *FS) settle(name string) {
	s := f.stage.Load()
	change, differs, err := s.ChangeAt(name)
	if err != nil {
		return
	}
	if differs {
		verdict := f.border.Judge(f.changeOf(name, change.Before, change.After, s, name))
		if !verdict.Lands && len(verdict.First) == 0 {
			return
		}
	}
	_ = f.sweep(true)
}

// settleIfWhole follows a write, which may not be the last.
func (f *FS) settleIfWhole(name string) {
	attr, _ := f.look(name)
	if attr == nil || attr.Size > maxWhole || f.keeps(name) != stage.KeepsItself {
		return
	}
	s := f.stage.Load()
	change, differs, _ := s.ChangeAt(name)
	if differs && f.border.Judge(f.changeOf(name, change.Before, change.After, s, name)).Whole {
		_ = f.sweep(true)
	}
}

// settleSoon has the stage swept after the next pause.
func (f *FS) settleSoon() {
	f.unsettled = true
	if f.settling == nil {
		f.settling = time.AfterFunc(settleTime, f.settleAll)
	} else {
		f.settling.Reset(settleTime)
	}
}

func (f *FS) settleAll() {
	_ = f.inTurn(func() error { return f.sweep(f.unsettled) }) // what did not land waits for a person
}

// passed follows a rename or a removal. The caller holds no lock.
func (f *FS) passed(name string) {
	if !f.border.Passed(name) {
		return
	}
	f.changes.RLock()
	unsettled := f.unsettled
	f.changes.RUnlock()
	if unsettled {
		f.settleAll()
	}
}

// sweep takes out of the stage what equals the base, and before that lands what it can if landing is set.
func (f *FS) sweep(landing bool) error {
	s := f.stage.Load()
	if s == nil {
		return nil
	}
	changes, err := s.Changes()
	for round := 0; landing && err == nil && round < maxRounds; round++ {
		f.unsettled = false
		landed := f.landAll(s, changes)
		if len(landed) == 0 {
			break
		}
		if err = s.Freeze(func(e stage.Editor) error { return e.Accept(landed) }); err == nil {
			changes, err = s.Changes()
		}
	}
	if err != nil {
		return err
	}
	return f.keepOnly(s, changes)
}

// landAll returns the paths at which it changed the base.
func (f *FS) landAll(s *stage.FS, changes []stage.Change) (landed []string) {
	offer := func(c Change) {
		verdict, _ := f.deliver(c) // as with a directory that is not empty, it stays a change
		f.unsettled = f.unsettled || verdict.Later
		if _, inPart := verdict.First[c.Name]; inPart || verdict.Lands {
			landed = append(landed, c.Name)
		}
	}
	// A file that becomes a directory, or the reverse, takes two rounds.
	removes := func(c stage.Change) bool {
		return c.Before != nil && (c.After == nil || isDir(c.Before) != isDir(c.After))
	}
	for _, c := range slices.Backward(changes) {
		if removes(c) && !c.Conflict {
			offer(f.removalOf(c.Path, c.Before))
		}
	}
	for _, c := range changes {
		if !removes(c) && !c.Conflict {
			offer(f.changeOf(c.Path, c.Before, c.After, s, c.Path))
		}
	}
	return landed
}

// keepOnly drops the entries that neither are a change nor lead to one.
func (f *FS) keepOnly(s *stage.FS, changes []stage.Change) error {
	var keep []string
	changed, needed := map[string]bool{}, map[string]bool{}
	for _, c := range changes {
		keep, changed[c.Path] = append(keep, c.Path), true
		for dir := path.Dir(c.Path); !needed[dir]; dir = path.Dir(dir) {
			needed[dir] = true
		}
	}
	dropped := map[string]*mounts.Attr{}
	for _, name := range s.Kept() {
		if !changed[name] && (!needed[name] || s.Keeps(name) == stage.KeepsItself) {
			dropped[name], _ = f.look(name) // it then only changes its number
		}
	}
	if len(dropped) == 0 {
		return nil
	}
	defer f.epoch.Add(1)
	err := s.Freeze(func(e stage.Editor) error {
		if err := e.Prepare(keep); err != nil {
			return err
		}
		return e.Commit()
	})
	for name, attr := range dropped {
		if attr != nil {
			f.succeed(attr.ID(), name)
		}
	}
	return err
}
