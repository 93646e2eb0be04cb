package vfs

import (
	"errors"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// Notices come in bursts, most of them echoes of our own changes, so they are merged.
const gatherTime = 10 * time.Millisecond

// A doubt is what may have changed about a link.
type doubt uint8

const (
	contentDoubt doubt = 1 << iota // its file's bytes or metadata
	nameDoubt                      // which file it leads to
	anyDoubt     = contentDoubt | nameDoubt
)

// An invalidator makes the kernel drop what has changed.
type invalidator struct {
	fs *filesystem
	// checking is held from taking the pending links until their invalidations are on their way.
	checking sync.Mutex

	mu        sync.Mutex
	conn      *connection // nil before the mount and after it
	pending   map[link]doubt
	all       bool
	scheduled bool
	// flying holds the invalidations that have not arrived. Of those, dropping holds the ones that
	// wait for a busy node, so that they do not pile up.
	flying   map[*drop]struct{}
	dropping map[link]*drop
	working  sync.WaitGroup
}

func newInvalidator(fs *filesystem) *invalidator {
	return &invalidator{fs: fs, pending: map[link]doubt{}, flying: map[*drop]struct{}{}, dropping: map[link]*drop{}}
}

func (inv *invalidator) start(conn *connection) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.conn = conn
}

func (inv *invalidator) close() {
	inv.start(nil)
	inv.working.Wait()
}

// later checks a link soon. One with no name stands for its directory.
func (inv *invalidator) later(at link, what doubt) {
	at.parent.dir.epoch.Add(1)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.schedule() {
		inv.pending[at] |= what
	}
}

// everything checks all that the kernel knows, soon.
func (inv *invalidator) everything() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.all = inv.schedule()
}

func (inv *invalidator) schedule() bool {
	if inv.conn != nil && !inv.scheduled {
		inv.scheduled = true
		inv.working.Add(1)
		time.AfterFunc(gatherTime, inv.drain)
	}
	return inv.conn != nil
}

func (inv *invalidator) drain() {
	defer inv.working.Done()
	inv.mu.Lock()
	inv.scheduled = false
	inv.mu.Unlock()
	inv.takeNotices(nil)
}

// A sweep is the outcome of checking some links.
type sweep struct {
	// spared, if set, is a file whose turn comes later.
	spared *node

	drops []*drop
	// listings are the directories whose entries have changed.
	listings map[*node]struct{}
	// putOff are those with a name that has to be checked again.
	putOff []*node
}

func (s *sweep) relist(dir *node) {
	if s.listings == nil {
		s.listings = map[*node]struct{}{}
	}
	s.listings[dir] = struct{}{}
}

func (inv *invalidator) dropListings(s *sweep) {
	for dir := range s.listings {
		inv.dropContent(dir)
	}
}

// checkPending starts to drop what the notices so far have put in doubt, or all that has changed.
//
// Preconditions: inv.checking is held.
func (inv *invalidator) checkPending(s sweep, all bool) sweep {
	inv.mu.Lock()
	pending := inv.pending
	all = all || inv.all
	if inv.conn == nil || len(pending) == 0 && !all {
		inv.mu.Unlock()
		return s
	}
	inv.pending, inv.all = map[link]doubt{}, false
	inv.mu.Unlock()

	if all {
		inv.addEverything(pending)
	}
	for at, what := range pending {
		inv.check(&s, at, what)
	}
	inv.dropListings(&s)
	return s
}

// addEverything lists the directories too, since the kernel also remembers missing names.
func (inv *invalidator) addEverything(pending map[link]doubt) {
	names, dirs := inv.fs.tree.links()
	for _, at := range names {
		pending[at] = anyDoubt
	}
	for _, dir := range dirs {
		dir.dir.epoch.Add(1)
		pending[link{parent: dir}] = anyDoubt
		entries, _ := inv.fs.quiet.ReadDir(inv.fs.tree.path(dir, "")) // one that is gone is dropped by its parent
		for _, e := range entries {
			pending[link{dir, e.Name}] = anyDoubt
		}
	}
}

// Changed invalidates a change made through another view, and waits until that is done.
func (inv *invalidator) Changed(change dispatcher.Change) {
	if change.All {
		inv.checking.Lock()
		s := inv.checkPending(sweep{}, true)
		inv.checking.Unlock()
		await(s.drops...)
		return
	}
	at, known := inv.fs.tree.find(change.Path)
	if !known {
		await(inv.dropFile(change.File, nil)...)
		return
	}
	at.parent.dir.epoch.Add(1)
	s, what := sweep{drops: inv.dropFile(change.File, inv.fs.tree.child(at))}, contentDoubt
	if change.Name {
		what = anyDoubt
	}
	inv.check(&s, at, what)
	inv.dropListings(&s)
	await(s.drops...)
}

// check compares a link with what the kernel was told, and starts to drop what differs. A name
// that still leads to the same file is kept: dropping it would cut off processes that work in it.
func (inv *invalidator) check(s *sweep, at link, what doubt) {
	tree, nameChanged := inv.fs.tree, what&nameDoubt != 0
	name := tree.path(at.parent, at.name)
	if nameChanged || at.name == "" {
		s.relist(at.parent)
	}
	if at.name == "" || name == "" {
		return
	}
	known := tree.child(at)
	if known != nil && (known == s.spared || known.isQuiet()) && !nameChanged {
		inv.later(at, what)
		return
	}
	if at.parent.isBusy() {
		// The tree may be about to catch up with a change of our own. Content cannot wait for
		// that, since a held request keeps a directory busy for long.
		if inv.putOff(s, at, what); known != nil {
			s.drops = append(s.drops, inv.dropIfCached(known))
		}
		return
	}

	e, err := inv.fs.quiet.Lookup(name)
	same := known != nil && err == nil && known.identity == identify(e.Attr) && (!nameChanged || inv.fs.watches.covers(known, name))
	if !same && inv.fs.overtaken(at, name, known) {
		inv.putOff(s, at, anyDoubt)
		return
	}
	if known != nil {
		s.drops = append(s.drops, inv.dropIfCached(known))
	}
	s.drops = append(s.drops, inv.dropFile(e.Attr, known)...)
	if same && known.kind != fs.ModeSymlink { // a link's text is cached by its old length
		return
	}
	if !same {
		s.relist(at.parent) // an edit may have hidden a spared file
		tree.remove(at, known)
	}
	if known != nil || !errors.Is(err, fs.ErrNotExist) {
		s.drops = append(s.drops, inv.dropEntry(at))
	}
}

func (inv *invalidator) putOff(s *sweep, at link, what doubt) {
	inv.later(at, what)
	if what&nameDoubt != 0 && !slices.Contains(s.putOff, at.parent) {
		s.relist(at.parent)
		s.putOff = append(s.putOff, at.parent)
	}
}
