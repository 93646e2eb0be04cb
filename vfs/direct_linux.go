package vfs

import (
	"bytes"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A file that is created write-only is written past the kernel's pages. They would be dropped
// anyway at the notice of the write, and filling them costs a copy, a GETXATTR and a second
// request for each write that starts inside a page. Appends are left out: they may land elsewhere
// than the kernel says.

const (
	// directHandle marks such a file's writes. In the cached mode, no other handle means anything.
	directHandle = 1
	// From this version of the protocol (Linux 6.6), a direct write first flushes the pages it covers.
	directMinor = 39
)

func (f *filesystem) writesDirectly(flags uint32) bool {
	return flags&(syscall.O_ACCMODE|syscall.O_APPEND) == syscall.O_WRONLY && f.kernelMinor.Load() >= directMinor
}

// notePages precedes a request that may leave pages of n in the kernel.
func notePages(n *node) { n.hasPages.Store(true) }

// coherently calls write, which stores data and returns how much of it, so that the kernel's pages
// and the direct writes of a file agree.
func (f *filesystem) coherently(in *fuse.WriteIn, data []byte, write func() int) {
	switch n := f.tree.get(in.NodeId); {
	case n == nil:
		write()
	case !f.plan.cached():
		notePages(n)
		write()
	case in.WriteFlags&fuse.WRITE_CACHE != 0:
		n.unseen.RLock()
		defer n.unseen.RUnlock()
		for _, s := range n.unseen.spans {
			s.copyTo(span{in.Offset, data})
		}
		write()
		notePages(n)
	case in.Fh != directHandle:
		write()
		notePages(n)
	default:
		f.writeDirectly(n, span{in.Offset, data}, write)
	}
}

// writeDirectly keeps a reader from being served what the write has replaced. Not every kernel
// drops the pages that were read while it was on its way.
func (f *filesystem) writeDirectly(n *node, s span, write func() int) {
	n.unseen.Lock()
	written := write()
	if !n.hasPages.Swap(false) {
		n.unseen.Unlock()
		return
	}
	kept := &span{s.offset, bytes.Clone(s.data[:written])} // the drop can outlast the request
	n.unseen.spans = append(n.unseen.spans, kept)
	n.unseen.Unlock()

	dropped, forgotten := f.stale.dropContent(n), make(chan struct{})
	go func() {
		if dropped != nil {
			<-dropped.done
		}
		n.unseen.forget(kept)
		close(forgotten)
	}()
	select {
	case <-forgotten:
	case <-time.After(patience):
	}
}

// unseenWrites are the direct writes that a page in the kernel may still lack. A page that a mapping
// has dirtied comes back whole, and would undo them.
type unseenWrites struct {
	sync.RWMutex
	spans []*span
}

func (u *unseenWrites) forget(s *span) {
	u.Lock()
	defer u.Unlock()
	u.spans = slices.DeleteFunc(u.spans, func(other *span) bool { return other == s })
}

// A span is some bytes of a file.
type span struct {
	offset uint64
	data   []byte
}

func (s span) end() uint64 { return s.offset + uint64(len(s.data)) }

// copyTo copies the part that both spans cover.
func (s span) copyTo(other span) {
	if start := max(s.offset, other.offset); start < min(s.end(), other.end()) {
		copy(other.data[start-other.offset:], s.data[start-s.offset:])
	}
}
