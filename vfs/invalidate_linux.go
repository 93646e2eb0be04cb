package vfs

import (
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// Notices come in bursts, most of them echoes of our own changes, so they are merged.
const gatherTime = 10 * time.Millisecond

// An invalidator makes the kernel drop what has changed.
type invalidator struct {
	fs *filesystem

	mu   sync.Mutex
	conn *connection // nil before the mount and after it
	// pending maps the links to check to whether the name itself was said to change.
	pending   map[link]bool
	all       bool
	scheduled bool
	// dropping holds the invalidations that wait for a busy node, so that they do not pile up.
	dropping map[link]drop
	working  sync.WaitGroup
}

func newInvalidator(fs *filesystem) *invalidator {
	return &invalidator{fs: fs, pending: map[link]bool{}, dropping: map[link]drop{}}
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
func (inv *invalidator) later(at link, nameChanged bool) {
	at.parent.dir.epoch.Add(1)
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if inv.schedule() {
		inv.pending[at] = inv.pending[at] || nameChanged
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
	inv.checkPending(false)
}

// checkPending starts to drop what the notices so far have put in doubt, or all that has changed.
func (inv *invalidator) checkPending(all bool) (drops []drop) {
	inv.mu.Lock()
	pending, live := inv.pending, inv.conn != nil
	all = all || inv.all
	inv.pending, inv.all, inv.scheduled = map[link]bool{}, false, false
	inv.mu.Unlock()
	if !live {
		return nil
	}

	if all {
		inv.addEverything(pending)
	}
	listings := map[*node]bool{}
	for at, nameChanged := range pending {
		started, listingChanged := inv.check(at, nameChanged)
		if drops = append(drops, started...); listingChanged {
			listings[at.parent] = true
		}
	}
	for dir := range listings {
		drops = append(drops, inv.dropContent(dir))
	}
	return drops
}

// addEverything lists the directories too, since the kernel also remembers missing names.
func (inv *invalidator) addEverything(pending map[link]bool) {
	names, dirs := inv.fs.tree.links()
	for _, at := range names {
		pending[at] = true
	}
	for _, dir := range dirs {
		dir.dir.epoch.Add(1)
		pending[link{parent: dir}] = true
		entries, _ := inv.fs.quiet.ReadDir(inv.fs.tree.path(dir, "")) // one that is gone is dropped by its parent
		for _, e := range entries {
			pending[link{dir, e.Name}] = true
		}
	}
}

// Changed invalidates a change made through another view, and waits until that is done.
func (inv *invalidator) Changed(change dispatcher.Change) {
	if change.All {
		await(inv.checkPending(true)...)
		return
	}
	at, known := inv.fs.tree.find(change.Path)
	if !known {
		await(inv.dropFile(change.File, nil)...)
		return
	}
	at.parent.dir.epoch.Add(1)
	elsewhere := inv.dropFile(change.File, inv.fs.tree.child(at))
	drops, listingChanged := inv.check(at, change.Name)
	if listingChanged {
		drops = append(drops, inv.dropContent(at.parent))
	}
	await(append(drops, elsewhere...)...)
}

// check compares a link with what the kernel was told, and starts to drop what differs. A name
// that still leads to the same file is kept: dropping it would cut off processes that work in it.
func (inv *invalidator) check(at link, nameChanged bool) (drops []drop, listingChanged bool) {
	tree := inv.fs.tree
	name := tree.path(at.parent, at.name)
	if at.name == "" || name == "" {
		return nil, true
	}
	if at.parent.busy.Load() > 0 {
		// The tree may be about to catch up with a change of our own. Content cannot wait for
		// that, since a held request keeps a directory busy for long.
		inv.later(at, nameChanged)
		if known := tree.child(at); known != nil {
			drops = append(drops, inv.dropContent(known))
		}
		return drops, nameChanged
	}

	known := tree.child(at)
	e, err := inv.fs.quiet.Lookup(name)
	same := known != nil && err == nil && known.identity == identify(e.Attr) && (!nameChanged || inv.fs.watches.covers(known, name))
	if !same && inv.fs.overtaken(at, name, known) {
		inv.later(at, nameChanged)
		return nil, nameChanged
	}
	if known != nil {
		drops = append(drops, inv.dropContent(known))
	}
	drops = append(drops, inv.dropFile(e.Attr, known)...)
	switch {
	case same && known.kind != fs.ModeSymlink: // a link's text is cached by its old length
		return drops, nameChanged
	case known == nil && errors.Is(err, fs.ErrNotExist):
		return drops, true // an edit may have hidden a spared file, and a look-up found that out first
	case !same && known != nil:
		tree.remove(at, known)
	}
	return append(drops, inv.dropEntry(at)), nameChanged || !same
}
