package vfs

import (
	"errors"
	"io/fs"
	"sync"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	// Notices come in bursts, most of them echoes of our own changes, so they are merged.
	gatherTime = 10 * time.Millisecond
	// A change through another view waits this long at most for a kernel lock that a held
	// request keeps. Its invalidation then follows as soon as it can.
	patience  = 200 * time.Millisecond
	retryTime = 2 * time.Millisecond
	// The kernel may not have read the answer that makes a node known to it.
	unknownNodeRetries = 3
)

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
	dropping map[link]chan struct{}
	working  sync.WaitGroup
}

func newInvalidator(fs *filesystem) *invalidator {
	return &invalidator{fs: fs, pending: map[link]bool{}, dropping: map[link]chan struct{}{}}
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
	inv.mu.Lock()
	pending, all, live := inv.pending, inv.all, inv.conn != nil
	inv.pending, inv.all, inv.scheduled = map[link]bool{}, false, false
	inv.mu.Unlock()
	if !live {
		return
	}

	if all {
		inv.addEverything(pending)
	}
	listings := map[*node]bool{}
	for at, nameChanged := range pending {
		if _, listingChanged := inv.check(at, nameChanged); listingChanged {
			listings[at.parent] = true
		}
	}
	for dir := range listings {
		inv.dropContent(dir)
	}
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

// dropFile drops what the kernel has of a file, under whatever names, except in one node.
func (inv *invalidator) dropFile(file mounts.Attr, except *node) (drops []<-chan struct{}) {
	for _, n := range inv.fs.tree.nodesOf(identify(file), except) {
		drops = append(drops, inv.dropContent(n))
	}
	return drops
}

// dropTwins follows a request that has changed n. The kernel does not know that other nodes stand
// for the same file: a hard link that a rule bears on, or the name that it was moved to from outside.
func (inv *invalidator) dropTwins(n *node) {
	for _, twin := range inv.fs.tree.nodesOf(n.identity, n) {
		inv.dropAttr(twin)
		inv.dropContent(twin)
	}
}

func await(drops ...<-chan struct{}) {
	deadline := time.After(patience)
	for _, done := range drops {
		select {
		case <-done:
		case <-deadline:
			return
		}
	}
}

// check compares a link with what the kernel was told, and starts to drop what differs. A name
// that still leads to the same file is kept: dropping it would cut off processes that work in it.
func (inv *invalidator) check(at link, nameChanged bool) (drops []<-chan struct{}, listingChanged bool) {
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

// dropAttr cannot block, so a handler may call it.
func (inv *invalidator) dropAttr(n *node) {
	inv.mu.Lock()
	conn := inv.conn
	inv.mu.Unlock()
	_ = conn.invalidateAttr(n.id) // it fails if the kernel does not know the node yet
}

func (inv *invalidator) dropContent(n *node) <-chan struct{} {
	return inv.drop(link{parent: n}, func(conn *connection) error { return conn.invalidateContent(n.id) })
}

func (inv *invalidator) dropEntry(at link) <-chan struct{} {
	return inv.drop(at, func(conn *connection) error {
		_ = conn.invalidateEntry(at.parent.id, at.name) // it fails if the kernel has no such name
		return nil
	})
}

// drop sends one invalidation once its node has no request in progress. Sent earlier, it would
// wait in the kernel where not even SIGKILL ends it.
func (inv *invalidator) drop(at link, send func(*connection) error) <-chan struct{} {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if done, ok := inv.dropping[at]; ok {
		return done
	}
	conn, n, done := inv.conn, at.parent, make(chan struct{})
	if conn == nil {
		close(done)
		return done
	}
	inv.dropping[at] = done
	inv.working.Go(func() {
		defer close(done)
		takesLock := at.name != "" || n.dir == nil
		for takesLock && n.busy.Load() > 0 {
			_ = conn.invalidateAttr(n.id) // this much is safe; a failure is met again below
			time.Sleep(retryTime)
		}
		inv.mu.Lock()
		delete(inv.dropping, at)
		inv.mu.Unlock()
		for range unknownNodeRetries {
			if !errors.Is(send(conn), syscall.ENOENT) || inv.fs.tree.get(n.id) == nil {
				return
			}
			time.Sleep(retryTime)
		}
	})
	return done
}
