package vfs

import (
	"errors"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	// A request that takes longer than this is held. Nobody waits for the kernel's locks that it keeps,
	// and their invalidations follow as soon as they can.
	patience = 200 * time.Millisecond
	// With no such request in sight, a delay is more likely a busy machine.
	longPatience = 10 * patience
	retryTime    = 2 * time.Millisecond
	// The kernel may not have read the answer that makes a node known to it.
	unknownNodeRetries = 3
)

// A drop is an invalidation on its way to the kernel. A nil one has arrived.
type drop struct {
	node *node
	// ofName is set if it is one of node's entries that is dropped, and not its content.
	ofName bool
	done   chan struct{}
	// unserved is closed once no request is taken any more. It may be waiting for one.
	unserved <-chan struct{}
}

// wait reports whether the drop arrived before the limit, and before giveUp was true of its node.
func (d *drop) wait(limit time.Duration, giveUp func(*node) bool) bool {
	if d == nil {
		return true
	}
	start, tick := time.Now(), time.NewTicker(retryTime)
	defer tick.Stop()
	for !giveUp(d.node) && time.Since(start) < limit {
		select {
		case <-d.done:
			return true
		case <-d.unserved:
			return false
		case <-tick.C:
		}
	}
	return false
}

func await(drops ...*drop) {
	deadline := time.Now().Add(longPatience)
	for _, d := range drops {
		d.wait(time.Until(deadline), (*node).isHeld)
	}
}

func (inv *invalidator) inFlight(wanted func(*drop) bool) (drops []*drop) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for d := range inv.flying {
		if wanted(d) {
			drops = append(drops, d)
		}
	}
	return drops
}

// A notification is one message to the kernel.
type notification func(*connection) error

func (inv *invalidator) connection() *connection {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.conn
}

// dropAttr cannot block, so a handler may call it.
func (inv *invalidator) dropAttr(n *node) {
	if conn := inv.connection(); conn != nil {
		_ = conn.invalidateAttr(n.id) // it fails if the kernel does not know the node yet
	}
}

func (inv *invalidator) dropContent(n *node) *drop {
	notify := func(conn *connection) error { return conn.invalidateContent(n.id) }
	if n.dir != nil { // no request keeps a listing locked
		inv.sendNow(n, notify)
		return nil
	}
	return inv.send(link{parent: n}, notify)
}

// dropIfCached is dropContent, but cheaper for a file of which the kernel has only the attributes.
func (inv *invalidator) dropIfCached(n *node) *drop {
	if !n.kind.IsRegular() || n.hasPages.Load() {
		return inv.dropContent(n)
	}
	inv.sendNow(n, func(conn *connection) error { return conn.invalidateAttr(n.id) })
	return nil
}

func (inv *invalidator) dropEntry(at link) *drop {
	return inv.send(at, func(conn *connection) error {
		_ = conn.invalidateEntry(at.parent.id, at.name) // it fails if the kernel has no such name
		return nil
	})
}

// sendNow sends a notification that cannot block.
func (inv *invalidator) sendNow(n *node, notify notification) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	conn := inv.conn
	if conn == nil {
		return
	}
	if err := notify(conn); errors.Is(err, syscall.ENOENT) {
		inv.working.Go(func() { inv.retry(conn, n, notify) })
	}
}

// send sends one invalidation once its node has no request in progress. Sent earlier, it would
// wait in the kernel where not even SIGKILL ends it.
func (inv *invalidator) send(at link, notify notification) *drop {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	conn, n := inv.conn, at.parent
	if waiting := inv.dropping[at]; waiting != nil || conn == nil {
		return waiting
	}
	d := &drop{node: n, ofName: at.name != "", done: make(chan struct{}), unserved: conn.stopped}
	inv.dropping[at], inv.flying[d] = d, struct{}{}
	if d.ofName {
		n.dir.dropping.Add(1)
	}
	_ = conn.invalidateAttr(n.id) // this much is safe; a failure is met again below
	inv.working.Go(func() {
		for n.isBusy() {
			time.Sleep(retryTime)
			_ = conn.invalidateAttr(n.id)
		}
		inv.mu.Lock()
		delete(inv.dropping, at)
		inv.mu.Unlock()
		err := notify(conn)
		if inv.land(d); errors.Is(err, syscall.ENOENT) {
			inv.retry(conn, n, notify)
		}
	})
	return d
}

func (inv *invalidator) land(d *drop) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	delete(inv.flying, d)
	if d.ofName {
		d.node.dir.dropping.Add(-1)
	}
	close(d.done)
}

func (inv *invalidator) retry(conn *connection, n *node, notify notification) {
	for range unknownNodeRetries {
		time.Sleep(retryTime)
		if inv.fs.tree.get(n.id) == nil {
			return
		}
		if !errors.Is(notify(conn), syscall.ENOENT) {
			return
		}
	}
}

// dropFile drops what the kernel has of a file, under whatever names, except in one node.
func (inv *invalidator) dropFile(file mounts.Attr, except *node) (drops []*drop) {
	for _, n := range inv.fs.tree.nodesOf(identify(file), except) {
		drops = append(drops, inv.dropIfCached(n))
	}
	return drops
}

// dropTwins follows a request that has changed n. The kernel does not know that other nodes stand
// for the same file: a hard link that a rule bears on, or the name that it was moved to from outside.
func (inv *invalidator) dropTwins(n *node) {
	for _, twin := range inv.fs.tree.nodesOf(n.identity, n) {
		inv.dropContent(twin)
	}
}
