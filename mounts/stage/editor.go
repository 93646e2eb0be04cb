package stage

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// An Editor drops changes from a stage, in two steps that both outlive the process, so that
// the base can be changed in between.
type Editor struct{ s *FS }

// Freeze calls edit while every change to the stage waits. Reading goes on.
//
// Preconditions: edit changes the stage only through its Editor, and does not keep that. Locks: FS.gate, alone.
func (s *FS) Freeze(edit func(Editor) error) error {
	s.gate.Lock()
	defer s.gate.Unlock()
	return edit(Editor{s})
}

// Prepare works out a stage that keeps just these paths as they look now, whatever becomes of
// the base, and shows the base at all others.
func (e Editor) Prepare(keep []string) error {
	s := e.s
	s.mu.Lock()
	defer s.mu.Unlock()
	root := s.root.meta
	root.Own = slices.Contains(keep, "/")
	p := &plan{FS: s, at: map[string]meta{"/": root}, added: map[uint64]bool{}}
	p.next = record{Nodes: []meta{root}, Stamps: map[text]stamp{}}
	for _, name := range slices.Sorted(slices.Values(keep)) {
		if err := p.keep(name); err != nil {
			return backend.PathError("keep", name, err)
		}
	}
	if err := p.keepDatabases(keep); err != nil {
		return err
	}
	p.next.Serial, p.next.Shared = s.serial, s.shared
	return s.writeLog(nextName, &p.next)
}

// Commit switches to the prepared stage, if there is one.
//
// Preconditions: the base has been changed as Prepare expected. Locks: FS.mu, released before watchers are told.
func (e Editor) Commit() error {
	return e.s.replace(func() error {
		err := os.Rename(filepath.Join(e.s.dir, nextName), filepath.Join(e.s.dir, logName))
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Abandon forgets the prepared stage, if there is one. Content that was taken after a Release,
// and still has that other name, is copied.
func (e Editor) Abandon() error {
	e.s.mu.Lock()
	defer e.s.mu.Unlock()
	if err := e.s.reclaim(); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(e.s.dir, nextName))
}

// Accept takes what the base has at these paths for what the stage first saw, so that it is
// no conflict.
func (e Editor) Accept(paths []string) error {
	e.s.mu.Lock()
	defer e.s.mu.Unlock()
	r := &record{Stamps: map[text]stamp{}}
	for _, name := range paths {
		switch before, err := e.s.before(name); {
		case err != nil:
			return err
		case before != nil:
			r.Stamps[text(name)] = stampOf(*before)
		default:
			r.Stamps[text(name)] = stamp{Absent: true}
		}
	}
	return e.s.commit(r)
}

// replace loads the log that swap puts in place, and tells the watchers.
func (s *FS) replace(swap func() error) error {
	s.mu.Lock()
	err := swap()
	if err == nil {
		_, err = s.load()
	}
	if err == nil {
		s.sweep()
	}
	watchers := slices.Collect(maps.Keys(s.watchers))
	s.mu.Unlock()
	for _, w := range watchers {
		w.announce(mounts.Notice{Kind: mounts.NoticesLost})
	}
	return err
}

// A plan builds the record of a prepared stage.
type plan struct {
	*FS
	next record
	// at has what is at each path so far, the zero meta for a whiteout.
	at    map[string]meta
	added map[uint64]bool
}

func (p *plan) keep(name string) error {
	before, err := p.before(name)
	if err != nil {
		return err
	}
	if then, ok := p.stamps[text(name)]; ok {
		p.next.Stamps[text(name)] = then
	} else if touched, changed := p.touched(name, before); touched && !changed {
		p.next.Stamps[text(name)] = stampOf(*before)
	} else if touched {
		p.next.Stamps[text(name)] = stamp{Absent: true} // which stays a conflict
	}
	if name == "/" {
		return nil
	}
	n, err := p.find(name)
	if isAbsent(err) {
		p.put(name, meta{})
		return nil
	}
	if err != nil {
		return err
	}
	m, err := p.detached(n)
	if n.isDir() {
		m.Origin = text(name)
	}
	p.put(name, m)
	return err
}

// detached returns the state of n, with a copy of whatever it still shows of the base.
func (p *plan) detached(n *node) (meta, error) {
	if n.Own {
		return n.meta, nil
	}
	m, content, err := p.copyOf(n, everything)
	if content != nil {
		err = content.Close()
	}
	return m, err
}

func (p *plan) put(name string, m meta) {
	parent, last := backend.Split(name)
	if _, ok := p.at[parent]; !ok {
		p.put(parent, p.container(parent))
	}
	dir := p.at[parent]
	if !dir.Mode.IsDir() {
		p.at[name] = meta{}
		return
	}
	if p.at[name] = m; m.Ino != 0 && !p.added[m.Ino] {
		p.added[m.Ino] = true
		p.next.Nodes = append(p.next.Nodes, m)
	}
	p.next.Entries = append(p.next.Entries, entry{Dir: dir.Ino, Name: text(last), Node: m.Ino})
}

// container returns a directory that only leads to what is kept.
func (p *plan) container(name string) (m meta) {
	n, err := p.find(name)
	if err == nil && n.isDir() {
		m = n.meta
	} else {
		p.serial++
		m = meta{Ino: madeIno | p.serial, Mode: fs.ModeDir | 0o755, UID: p.root.UID, GID: p.root.GID}
	}
	m.Origin, m.Own, m.Xattrs = text(name), false, nil
	return m
}

// Rewrite replaces the content of a staged file.
func (e Editor) Rewrite(name string, content []byte) error {
	s := e.s
	return s.replace(func() error {
		n, err := s.find(name)
		if err == nil {
			n, err = s.own(n, 0)
		}
		if err != nil {
			return err
		}
		return afero.WriteFile(s.blobs, blobName(n.Blob), content, 0o600)
	})
}

// OnTouch has the stage call keep just before it first changes or removes a file of the base, while no other
// call on it runs. A later [Change] has the same description as Then.
func (s *FS) OnTouch(keep func(name string, then mounts.Attr)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onTouch = keep
}

func (s *FS) tellOfTouches(r *record) {
	for name, then := range r.Stamps {
		if s.onTouch != nil && !then.Absent {
			s.onTouch(string(name), *then.attr())
		}
	}
}
