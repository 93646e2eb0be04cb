package stage

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
)

// A file is an open node.
type file struct {
	backend.Cursor
	fs   *FS
	name string
	flag int
	// node belongs to tree, and is nil once closed. Both are guarded by fs.mu.
	tree *tree
	node *node
	// hasDatabase is set once takeDatabase has nothing left to do.
	hasDatabase atomic.Bool
}

var _ interface {
	afero.File
	capability.AttrSetter
	capability.Allocator
	capability.Appender
} = (*file)(nil)

// inspect calls use, which changes nothing, on the node.
func (f *file) inspect(op string, use func(*node) error) error {
	return f.shared(op, func(*node) bool { return true }, use, use)
}

// shared calls quick under the shared lock if the node is ready, and otherwise slow under
// the exclusive one.
func (f *file) shared(op string, ready func(*node) bool, quick, slow func(*node) error) error {
	f.fs.mu.RLock()
	if f.node != nil && f.tree == f.fs.tree && ready(f.node) {
		defer f.fs.mu.RUnlock()
		return backend.PathError(op, f.name, quick(f.node))
	}
	f.fs.mu.RUnlock()
	return f.fs.restarting(func() error { return f.visit(op, slow) })
}

func (f *file) change(op string, write func(*node) error) error {
	return f.fs.changing(func() error { return f.visit(op, write) })
}

func (f *file) visit(op string, do func(*node) error) (err error) {
	if f.node == nil {
		err = fs.ErrClosed
	} else if f.tree != f.fs.tree {
		err = f.fs.rebind(f)
	}
	if err == nil {
		err = do(f.node)
	}
	return backend.PathError(op, f.name, err)
}

// modify calls write on the node once it has its own copy of the first keep bytes.
func (f *file) modify(op string, keep int64, write func(*node) error) error {
	f.fs.gate.RLock()
	defer f.fs.gate.RUnlock()
	return f.shared(op, f.fs.writable, write, func(n *node) error {
		n, err := f.fs.own(n, keep)
		if err != nil {
			return err
		}
		return write(n)
	})
}

func (f *file) Name() string { return f.name }

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := f.node
	if f.node = nil; n == nil {
		return backend.PathError("close", f.name, fs.ErrClosed)
	}
	return backend.PathError("close", f.name, f.fs.unhold(n))
}

// Sync makes the file durable, and every change of a name so far.
func (f *file) Sync() error {
	return f.inspect("sync", func(n *node) error {
		if n.Blob == 0 {
			return f.fs.log.Sync()
		}
		blobs, err := f.fs.blobs.Open("/")
		if err != nil {
			return err
		}
		return errors.Join(n.file.Sync(), blobs.Sync(), blobs.Close(), f.fs.log.Sync())
	})
}

func (f *file) Stat() (info fs.FileInfo, err error) {
	err = f.inspect("stat", func(n *node) error {
		attr, err := f.fs.attr(n)
		info = attr.Info(path.Base(f.name))
		return err
	})
	return info, err
}

func (f *file) ReadAt(p []byte, offset int64) (read int, err error) {
	err = f.inspect("read", func(n *node) (err error) {
		switch {
		case !backend.Readable(f.flag):
			return syscall.EBADF
		case n.isDir():
			return syscall.EISDIR
		}
		if read, err = n.file.ReadAt(p, offset); errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	if err == nil && read < len(p) {
		err = io.EOF
	}
	return read, err
}

// WriteAt appends if the file was opened with O_APPEND, as pwrite does on Linux.
func (f *file) WriteAt(p []byte, offset int64) (int, error) { return f.write(p, offset, f.Append) }

func (f *file) WriteAtEnd(p []byte) (int, error) { return f.write(p, 0, true) }

func (f *file) write(p []byte, offset int64, atEnd bool) (written int, err error) {
	if !backend.Writable(f.flag) {
		return 0, backend.PathError("write", f.name, syscall.EBADF)
	}
	if err := f.takeDatabase(); err != nil {
		return 0, err
	}
	err = f.modify("write", everything, func(n *node) (err error) {
		if atEnd {
			n.appending.Lock()
			defer n.appending.Unlock()
			if offset, err = n.file.Seek(0, io.SeekEnd); err != nil {
				return err
			}
		}
		written, err = n.file.WriteAt(p, offset)
		return err
	})
	return written, err
}

func (f *file) Truncate(size int64) error {
	if size < 0 || !backend.Writable(f.flag) {
		return backend.PathError("truncate", f.name, syscall.EINVAL)
	}
	return f.modify("truncate", size, func(n *node) error { return n.file.Truncate(size) })
}

func (f *file) Allocate(mode uint32, offset, length int64) error {
	if !backend.Writable(f.flag) {
		return backend.PathError("fallocate", f.name, syscall.EBADF)
	}
	return f.modify("fallocate", everything, func(n *node) error {
		if blob, ok := n.file.(capability.Allocator); ok {
			return blob.Allocate(mode, offset, length)
		}
		return syscall.ENOTSUP
	})
}

func (f *file) Chmod(mode fs.FileMode) error {
	return f.change("chmod", func(n *node) error { return f.fs.chmod(n, mode) })
}

func (f *file) Chown(uid, gid int) error {
	return f.change("chown", func(n *node) error { return f.fs.chown(n, uid, gid) })
}

func (f *file) Chtimes(atime, mtime time.Time) error {
	return f.change("chtimes", func(n *node) error { return f.fs.chtimes(n, atime, mtime) })
}
