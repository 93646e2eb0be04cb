package dispatcher

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A File is an open file or directory. Each call on it is judged.
type File struct {
	*handle
	view *View
}

var (
	_ afero.File            = (*File)(nil)
	_ capability.Allocator  = (*File)(nil)
	_ capability.Appender   = (*File)(nil)
	_ capability.AttrSetter = (*File)(nil)
)

// Via returns the same open file for the caller of another view of the same session.
func (f *File) Via(v *View) *File { return &File{f.handle, v} }

// Share says that the file will serve processes other than the one that opened it, so that an
// approval given to one does not pass to the rest.
func (f *File) Share() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.shared = true
}

// Name returns the name that the file was opened by.
func (f *File) Name() string { return f.name }

// Flag returns the flags that the file is open with.
func (f *File) Flag() int { return f.flag }

// Close closes the file. A backend that uploads may report a failed write here.
func (f *File) Close() (err error) {
	defer blame(&err, "close", f.name)
	return f.close()
}

func (f *File) Read(p []byte) (int, error) {
	var offset int64
	if f.backend != nil && f.view.current().hooked(policy.CallRead) {
		offset, _ = f.backend.Seek(0, io.SeekCurrent) // only to inform the hook
	}
	return f.read(p, offset, func() (int, error) { return f.backend.Read(p) })
}

// ReadAt reads at an offset, and leaves the file's own offset alone.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	return f.read(p, offset, func() (int, error) {
		n, err := f.shown().ReadAt(p, offset)
		if errors.Is(err, io.ErrUnexpectedEOF) && !f.at.vol.exact {
			err = io.EOF // as afero's memory files say for an offset past the end
		}
		return n, err
	})
}

func (f *File) read(p []byte, offset int64, act func() (int, error)) (int, error) {
	f = f.current()
	c, err := f.begin(policy.CallRead)
	c.offset = offset
	switch {
	case err != nil:
	case f.backend == nil:
		err = syscall.EISDIR
	case f.flag&accessFlags == os.O_WRONLY:
		err = syscall.EBADF
	default:
		err = f.admit(&c)
	}
	n := 0
	if err == nil {
		n, err = act()
	}
	if n > 0 {
		if withheld := f.view.review(&c, result{data: p[:n]}); withheld != nil {
			clear(p[:n])
			n, err = 0, withheld
		}
	}
	if !errors.Is(err, io.EOF) {
		blame(&err, "read", f.name)
	}
	return n, err
}

func (f *File) Write(p []byte) (n int, err error) {
	defer blame(&err, "write", f.name)
	var offset int64
	if f.backend != nil && f.isWatched() {
		whence := io.SeekCurrent
		if f.flag&os.O_APPEND != 0 {
			whence = io.SeekEnd
		}
		offset, _ = f.backend.Seek(0, whence) // only to inform the hook, or a person
	}
	err = f.change(policy.CallWrite, offset, p, func(file afero.File) (err error) {
		n, err = file.Write(p)
		return err
	})
	return n, err
}

// isWatched reports whether a hook or a person may be shown where a write lands.
func (f *File) isWatched() bool { return f.view.current().hooked(policy.CallWrite) || !f.IsUnruled() }

// WriteAt writes at an offset, and leaves the file's own offset alone.
func (f *File) WriteAt(p []byte, offset int64) (n int, err error) {
	defer blame(&err, "write", f.name)
	err = f.change(policy.CallWrite, offset, p, func(file afero.File) (err error) {
		n, err = file.WriteAt(p, offset)
		return err
	})
	return n, err
}

// WriteAtEnd writes at the end, however the file was opened, and leaves its own offset alone.
func (f *File) WriteAtEnd(p []byte) (n int, err error) {
	_, inOneStep := f.own().(capability.Appender)
	var now mounts.Attr
	if !inOneStep || f.isWatched() {
		if now, err = f.Attr(); err != nil {
			return 0, err
		}
	}
	if !inOneStep {
		return f.WriteAt(p, now.Size)
	}
	defer blame(&err, "write", f.name)
	err = f.change(policy.CallWrite, now.Size, p, func(file afero.File) (err error) {
		if appender, ok := file.(capability.Appender); ok {
			n, err = appender.WriteAtEnd(p)
		} else { // a draft has landed meanwhile
			n, err = file.WriteAt(p, now.Size)
		}
		return err
	})
	return n, err
}

// WriteString is Write for a string.
func (f *File) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

// Seek moves the file's offset. On a directory it can only start the listing again.
func (f *File) Seek(offset int64, whence int) (_ int64, err error) {
	defer blame(&err, "seek", f.name)
	if f.backend != nil {
		return f.backend.Seek(offset, whence)
	}
	if offset != 0 || whence != io.SeekStart {
		return 0, syscall.EINVAL
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unread, f.listed = nil, false
	return 0, nil
}

// Truncate changes the file's size.
func (f *File) Truncate(size int64) (err error) {
	defer blame(&err, "truncate", f.name)
	if size < 0 {
		return syscall.EINVAL
	}
	return f.change(policy.CallTruncate, size, nil, func(file afero.File) error { return file.Truncate(size) })
}

// Allocate reserves or punches out space, as fallocate does.
func (f *File) Allocate(mode uint32, offset, length int64) (err error) {
	defer blame(&err, "fallocate", f.name)
	if _, ok := f.own().(capability.Allocator); !ok {
		return syscall.ENOTSUP
	}
	return f.change(policy.CallTruncate, offset+length, nil, func(file afero.File) error {
		if allocator, ok := file.(capability.Allocator); ok {
			return allocator.Allocate(mode, offset, length)
		}
		return syscall.ENOTSUP
	})
}

// Chmod changes the open file's mode.
func (f *File) Chmod(mode fs.FileMode) error {
	return f.setAttr("chmod", func(s capability.AttrSetter) error { return s.Chmod(mode) })
}

// Chown changes the open file's owner.
func (f *File) Chown(uid, gid int) error {
	return f.setAttr("chown", func(s capability.AttrSetter) error { return s.Chown(uid, gid) })
}

// Chtimes changes the open file's times.
func (f *File) Chtimes(atime, mtime time.Time) error {
	return f.setAttr("chtimes", func(s capability.AttrSetter) error { return s.Chtimes(atime, mtime) })
}

func (f *File) setAttr(op string, act func(capability.AttrSetter) error) (err error) {
	defer blame(&err, op, f.name)
	if _, ok := f.own().(capability.AttrSetter); !ok {
		return syscall.ENOTSUP
	}
	return f.change(policy.CallSetAttr, 0, nil, onSetter(act))
}

func onSetter(act func(capability.AttrSetter) error) func(afero.File) error {
	return func(file afero.File) error {
		if setter, ok := file.(capability.AttrSetter); ok {
			return act(setter)
		}
		return syscall.ENOTSUP
	}
}

// Sync makes what was written durable.
func (f *File) Sync() (err error) {
	defer blame(&err, "sync", f.name)
	if f.backend != nil {
		return f.own().Sync()
	}
	if f.at.vol == nil {
		return nil
	}
	dir, err := f.at.vol.FS.Open(f.at.inner)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Flush reports a write that has failed late, as an upload can, without closing the file.
func (f *File) Flush() error {
	if f.flag&accessFlags == os.O_RDONLY || !f.at.vol.Traits().LateErrors {
		return nil
	}
	return f.Sync()
}

// Attr describes the open file. It was judged when it was opened, so no hook is consulted.
func (f *File) Attr() (_ mounts.Attr, err error) {
	defer blame(&err, "stat", f.name)
	if f.backend == nil {
		return f.at.attr, nil
	}
	if d := f.draft(); d != nil {
		return d.attr(), nil
	}
	return f.attrOf(f.own())
}

func (f *File) attrOf(own afero.File) (mounts.Attr, error) {
	if f.born != nil && own == f.backend {
		return f.born.attr(), nil
	}
	info, err := own.Stat()
	if err != nil {
		return mounts.Attr{}, err
	}
	attr := f.at.vol.attr(info)
	if s := f.view.drafts; s.inUse() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.renumber(&attr)
	}
	return attr, nil
}

// Entry is Attr, with what the rules said of the file's name when it was last judged.
func (f *File) Entry() (Entry, error) {
	attr, err := f.Attr()
	f.mu.Lock()
	at := f.at
	f.mu.Unlock()
	at.attr = attr
	return f.view.current().entry(&at), err
}

// IsUnruled reports whether no rule bears on the file, so that a call on it and a call on its name
// are judged alike.
func (f *File) IsUnruled() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.judgedBy.Value() == f.view.Policy() && !f.at.isRuled()
}

// Stat is Attr in the form that afero wants.
func (f *File) Stat() (fs.FileInfo, error) {
	attr, err := f.Attr()
	if err != nil {
		return nil, err
	}
	return attr.Info(path.Base(f.name)), nil
}

// HostFile returns the host's file behind this one, if using it directly would skip no check:
// it is open for reading only, and no hook or waiver has a say in its reads. Otherwise it
// returns nil. The File stays its owner.
func (f *File) HostFile() *os.File {
	f = f.current()
	host, ok := f.backend.(capability.HostFile)
	if !ok || f.flag&accessFlags != os.O_RDONLY || f.view.hooked(policy.CallRead) {
		return nil
	}
	c, err := f.begin(policy.CallRead)
	if err != nil || c.at.Waived || !c.ruling.Allows() {
		return nil
	}
	return host.HostFile()
}

// Readdir lists a directory as os.File's does.
func (f *File) Readdir(count int) ([]fs.FileInfo, error) {
	entries, err := f.nextEntries(count)
	infos := make([]fs.FileInfo, len(entries))
	for i, e := range entries {
		infos[i] = e.Attr.Info(e.Name)
	}
	return infos, err
}

// Readdirnames lists a directory as os.File's does.
func (f *File) Readdirnames(count int) ([]string, error) {
	entries, err := f.nextEntries(count)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names, err
}

func (f *File) nextEntries(count int) ([]Entry, error) {
	f.mu.Lock()
	listed := f.listed
	f.mu.Unlock()
	var all []Entry
	if !listed {
		var err error
		if all, err = f.view.ReadDir(f.name); err != nil {
			return nil, err
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.listed {
		f.unread, f.listed = all, true
	}
	switch {
	case count > 0 && len(f.unread) == 0:
		return nil, io.EOF
	case count <= 0 || count > len(f.unread):
		count = len(f.unread)
	}
	next := f.unread[:count]
	f.unread = f.unread[count:]
	return next, nil
}
