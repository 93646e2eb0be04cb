package vfs

import (
	"errors"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	// A change waits this long at most for a kernel lock that a held request keeps. Its invalidation
	// then follows as soon as it can.
	patience = 200 * time.Millisecond
	// With no such request in sight, a delay is more likely a busy machine.
	longPatience = 10 * patience
	retryTime    = 2 * time.Millisecond
	// The kernel may not have read the answer that makes a node known to it.
	unknownNodeRetries = 3
)

// A drop is an invalidation on its way to the kernel.
type drop struct {
	node *node
	done <-chan struct{}
}

func await(drops ...drop) {
	start, tick := time.Now(), time.NewTicker(patience)
	defer tick.Stop()
	for len(drops) > 0 {
		select {
		case <-drops[0].done:
			drops = drops[1:]
		case <-tick.C:
			if drops[0].node.busy.Load() > 0 || time.Since(start) > longPatience {
				return
			}
		}
	}
}

// dropAttr cannot block, so a handler may call it.
func (inv *invalidator) dropAttr(n *node) {
	inv.mu.Lock()
	conn := inv.conn
	inv.mu.Unlock()
	_ = conn.invalidateAttr(n.id) // it fails if the kernel does not know the node yet
}

func (inv *invalidator) dropContent(n *node) drop {
	return inv.send(link{parent: n}, func(conn *connection) error { return conn.invalidateContent(n.id) })
}

func (inv *invalidator) dropEntry(at link) drop {
	return inv.send(at, func(conn *connection) error {
		_ = conn.invalidateEntry(at.parent.id, at.name) // it fails if the kernel has no such name
		return nil
	})
}

// send sends one invalidation once its node has no request in progress. Sent earlier, it would
// wait in the kernel where not even SIGKILL ends it.
func (inv *invalidator) send(at link, notify func(*connection) error) drop {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if waiting, ok := inv.dropping[at]; ok {
		return waiting
	}
	conn, n, done := inv.conn, at.parent, make(chan struct{})
	if conn == nil {
		close(done)
		return drop{n, done}
	}
	inv.dropping[at] = drop{n, done}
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
			if !errors.Is(notify(conn), syscall.ENOENT) || inv.fs.tree.get(n.id) == nil {
				return
			}
			time.Sleep(retryTime)
		}
	})
	return drop{n, done}
}

// dropFile drops what the kernel has of a file, under whatever names, except in one node.
func (inv *invalidator) dropFile(file mounts.Attr, except *node) (drops []drop) {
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
