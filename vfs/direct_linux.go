package vfs

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// A file that is created write-only is written past the kernel's pages. They would be dropped
// anyway at the notice of the write, and filling them costs a copy, a GETXATTR and a second
// request for each write that starts inside a page.

const (
	// directHandle marks such a file's writes. In the cached mode, no other handle means anything.
	directHandle = 1
	// From this version of the protocol (Linux 6.6), a direct write first flushes the pages it covers.
	directMinor = 39
)

func (f *filesystem) writesDirectly(flags uint32) bool {
	return flags&syscall.O_ACCMODE == syscall.O_WRONLY && f.kernelMinor.Load() >= directMinor
}

// notePages precedes a request that may leave pages of n in the kernel.
func notePages(n *node) { n.hasPages.Store(true) }

// afterWrite keeps a reader of the same file from being served what a direct write has replaced.
// Not every kernel drops the pages that were read while the write was on its way.
func (f *filesystem) afterWrite(in *fuse.WriteIn) {
	switch n := f.tree.get(in.NodeId); {
	case n == nil || !f.plan.cached():
	case in.Fh != directHandle || in.WriteFlags&fuse.WRITE_CACHE != 0:
		notePages(n)
	case n.hasPages.Swap(false):
		await(f.stale.dropContent(n))
	}
}
