package remote

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// A file is one handle on a node.
type file struct {
	backend.Cursor
	node *node
	name string
	flag int
	// closed is guarded by node.mu.
	closed bool

	// lastBlock is the block that was read last, and run how many were read in turn before it.
	lastBlock, run atomic.Int64
	listed         atomic.Pointer[map[string]Entry]
}

func newFile(n *node, name string, flag int) *file {
	f := &file{node: n, name: name, flag: flag}
	f.File, f.Append = f, flag&os.O_APPEND != 0
	return f
}

func (f *file) Name() string { return f.name }

func (f *file) fail(op string, err error) error { return f.node.fs.pathError(op, f.name, err) }

func (f *file) Stat() (fs.FileInfo, error) {
	f.node.mu.RLock()
	defer f.node.mu.RUnlock()
	if f.closed {
		return nil, f.fail("stat", syscall.EBADF)
	}
	return f.node.entry.info(path.Base(f.name)), nil
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	n := f.node
	n.mu.RLock()
	defer n.mu.RUnlock()
	switch {
	case f.closed || !backend.Readable(f.flag):
		return 0, f.fail("read", syscall.EBADF)
	case n.entry.Mode.IsDir():
		return 0, f.fail("read", syscall.EISDIR)
	case offset < 0:
		return 0, f.fail("read", syscall.EINVAL)
	}
	if n.spool == nil {
		f.readAhead(offset / BlockSize)
	}
	count, err := n.readAt(p, offset)
	if errors.Is(err, io.EOF) {
		return count, io.EOF
	}
	return count, f.fail("read", err)
}

// readAhead fetches further ahead the longer the file is read in order.
func (f *file) readAhead(index int64) {
	switch step := index - f.lastBlock.Swap(index); {
	case step == 1:
		f.node.fs.content.prefetch(f.node.name, f.node.entry, index, 2*f.run.Add(1))
	case step > 1 || step < -1: // the kernel's own read-ahead may arrive slightly out of order
		f.run.Store(0)
	}
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) { return f.write(p, offset, f.Append) }

func (f *file) WriteAtEnd(p []byte) (int, error) { return f.write(p, 0, true) }

func (f *file) write(p []byte, offset int64, atEnd bool) (int, error) {
	n := f.node
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case f.closed || !backend.Writable(f.flag):
		return 0, f.fail("write", syscall.EBADF)
	case atEnd:
		offset = n.entry.Size
	case offset < 0:
		return 0, f.fail("write", syscall.EINVAL)
	}
	count, err := n.writeAt(p, offset)
	return count, f.fail("write", err)
}

func (f *file) Truncate(size int64) error {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	switch {
	case f.closed:
		return f.fail("truncate", syscall.EBADF)
	case size < 0 || !backend.Writable(f.flag):
		return f.fail("truncate", syscall.EINVAL)
	}
	return f.fail("truncate", f.node.truncate(size))
}

func (f *file) Sync() error {
	f.node.mu.Lock()
	defer f.node.mu.Unlock()
	if f.closed {
		return f.fail("sync", syscall.EBADF)
	}
	return f.fail("sync", f.node.send())
}

func (f *file) Close() error {
	n := f.node
	n.mu.Lock()
	if f.closed {
		n.mu.Unlock()
		return f.fail("close", syscall.EBADF)
	}
	defer n.fs.release(n)
	f.closed = true
	if backend.Writable(f.flag) || n.users == 1 {
		return f.fail("close", n.finish())
	}
	return nil
}

func (f *file) Readdir(count int) ([]fs.FileInfo, error) { return f.Listing.Infos(f, count) }
func (f *file) Readdirnames(count int) ([]string, error) { return f.Listing.Names(f, count) }

// List implements backend.Directory.
func (f *file) List() ([]string, error) {
	n := f.node
	n.mu.RLock()
	defer n.mu.RUnlock()
	switch {
	case f.closed:
		return nil, f.fail("readdir", syscall.EBADF)
	case !n.entry.Mode.IsDir():
		return nil, f.fail("readdir", syscall.ENOTDIR)
	case n.unlinked:
		return nil, f.fail("readdir", syscall.ENOENT)
	}
	entries, err := n.fs.list(n.name)
	if err != nil {
		return nil, f.fail("readdir", err)
	}
	f.listed.Store(&entries)
	return slices.Sorted(maps.Keys(entries)), nil
}

// Lookup implements backend.Directory, from what List fetched.
func (f *file) Lookup(name string) (fs.FileInfo, error) {
	entry, ok := (*f.listed.Load())[name]
	if !ok {
		return nil, syscall.ENOENT
	}
	return entry.info(name), nil
}
