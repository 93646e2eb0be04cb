package disk

import (
	"io"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
)

// A file is an open regular file or directory.
type file struct {
	descriptor
	fs      *FS
	name    string
	flags   int
	listing backend.Listing
	wrap    sync.Once

	id posix.FileID // guarded by fs.copies.mu
	// wasLinked is set if it had several names. The one that is left may lie outside the tree.
	wasLinked atomic.Bool

	// swapping is shared by writes, and held alone to put another open file under the descriptor.
	swapping sync.RWMutex
	yielded  bool
}

var _ interface {
	afero.File
	capability.AttrSetter
	capability.HostFile
	capability.Lockable
	capability.Yielder
} = (*file)(nil)

func (f *file) call(op string, do func(fd int) error) error {
	return backend.PathError(op, f.name, f.use(do))
}

func (f *file) Name() string { return f.name }
func (f *file) Sync() error  { return f.call("sync", unix.Fsync) }

func (f *file) Close() error {
	f.fs.copies.untrack(f)
	return backend.PathError("close", f.name, f.close())
}

// HostFile returns nil if the file was closed before the first call.
func (f *file) HostFile() *os.File {
	f.wrap.Do(func() {
		_ = f.use(func(fd int) error {
			f.host.Store(os.NewFile(uintptr(fd), f.name))
			return nil
		})
	})
	return f.host.Load()
}

func (f *file) Stat() (fs.FileInfo, error) {
	var st unix.Stat_t
	if err := f.call("stat", func(fd int) error { return unix.Fstat(fd, &st) }); err != nil {
		return nil, err
	}
	return f.fs.infoOf(&st, path.Base(f.name)), nil
}

func (f *file) Read(p []byte) (n int, err error) {
	err = f.call("read", func(fd int) (err error) {
		n, err = unix.Read(fd, p)
		return err
	})
	if err == nil && n == 0 && len(p) > 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

func (f *file) ReadAt(p []byte, offset int64) (done int, err error) {
	err = f.call("read", func(fd int) error {
		for done < len(p) {
			n, err := unix.Pread(fd, p[done:], offset+int64(done))
			if n <= 0 {
				return err
			}
			done += n
		}
		return nil
	})
	if err == nil && done < len(p) {
		err = io.EOF
	}
	return done, err
}

func (f *file) Write(p []byte) (int, error) {
	return f.writeAll(len(p), func(fd, done int) (int, error) { return unix.Write(fd, p[done:]) })
}

// WriteAt appends if the file was opened with O_APPEND, as pwrite does on Linux.
func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.writeAll(len(p), func(fd, done int) (int, error) {
		return unix.Pwrite(fd, p[done:], offset+int64(done))
	})
}

func (f *file) writeAll(total int, write func(fd, done int) (int, error)) (done int, err error) {
	err = f.modify("write", wholeFile, func(fd int) error {
		for done < total {
			n, err := write(fd, done)
			if err != nil {
				return err
			}
			if n == 0 {
				return io.ErrShortWrite
			}
			done += n
		}
		return nil
	})
	return done, err
}

func (f *file) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

func (f *file) Seek(offset int64, whence int) (position int64, err error) {
	err = f.call("seek", func(fd int) (err error) {
		position, err = unix.Seek(fd, offset, whence)
		return err
	})
	if err != nil {
		return 0, err
	}
	if position == 0 {
		f.listing.Rewind()
	}
	return position, nil
}

func (f *file) Truncate(size int64) error {
	return f.modify("truncate", max(size, 0), func(fd int) error { return unix.Ftruncate(fd, size) })
}

func (f *file) Chmod(mode fs.FileMode) error {
	return f.setAttr("chmod", func(fd int) error { return unix.Fchmod(fd, permissions(mode)) })
}

func (f *file) Chown(uid, gid int) error {
	return f.setAttr("chown", func(fd int) error { return unix.Fchown(fd, uid, gid) })
}

func (f *file) Chtimes(atime, mtime time.Time) error {
	return f.setAttr("chtimes", func(fd int) error {
		times, err := timespecs(atime, mtime)
		if err != nil {
			return err
		}
		return setTimesOf(fd, &times)
	})
}

func (f *file) Readdir(count int) ([]fs.FileInfo, error) { return f.listing.Infos(f, count) }
func (f *file) Readdirnames(count int) ([]string, error) { return f.listing.Names(f, count) }

type direntBuffer [32 << 10]byte

var direntBuffers = sync.Pool{New: func() any { return new(direntBuffer) }}

// List implements [backend.Directory].
func (f *file) List() (names []string, err error) {
	buffer := direntBuffers.Get().(*direntBuffer)
	defer direntBuffers.Put(buffer)
	err = f.call("readdir", func(fd int) error {
		for {
			n, err := unix.ReadDirent(fd, buffer[:])
			if n <= 0 {
				return err
			}
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	})
	return names, err
}

// Lookup implements [backend.Directory].
func (f *file) Lookup(name string) (fs.FileInfo, error) {
	if name == ".." || path.Base(name) != name || name == "/" {
		return nil, backend.PathError("lstat", name, unix.EINVAL)
	}
	var st unix.Stat_t
	err := f.call("readdir", func(fd int) error { return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	if err != nil {
		return nil, err
	}
	return f.fs.infoOf(&st, name), nil
}
