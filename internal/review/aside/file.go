package aside

import (
	"errors"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A file is an open file or directory of either side.
type file struct {
	fs *FS
	// path is the name that it was opened by, made clean.
	name, path string
	flag       int
	number     posix.FileID
	isDir      bool
	links      detail.Links
	follows    atomic.Bool
	// epoch is the layer's when inner was opened.
	epoch   atomic.Uint64
	listing backend.Listing

	// mu is held alone to replace inner.
	mu     sync.RWMutex
	inner  afero.File
	staged bool
	closed bool
	// changed is set if it has changed the stage.
	changed bool
	// listed is set once a listing has begun, and merged if the stage kept something there by then.
	listed, merged atomic.Bool
}

var _ interface {
	afero.File
	capability.AttrSetter
	capability.Allocator
	capability.Appender
	capability.HostFile
	capability.Lockable
	capability.Yielder
} = (*file)(nil)

func (h *file) use(do func(afero.File) error) error {
	h.mu.RLock()
	defer h.mu.RUnlock()
	return do(h.inner)
}

// read calls do, which changes nothing, on the file as it now is.
func (h *file) read(do func(afero.File) error) error {
	h.catchUp()
	err := h.use(do)
	if h.follows.Load() && errors.Is(err, syscall.ESTALE) { // the stage is being swept
		h.epoch.Store(0)
		h.catchUp()
		err = h.use(do)
	}
	return err
}

// write makes a change through the file. Only a change of metadata needs no open for writing, and so
// may meet a plain file that is guarded.
func (h *file) write(metadata bool, do func(afero.File) error) error {
	f := h.fs
	if !metadata && !backend.Writable(h.flag) {
		return h.use(do) // which fails
	}
	f.changes.RLock()
	h.catchUp()
	plain := !h.follows.Load()
	if plain && !backend.Writable(h.flag) {
		plain = f.keeps(h.path) != stage.KeepsItself && !f.guards(h.path, existing) && !f.isLinked(h.links)
	}
	if plain {
		defer f.changes.RUnlock()
		return h.use(do)
	}
	f.changes.RUnlock()
	return f.inTurn(func() error {
		err := h.writeInTurn(do)
		name := h.home()
		if err == nil && name != "" && h.follows.Load() {
			f.settleIfWhole(name)
		}
		return err
	})
}

func (h *file) writeInTurn(do func(afero.File) error) error {
	f := h.fs
	h.catchUp()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return backend.PathError("write", h.name, fs.ErrClosed)
	}
	if !h.follows.Load() && h.isAt(h.path) {
		h.follow(h.path)
	}
	name := h.home()
	if !h.follows.Load() || name == "" {
		if h.follow(""); !h.staged {
			if err := h.detach(); err != nil {
				return err
			}
		}
		return do(h.inner)
	}
	side, err := f.sideFor(name, existing)
	if err != nil {
		return err
	}
	if side == f.base || !h.staged {
		if err := h.reopen(side, name, h.flag); err != nil {
			return err
		}
	}
	if side == f.base {
		h.unfollow()
		return do(h.inner)
	}
	h.changed = true
	if f.keeps(name) == stage.KeepsItself {
		f.settleSoon()
		return do(h.inner)
	}
	return f.inStage(name, func() error { return do(h.inner) })
}

func (h *file) Name() string { return h.name }

func (h *file) Close() error {
	f := h.fs
	h.mu.Lock()
	err, changed := h.inner.Close(), h.changed && !h.closed
	h.closed = true
	name := h.unfollow()
	h.mu.Unlock()
	if changed && name != "" {
		_ = f.inTurn(func() error { // the change is in the stage, whatever comes of this
			f.settle(name)
			return f.stage.Load().Revise()
		})
	}
	return err
}

func (h *file) Stat() (info fs.FileInfo, err error) {
	err = h.read(func(inner afero.File) (err error) {
		info, err = inner.Stat()
		return err
	})
	if err != nil {
		return nil, err
	}
	if h.follows.Load() || h.fs.numbers.traded.Load() {
		info = withNumber(info, h.number)
	}
	return info, nil
}

func (h *file) Sync() error { return h.read(afero.File.Sync) }

func (h *file) Seek(offset int64, whence int) (position int64, err error) {
	err = h.read(func(inner afero.File) (err error) {
		position, err = inner.Seek(offset, whence)
		return err
	})
	if position == 0 {
		h.listing.Rewind()
		h.listed.Store(false)
	}
	return position, err
}

func (h *file) Read(p []byte) (n int, err error) {
	if !backend.Readable(h.flag) {
		return 0, backend.PathError("read", h.name, syscall.EBADF)
	}
	err = h.read(func(inner afero.File) (err error) {
		n, err = inner.Read(p)
		return err
	})
	return n, err
}

func (h *file) ReadAt(p []byte, offset int64) (n int, err error) {
	if !backend.Readable(h.flag) {
		return 0, backend.PathError("read", h.name, syscall.EBADF)
	}
	err = h.read(func(inner afero.File) (err error) {
		n, err = inner.ReadAt(p, offset)
		return err
	})
	return n, err
}

func (h *file) Write(p []byte) (n int, err error) {
	err = h.write(false, func(inner afero.File) (err error) {
		n, err = inner.Write(p)
		return err
	})
	return n, err
}

func (h *file) WriteString(s string) (int, error) { return h.Write([]byte(s)) }

func (h *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = h.write(false, func(inner afero.File) (err error) {
		n, err = inner.WriteAt(p, offset)
		return err
	})
	return n, err
}

func (h *file) WriteAtEnd(p []byte) (n int, err error) {
	err = h.write(false, func(inner afero.File) (err error) {
		if appender, ok := inner.(capability.Appender); ok {
			n, err = appender.WriteAtEnd(p)
			return err
		}
		info, err := inner.Stat()
		if err == nil {
			n, err = inner.WriteAt(p, info.Size())
		}
		return err
	})
	return n, err
}

func (h *file) Truncate(size int64) error {
	return h.write(false, func(inner afero.File) error { return inner.Truncate(size) })
}

func (h *file) Allocate(mode uint32, offset, length int64) error {
	return h.write(false, func(inner afero.File) error {
		if allocator, ok := inner.(capability.Allocator); ok {
			return allocator.Allocate(mode, offset, length)
		}
		return backend.PathError("fallocate", h.name, syscall.ENOTSUP)
	})
}

func (h *file) setAttr(set func(capability.AttrSetter) error) error {
	return h.write(true, func(inner afero.File) error {
		if setter, ok := inner.(capability.AttrSetter); ok {
			return set(setter)
		}
		return backend.PathError("setattr", h.name, syscall.ENOTSUP)
	})
}

func (h *file) Chmod(mode fs.FileMode) error {
	return h.setAttr(func(s capability.AttrSetter) error { return s.Chmod(mode) })
}

func (h *file) Chown(uid, gid int) error {
	return h.setAttr(func(s capability.AttrSetter) error { return s.Chown(uid, gid) })
}

func (h *file) Chtimes(atime, mtime time.Time) error {
	return h.setAttr(func(s capability.AttrSetter) error { return s.Chtimes(atime, mtime) })
}

// HostFile returns nil for a file that may come to be another.
func (h *file) HostFile() (host *os.File) {
	_ = h.read(func(inner afero.File) error {
		if plain, ok := inner.(capability.HostFile); ok && !h.follows.Load() {
			host = plain.HostFile()
		}
		return nil
	})
	return host
}

func (h *file) OpenForLocks(forWriting bool) (opened *os.File, err error) {
	err = h.read(func(inner afero.File) (err error) {
		lockable, ok := inner.(capability.Lockable)
		if !ok {
			return backend.PathError("open", h.name, syscall.ENOTSUP)
		}
		opened, err = lockable.OpenForLocks(forWriting)
		return err
	})
	return opened, err
}

func (h *file) Yield() {
	h.mu.RLock()
	defer h.mu.RUnlock()
	if yielder, ok := h.inner.(capability.Yielder); ok {
		yielder.Yield()
	}
}

// isMerged decides once, so that the pages of a listing come from one source.
func (h *file) isMerged() bool {
	if !h.listed.Swap(true) {
		h.merged.Store(h.isDir && h.fs.keeps(h.path) != stage.KeepsNothing)
	}
	return h.merged.Load()
}

func (h *file) Readdir(count int) (infos []fs.FileInfo, err error) {
	err = h.use(func(inner afero.File) (err error) {
		if h.isMerged() && !h.closed {
			infos, err = h.listing.Infos(mergedDir{h.fs, h.path}, count)
		} else {
			infos, err = inner.Readdir(count)
		}
		return err
	})
	for i, info := range infos {
		infos[i] = h.fs.numbers.show(info)
	}
	return infos, err
}

func (h *file) Readdirnames(count int) (names []string, err error) {
	err = h.use(func(inner afero.File) (err error) {
		if h.isMerged() && !h.closed {
			names, err = h.listing.Names(mergedDir{h.fs, h.path}, count)
		} else {
			names, err = inner.Readdirnames(count)
		}
		return err
	})
	return names, err
}
