package vfs

import (
	"container/list"
	"io/fs"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

const (
	maxHeld  = 4096
	fewFiles = 24
	// reserve is how many descriptors the pins leave to the rest of the process, however low its limit is.
	reserve = 48
	// The host's watchers hear that a file is complete only when we close it, so a writer is not kept long.
	idleWrite = 500 * time.Millisecond
)

// A heldFile is a node's open file in the cached mode, where the kernel reports neither opens
// nor closes.
type heldFile struct {
	file *dispatcher.File
	node *node
	// users counts the requests that use it, and the node while it has it.
	users    int
	lastUsed time.Time
	// queue is the one that it will be closed from; nil if only FORGET closes it.
	queue *list.List
	place *list.Element
}

func (h *heldFile) serves(writing bool) bool {
	access := h.file.Flag() & syscall.O_ACCMODE
	return writing && access != os.O_RDONLY || !writing && access != os.O_WRONLY
}

// An openFile is one open in the checked mode.
type openFile struct {
	file *dispatcher.File
	node *node
	// handles is more than 1 if the file was opened again after it lost its name.
	handles int
}

// heldFiles keeps the backend's files that are open, within a bound.
type heldFiles struct {
	// view is the mount's own. That of the request which opened a file would keep the request, and its policy, in memory.
	view *dispatcher.View

	mu sync.Mutex
	// The queues hold the least recently used first. Those in kept cannot be opened again,
	// so nothing but their own number pushes them out.
	readers, writers, kept list.List
	pinned                 map[*heldFile]struct{}
	limit                  int
	// pinLimit is how many readers the whole process may have. Each mount has limit of them in any case.
	pinLimit int64
	openPin  func(*node) (*dispatcher.File, error)
	sweeper  *time.Timer
	growing  sync.Once
	closer   closer

	closed     bool
	opens      map[uint64]*openFile
	lastHandle uint64
}

func newHeldFiles(openPin func(*node) (*dispatcher.File, error)) *heldFiles {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // the usual limit will do
	descriptors := int64(min(limit.Cur, math.MaxInt32))
	held := int(min(descriptors/8, maxHeld))
	return &heldFiles{
		pinned: map[*heldFile]struct{}{}, opens: map[uint64]*openFile{},
		limit: held, pinLimit: min(descriptors/2, descriptors-reserve, maxPins), openPin: openPin, closer: closer{limit: held / 16},
	}
}

// growDescriptorTable has the kernel make room in one step. Left to itself it doubles the table
// again and again, and each time the open that needs the room waits some 10 ms.
func growDescriptorTable(size int) {
	low, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return
	}
	defer unix.Close(low)
	if high, err := unix.FcntlInt(uintptr(low), unix.F_DUPFD_CLOEXEC, size); err == nil {
		unix.Close(high)
	}
}

// needsHandle reports whether a file of this mode cannot be opened again by its owner.
func needsHandle(mode fs.FileMode) bool { return ownOwner.Uid != 0 && mode&0o600 != 0o600 }

// use returns the node's file if it serves the purpose, or nil.
func (t *heldFiles) use(n *node, writing bool) (*dispatcher.File, func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.held == nil || !n.held.serves(writing) {
		return nil, nil
	}
	return t.lend(n.held)
}

// any returns some open file of the node, or nil.
func (t *heldFiles) any(n *node) (*dispatcher.File, func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case n.held != nil:
		return t.lend(n.held)
	case len(n.opens) > 0:
		return n.opens[len(n.opens)-1].file, func() {}
	}
	return nil, nil
}

func (t *heldFiles) lend(h *heldFile) (*dispatcher.File, func()) {
	h.users++
	h.lastUsed = time.Now()
	if h.queue != nil {
		h.queue.MoveToBack(h.place)
	}
	return h.file, func() { t.release(h) }
}

// put gives the node a file in place of the one it has, and lends it to the caller.
func (t *heldFiles) put(n *node, file *dispatcher.File) (release func()) {
	h := &heldFile{file: file.Via(t.view), node: n, users: 1}
	if h.serves(true) {
		t.makeRoomForWriter()
	}
	t.mu.Lock()
	queue := &t.readers
	if h.serves(true) {
		queue = &t.writers
		t.armSweeper()
	}
	if t.closed || n.forgotten {
		t.mu.Unlock()
		return func() { t.release(h) }
	}
	var spare []*heldFile
	if old := n.held; old != nil {
		if old.queue != &t.readers && old.queue != &t.writers && (old.serves(true) || !h.serves(true)) {
			// A file that cannot be opened again is worth more than one that just was.
			t.mu.Unlock()
			return func() { t.release(h) }
		}
		spare = append(spare, t.take(old))
	}
	if queue.Len() == fewFiles {
		t.growing.Do(func() { go growDescriptorTable(2 * t.limit) })
	}
	n.held = h
	spare = append(spare, t.enqueue(h, queue)...)
	_, release = t.lend(h)
	t.mu.Unlock()
	t.release(spare...)
	return release
}

func (t *heldFiles) makeRoomForWriter() {
	t.mu.Lock()
	var oldest *node
	if t.writers.Len() >= t.limit && t.limit > 0 {
		oldest = t.writers.Front().Value.(*heldFile).node
	}
	t.mu.Unlock()
	if oldest != nil {
		t.retire(oldest)
	}
}

// keep marks the node's file as one that could not be opened again.
func (t *heldFiles) keep(n *node) {
	t.mu.Lock()
	var spare []*heldFile
	if n.held != nil && n.held.queue != nil {
		spare = t.enqueue(n.held, &t.kept)
	}
	t.mu.Unlock()
	t.release(spare...)
}

// pin keeps the node's file open until the node is forgotten.
func (t *heldFiles) pin(n *node) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n.held != nil {
		t.pinLocked(n.held)
	}
}

func (t *heldFiles) pinLocked(h *heldFile) {
	t.dequeue(h)
	t.pinned[h] = struct{}{}
}

func (t *heldFiles) drop(n *node) {
	t.mu.Lock()
	h := n.held
	if n.forgotten = true; h != nil {
		t.take(h)
	}
	t.mu.Unlock()
	if h != nil {
		t.release(h)
	}
}

// enqueue returns what the queue then has no room for.
func (t *heldFiles) enqueue(h *heldFile, queue *list.List) []*heldFile {
	t.dequeue(h)
	h.queue, h.place = queue, queue.PushBack(h)
	hasRoom := queue.Len() <= t.limit
	if queue == &t.readers {
		hasRoom = pinsInUse.Add(1) <= t.pinLimit || hasRoom
	}
	if hasRoom {
		return nil
	}
	switch oldest := queue.Front().Value.(*heldFile); {
	case oldest.node.nameless.Load(): // it is in use, or about to be forgotten
		t.pinLocked(oldest)
	case oldest.users == 1:
		return []*heldFile{t.take(oldest)}
	}
	return nil
}

func (t *heldFiles) dequeue(h *heldFile) {
	if h.queue == &t.readers {
		pinsInUse.Add(-1)
	}
	if h.queue != nil {
		h.queue.Remove(h.place)
	}
	h.queue, h.place = nil, nil
	delete(t.pinned, h)
}

// take removes a file from its node. The caller releases the node's use of it.
func (t *heldFiles) take(h *heldFile) *heldFile {
	t.dequeue(h)
	h.node.held = nil
	return h
}

func (t *heldFiles) release(files ...*heldFile) {
	for _, h := range files {
		t.mu.Lock()
		h.users--
		h.lastUsed = time.Now()
		last := h.users == 0
		t.mu.Unlock()
		switch {
		case !last:
		case h.serves(true) && !h.node.nameless.Load(): // the host may be about to execute it
			h.file.Close()
		default:
			t.closer.close(h.file)
		}
	}
}

func (t *heldFiles) armSweeper() {
	if t.sweeper == nil {
		t.sweeper = time.AfterFunc(idleWrite/2, t.sweep)
	}
}

// sweep retires the writers that have been idle, and comes back while there are others. One that has
// lost its name from outside could not be opened again, and stays.
func (t *heldFiles) sweep() {
	t.mu.Lock()
	var idle []*node
	for next := t.writers.Front(); next != nil; {
		h := next.Value.(*heldFile)
		switch next = next.Next(); {
		case h.node.nameless.Load():
			t.pinLocked(h)
		case h.users == 1 && time.Since(h.lastUsed) >= idleWrite:
			idle = append(idle, h.node)
		}
	}
	if t.sweeper = nil; t.writers.Len() > 0 {
		t.armSweeper()
	}
	t.mu.Unlock()
	for _, n := range idle {
		t.retire(n)
	}
}

func (t *heldFiles) open(n *node, file *dispatcher.File) (handle uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := &openFile{file, n, 1}
	t.lastHandle++
	t.opens[t.lastHandle], n.opens = o, append(n.opens, o)
	n.isOpen.Store(true)
	return t.lastHandle
}

// reopen gives out another handle on one of the node's open files that allows the access, or 0.
func (t *heldFiles) reopen(n *node, access int) (handle uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for handle, o := range t.opens {
		has := o.file.Flag() & syscall.O_ACCMODE
		if o.node == n && (has == access || has == os.O_RDWR) {
			o.handles++
			return handle
		}
	}
	return 0
}

func (t *heldFiles) opened(handle uint64) *dispatcher.File {
	t.mu.Lock()
	defer t.mu.Unlock()
	if o := t.opens[handle]; o != nil {
		return o.file
	}
	return nil
}

// closeHandle returns the node if that was the last use of the handle.
func (t *heldFiles) closeHandle(handle uint64) *node {
	t.mu.Lock()
	o := t.opens[handle]
	if o != nil {
		o.handles--
	}
	last := o != nil && o.handles == 0
	if last {
		delete(t.opens, handle)
		o.node.opens = slices.DeleteFunc(o.node.opens, func(other *openFile) bool { return other == o })
		o.node.isOpen.Store(len(o.node.opens) > 0)
	}
	t.mu.Unlock()
	if !last {
		return nil
	}
	o.file.Close() // FLUSH has reported what could go wrong
	return o.node
}

// close closes everything, once no request is in progress.
func (t *heldFiles) close() {
	t.mu.Lock()
	if t.sweeper != nil {
		t.sweeper.Stop()
	}
	var all []*heldFile
	for _, queue := range []*list.List{&t.readers, &t.writers, &t.kept} {
		for queue.Len() > 0 {
			all = append(all, t.take(queue.Front().Value.(*heldFile)))
		}
	}
	for h := range t.pinned {
		all = append(all, t.take(h))
	}
	opens := t.opens
	t.opens, t.closed = nil, true
	t.mu.Unlock()
	t.release(all...)
	for _, o := range opens {
		o.file.Close()
	}
	t.closer.wait()
}
