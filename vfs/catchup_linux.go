package vfs

import (
	"time"

	"golang.org/x/sys/unix"
)

// Nothing that tells of a host's change may overtake the invalidations of those before it. So the
// notices are taken in before an answer is sent, and before the owner of the mount passes anything in.
//
// An answer cannot wait for a name to be dropped: its caller may hold the directory's lock. Instead the
// directory's attributes are dropped, which takes no lock. The next path that leads through it then
// asks for them, and that request waits.

const (
	// briefPatience is for a caller that may itself hold the lock that an invalidation waits for.
	briefPatience = 2 * time.Millisecond
	recheckPause  = 100 * time.Microsecond
	// quietTime is how long the notices about a file that has shrunk are put off, where each read asks anyway.
	quietTime = 50 * time.Millisecond
)

// CatchUp returns once the kernel has dropped what the host's changes so far have made stale. Whoever
// calls [Serve] must call it before news of any kind reaches the mount's users.
func (s *Server) CatchUp() {
	if a := s.fs.relay.act.Load(); a != nil && a.setsAttributes() {
		s.fs.relay.outwait(a, patience)
	}
	s.fs.stale.catchUp()
}

// catchUp is for a caller that holds no lock in the kernel.
func (inv *invalidator) catchUp() {
	inv.takeNoticesOf(func(*node) bool { return true }, patience)
	await(inv.inFlight(func(*drop) bool { return true })...)
}

// takeNotices starts the invalidations for every change so far, but for the names in the directories
// that it returns: requests are changing those.
func (inv *invalidator) takeNotices(spared *node) (putOff []*node) {
	inv.checking.Lock()
	defer inv.checking.Unlock()
	inv.fs.watches.flush()
	return inv.checkPending(sweep{spared: spared}, false).putOff
}

// takeNoticesOf is takeNotices until no directory that matters is put off.
func (inv *invalidator) takeNoticesOf(matters func(*node) bool, limit time.Duration) {
	for start := time.Now(); time.Since(start) < limit; time.Sleep(recheckPause) {
		waiting := false
		for _, dir := range inv.takeNotices(nil) {
			waiting = waiting || matters(dir) && !dir.isHeld()
		}
		if !waiting {
			return
		}
	}
}

// beforeAnswer follows the work of a request whose answer may tell of a change. It does not wait for a
// file that has a request in progress, which might be waiting in turn.
func (r *request) beforeAnswer(opcode uint32) {
	putOff := r.stale.takeNotices(r.spared)
	if opcode == opcodeGetAttr && r.node.dir != nil {
		r.awaitNames(len(putOff) > 0)
	}
	for _, d := range r.stale.inFlight(func(d *drop) bool { return !d.ofName }) {
		d.wait(longPatience, (*node).isBusy)
	}
}

// awaitNames holds a path on its way through a directory until that has no stale name.
func (r *request) awaitNames(anyPutOff bool) {
	dir := r.node
	if !anyPutOff && dir.dir.dropping.Load() == 0 {
		return
	}
	limit := briefPatience
	call, known := r.processes.blockedIn(r.callContext.pid)
	if known && call.locksNoDirectory() {
		limit = longPatience
	}
	if anyPutOff {
		r.stale.takeNoticesOf(func(n *node) bool { return n == dir }, min(limit, patience))
	}
	deadline := time.Now().Add(limit)
	for _, d := range r.stale.inFlight(func(d *drop) bool { return d.ofName && d.node == dir }) {
		d.wait(time.Until(deadline), (*node).isHeld)
	}
}

// locksNoDirectory reports whether the call is known to ask for attributes only while it holds no
// directory's lock.
func (c systemCall) locksNoDirectory() bool {
	switch c.number {
	case unix.SYS_OPENAT:
		return c.args[2]&unix.O_CREAT == 0
	case unix.SYS_NEWFSTATAT, unix.SYS_STATX, unix.SYS_FACCESSAT, unix.SYS_FACCESSAT2, unix.SYS_READLINKAT, unix.SYS_EXECVE, unix.SYS_CHDIR:
		return true
	}
	return false
}

// awaitReplay holds a reader of a file while a change to that is repeated. The kernel takes the size from the answer
// to such a call whenever it gets round to it, even over a newer one.
func (r *request) awaitReplay() {
	a := r.relay.act.Load()
	if a == nil || !a.setsAttributes() || r.tree.child(a.subject.at) != r.node {
		return
	}
	if call, known := r.processes.blockedIn(r.callContext.pid); known && call.reads() {
		r.relay.outwait(a, longPatience)
	}
}

// showChange precedes the answer that a file has changed. The kernel would take the new size and drop
// the old pages, but it ignores an answer that an invalidation has overtaken, and then reads too little.
func (r *request) showChange(before, now stamp) {
	n := r.node
	if now.size < before.size && !r.shrinksByReading() {
		return
	}
	arrived := r.stale.dropIfCached(n).wait(longPatience, (*node).isHeld)
	conn := r.stale.connection()
	if arrived && now.size > 0 && conn != nil {
		_ = conn.growTo(n.id, uint64(now.size)) // it always ends in EFAULT
	}
}

// shrinksByReading minds that only an answer or a short read can lower a file's size, and that an invalidation
// voids either. The read is surer: another caller's answer may have lowered it, and not yet dropped the old pages.
func (r *request) shrinksByReading() bool {
	if r.spared = r.node; !r.tree.watchAround(r.node).recheck {
		return false
	}
	r.node.quietUntil.Store(int64(time.Since(started) + quietTime))
	call, known := r.processes.blockedIn(r.callContext.pid)
	return known && call.reads()
}

func (n *node) isQuiet() bool { return int64(time.Since(started)) < n.quietUntil.Load() }
