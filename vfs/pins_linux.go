package vfs

import (
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/dispatcher"
)

// In the cached mode a program opens a file without our knowing, and the host may replace it before
// the first read. So each file that the kernel knows is kept open for reading: it is pinned.

// maxPins bounds the pins of all of this process's mounts, which also take half of its descriptors at most.
const maxPins = 1 << 18

var pinsInUse atomic.Int64

func (t *heldFiles) hasRoomForPins() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return pinsInUse.Load() < t.pinLimit
}

// pinFound returns the file at a link, unless it needs no pin or has one, and the entry that goes with it.
// It fails only if the file has just gone: the kernel would open it, and no read could be answered.
func (r *request) pinFound(at link, name string, e dispatcher.Entry) (*dispatcher.File, dispatcher.Entry, error) {
	if !r.plan.cached() || !e.Attr.Mode.IsRegular() {
		return nil, e, nil
	}
	known := r.tree.child(at)
	if known != nil && known.identity == identify(e.Attr) && r.files.has(known) {
		return nil, e, nil
	}
	file, err := r.view.Hold(name, false)
	if isMisplaced(err) {
		return nil, e, err
	} else if err != nil {
		return nil, e, nil //nolint:nilerr // What cannot be read needs no pin.
	}
	opened, err := file.Entry() // it may have been replaced just now
	if err != nil {
		file.Close()
		return nil, e, err
	}
	return file, opened, nil
}

func (t *heldFiles) has(n *node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return n.held != nil
}

// offer gives a node the file, unless it has one.
func (t *heldFiles) offer(n *node, file *dispatcher.File) {
	if t.has(n) {
		file.Close()
		return
	}
	t.put(n, file)()
}

// retire trades a node's writer for a pin. If the file is no longer to be found, the writer stays.
func (t *heldFiles) retire(n *node) {
	if file, err := t.openPin(n); err == nil {
		t.put(n, file)()
	} else {
		t.keep(n)
	}
}

// settleIn follows a rename. A file that was written and then put in place is likely to be complete.
func (t *heldFiles) settleIn(n *node) {
	t.mu.Lock()
	isWritten := n != nil && n.held != nil && n.held.queue == &t.writers
	t.mu.Unlock()
	if isWritten {
		t.retire(n)
	}
}

// yield lets the host execute a node's file, which it cannot while we have that open for writing.
func (t *heldFiles) yield(n *node) {
	t.mu.Lock()
	var files []*dispatcher.File
	if n.held != nil {
		files = append(files, n.held.file)
	}
	for _, o := range n.opens {
		files = append(files, o.file)
	}
	t.mu.Unlock()
	for _, file := range files {
		file.Yield()
	}
}
