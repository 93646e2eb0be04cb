package ram

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
)

// A file is an open inode.
type file struct {
	backend.Cursor
	fs   *FS
	node *inode // nil once closed
	name string
	flag int
}

var _ interface {
	afero.File
	capability.AttrSetter
	capability.Allocator
	capability.Appender
} = (*file)(nil)

// inspect calls read on the inode, and change calls write on it.
func (f *file) inspect(op string, read func(*inode) error) error {
	f.fs.mu.RLock()
	defer f.fs.mu.RUnlock()
	return f.visit(op, read)
}

func (f *file) change(op string, write func(*inode) error) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	return f.visit(op, write)
}

func (f *file) visit(op string, do func(*inode) error) error {
	if f.node == nil {
		return backend.PathError(op, f.name, fs.ErrClosed)
	}
	return backend.PathError(op, f.name, do(f.node))
}

func (f *file) Name() string { return f.name }

func (f *file) Close() error {
	return f.change("close", func(n *inode) error {
		f.node = nil
		n.opens--
		f.fs.collect(n)
		return nil
	})
}

func (f *file) Sync() error { return f.inspect("sync", func(*inode) error { return nil }) }

func (f *file) Stat() (info fs.FileInfo, err error) {
	err = f.inspect("stat", func(n *inode) error {
		info = n.info(path.Base(f.name))
		return nil
	})
	return info, err
}

func (f *file) ReadAt(p []byte, offset int64) (read int, err error) {
	err = f.inspect("read", func(n *inode) error {
		switch {
		case offset < 0:
			return syscall.EINVAL
		case !backend.Readable(f.flag):
			return syscall.EBADF
		case n.isDir():
			return syscall.EISDIR
		}
		read = n.read(p, offset)
		return nil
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
	err = f.change("write", func(n *inode) (err error) {
		switch {
		case offset < 0:
			return syscall.EINVAL
		case !backend.Writable(f.flag):
			return syscall.EBADF
		case atEnd:
			offset = n.attr.Size
		}
		written, err = f.fs.write(n, p, offset)
		return err
	})
	return written, err
}

func (f *file) Truncate(size int64) error {
	return f.change("truncate", func(n *inode) error {
		if size < 0 || !backend.Writable(f.flag) {
			return syscall.EINVAL
		}
		f.fs.truncate(n, size)
		return nil
	})
}

func (f *file) Allocate(mode uint32, offset, length int64) error {
	return f.change("fallocate", func(n *inode) error {
		if !backend.Writable(f.flag) {
			return syscall.EBADF
		}
		return f.fs.allocate(n, mode, offset, length)
	})
}

func (f *file) Chmod(mode fs.FileMode) error {
	return f.change("chmod", func(n *inode) error { return n.chmod(mode) })
}

func (f *file) Chown(uid, gid int) error {
	return f.change("chown", func(n *inode) error {
		n.chown(uid, gid)
		return nil
	})
}

func (f *file) Chtimes(atime, mtime time.Time) error {
	return f.change("chtimes", func(n *inode) error {
		n.chtimes(atime, mtime)
		return nil
	})
}

func (f *file) Readdir(count int) ([]fs.FileInfo, error) { return f.Listing.Infos(f, count) }
func (f *file) Readdirnames(count int) ([]string, error) { return f.Listing.Names(f, count) }

// List implements [backend.Directory].
func (f *file) List() (names []string, err error) {
	err = f.inspect("readdir", func(n *inode) error {
		if !n.isDir() {
			return syscall.ENOTDIR
		}
		names = slices.Sorted(maps.Keys(n.entries))
		return nil
	})
	return names, err
}

// Lookup implements [backend.Directory].
func (f *file) Lookup(name string) (info fs.FileInfo, err error) {
	err = f.inspect("readdir", func(n *inode) error {
		child := n.entries[name]
		if child == nil {
			return syscall.ENOENT
		}
		info = child.info(name)
		return nil
	})
	return info, err
}
