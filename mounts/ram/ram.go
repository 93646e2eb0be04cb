// Package ram is a backend that keeps a POSIX file tree in memory, up to a capacity.
//
// It follows no symbolic link. Permission bits are kept but not enforced, as for the
// superuser, and reading does not change a file's access time.
package ram

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// DefaultCapacity is the capacity when none is given: 256 MiB.
const DefaultCapacity = 256 << 20

// What bookkeeping is charged against the capacity, in bytes: about what it takes.
const (
	inodeCost = 256
	entryCost = 64 // of a name, an extended attribute or a page, besides its bytes
)

const blockSize = 4096

// FS is a file tree in memory.
type FS struct {
	mu       sync.RWMutex // guards everything below, every inode and every open file
	root     *inode
	lastIno  uint64
	inodes   uint64
	capacity int64
	used     int64
}

var _ interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	mounts.FlagRenamer
	mounts.NodeMaker
	mounts.Xattrer
	capability.Statfser
} = (*FS)(nil)

// New returns an empty tree that holds at most capacity bytes, or [DefaultCapacity] if
// that is not positive. Content, inodes, names and extended attributes all count; holes
// do not. A call that needs more fails with ENOSPC.
func New(capacity int64) *FS {
	if capacity <= 0 {
		capacity = DefaultCapacity
	}
	f := &FS{capacity: capacity}
	f.root = f.newInode(fs.ModeDir | 0o755)
	f.root.attr.Nlink = 2
	return f
}

// Name returns "ram".
func (*FS) Name() string { return "ram" }

// Traits implements [mounts.Describer].
func (*FS) Traits() mounts.Traits { return mounts.Traits{NoFollow: true, Private: true} }

// Statfs implements [capability.Statfser].
func (f *FS) Statfs() (capability.Usage, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	free := uint64(f.capacity - f.used)
	freeFiles := free / (inodeCost + entryCost)
	return capability.Usage{
		BlockSize: blockSize, Blocks: uint64(f.capacity) / blockSize,
		FreeBlocks: free / blockSize, Available: free / blockSize,
		Files: f.inodes + freeFiles, FreeFiles: freeFiles,
	}, nil
}

// charge takes size bytes from the capacity, or gives them back if it is negative.
func (f *FS) charge(size int64) error {
	if size > f.capacity-f.used {
		return syscall.ENOSPC
	}
	f.used += size
	return nil
}

// A place is where a path leads: a name in a directory, and what is there, if anything.
// The root's place has no directory.
type place struct {
	dir  *inode
	name string
	node *inode
}

func (f *FS) locate(name string) (place, error) {
	if strings.IndexByte(name, 0) >= 0 {
		return place{}, syscall.EINVAL
	}
	at := place{node: f.root}
	for rest := backend.Clean(name)[1:]; rest != ""; {
		switch {
		case at.node == nil:
			return place{}, syscall.ENOENT
		case at.node.isLink():
			return place{}, syscall.ELOOP
		case !at.node.isDir():
			return place{}, syscall.ENOTDIR
		}
		at.dir = at.node
		at.name, rest, _ = strings.Cut(rest, "/")
		if len(at.name) > backend.MaxName {
			return place{}, syscall.ENAMETOOLONG
		}
		at.node = at.dir.entries[at.name]
	}
	return at, nil
}

// find is locate for a name that must exist.
func (f *FS) find(name string) (place, error) {
	at, err := f.locate(name)
	if err == nil && at.node == nil {
		err = syscall.ENOENT
	}
	return at, err
}

// vacancy is locate for a name that must not exist.
func (f *FS) vacancy(name string) (place, error) {
	at, err := f.locate(name)
	if err == nil && at.node != nil {
		err = syscall.EEXIST
	}
	return at, err
}

// inspect calls read on the inode at name, and change calls write on it.
func (f *FS) inspect(op, name string, read func(*inode) error) error {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.visit(op, name, read)
}

func (f *FS) change(op, name string, write func(*inode) error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.visit(op, name, write)
}

func (f *FS) visit(op, name string, do func(*inode) error) error {
	at, err := f.find(name)
	if err == nil {
		err = do(at.node)
	}
	return backend.PathError(op, name, err)
}

// Stat describes a file, or a symbolic link itself.
func (f *FS) Stat(name string) (info fs.FileInfo, err error) {
	err = f.inspect("lstat", name, func(n *inode) error {
		info = n.info(path.Base(name))
		return nil
	})
	return info, err
}

// LstatIfPossible is Stat.
func (f *FS) LstatIfPossible(name string) (fs.FileInfo, bool, error) {
	info, err := f.Stat(name)
	return info, true, err
}

// ReadlinkIfPossible returns the target of a symbolic link.
func (f *FS) ReadlinkIfPossible(name string) (target string, err error) {
	err = f.inspect("readlink", name, func(n *inode) error {
		if !n.isLink() {
			return syscall.EINVAL
		}
		target = n.target
		return nil
	})
	return target, err
}

// Chmod sets the permission bits.
func (f *FS) Chmod(name string, mode fs.FileMode) error {
	return f.change("chmod", name, func(n *inode) error { return n.chmod(mode) })
}

// Chown sets the owner and group; -1 leaves one as it is.
func (f *FS) Chown(name string, uid, gid int) error {
	return f.change("chown", name, func(n *inode) error {
		n.chown(uid, gid)
		return nil
	})
}

// Chtimes sets the access and modification times; a zero time leaves one as it is.
func (f *FS) Chtimes(name string, atime, mtime time.Time) error {
	return f.change("chtimes", name, func(n *inode) error {
		n.chtimes(atime, mtime)
		return nil
	})
}

// Create makes or empties a file and opens it for reading and writing.
func (f *FS) Create(name string) (afero.File, error) {
	return f.OpenFile(name, backend.CreateFlags, 0o644)
}

// Open opens a file or directory for reading.
func (f *FS) Open(name string) (afero.File, error) { return f.OpenFile(name, os.O_RDONLY, 0) }

// OpenFile opens a file or directory. A FIFO or socket gives ENXIO.
func (f *FS) OpenFile(name string, flag int, perm fs.FileMode) (afero.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n, err := f.open(name, flag, perm)
	if err != nil {
		return nil, backend.PathError("open", name, err)
	}
	n.opens++
	opened := &file{fs: f, node: n, name: name, flag: flag}
	opened.File, opened.Append = opened, flag&os.O_APPEND != 0
	return opened, nil
}

func (f *FS) open(name string, flag int, perm fs.FileMode) (*inode, error) {
	at, err := f.locate(name)
	n, create := at.node, flag&os.O_CREATE != 0
	switch {
	case err != nil:
		return nil, err
	case n == nil && create:
		return f.create(at, perm&backend.Permissions, "")
	case n == nil:
		return nil, syscall.ENOENT
	}
	if err := backend.CheckOpen(n.attr.Mode, flag); err != nil {
		return nil, err
	}
	if flag&os.O_TRUNC != 0 && backend.Writable(flag) {
		f.truncate(n, 0)
	}
	return n, nil
}
