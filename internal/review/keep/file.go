package keep

import (
	"io"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// diskFile is what the disk's open files have on every system.
type diskFile interface {
	afero.File
	backend.Directory
	capability.AttrSetter
	capability.HostFile
	capability.Lockable
	capability.Yielder
}

// A file is an open file whose changes are recorded. Even one that is open for reading can change its mode.
type file struct {
	diskFile
	fs   *FS
	name string
	flag int
}

var _ interface {
	capability.Allocator
	capability.Appender
} = (*file)(nil)

// An edit is a write or a truncation. One of another kind cannot be followed.
type edit struct {
	record
	data []byte
}

func (ed edit) empties() bool { return ed.kind == kindTruncate && ed.x == 0 }

// canFollow reports whether the log is to have what an edit makes of a file.
func (k *Keeper) canFollow(e *entry, ed edit) bool {
	size := int64(len(ed.data))
	switch {
	case ed.empties():
		return e.writers == 0
	case !e.kept || ed.kind == kindLoose || max(ed.x, e.attr.Size)+size > merge.MaxText:
		return false
	case e.made == k.epoch && e.followed > 4*merge.MaxText, k.space.followed+size > k.opts.MaxSize/4:
		return false
	}
	return merge.IsText(ed.data)
}

// edit records a change to the content of a file, which is safe already.
func (f *FS) edit(e *entry, ed edit, do func() error, stat func() (fs.FileInfo, error)) error {
	k := f.k
	f.meetOtherNames(e)
	if len(e.names) == 0 {
		return do()
	}
	next := *e
	_, unsealed := k.unsealed[e]
	next.kept = k.canFollow(e, ed)
	if e.made != k.epoch || next.kept && !e.kept {
		if unsealed {
			k.stamp(e)
		}
		next.body, next.made, next.followed, next.givenUp, unsealed = k.newBody(), k.epoch, 0, false, false
		if next.kept && !ed.empties() {
			k.intend(record{kind: kindDerive, body: next.body, x: int64(e.body)}, "")
		}
		for _, name := range e.names {
			k.intend(next.record(kindSet), name)
		}
	}
	switch ed.body = next.body; {
	case next.kept && ed.empties():
		k.intend(record{kind: kindData, body: next.body}, "")
	case next.kept:
		k.change = appendRecord(k.change, ed.record, ed.data)
		next.followed += recordHeader + int64(len(ed.data))
		k.space.followed += recordHeader + int64(len(ed.data))
	case !unsealed || e.kept:
		k.intend(record{kind: kindLoose, body: next.body}, "")
	}
	if !next.kept {
		return k.editUnfollowed(e, &next, do, stat)
	}
	recorded, err := k.carryOut(e.names[0], do)
	if recorded {
		delete(k.unsealed, e)
		*e = next
		info, statErr := stat()
		k.refresh(e, info, statErr)
	}
	return err
}

// editUnfollowed lets go of the lock for the write. Whatever comes of that, the stamp will tell.
func (k *Keeper) editUnfollowed(e, next *entry, do func() error, stat func() (fs.FileInfo, error)) error {
	if recorded, _ := k.carryOut(e.names[0], func() error { return nil }); !recorded {
		return do()
	}
	*e = *next
	k.unsealed[e] = struct{}{}
	e.writers++
	k.mu.Unlock()
	err := do()
	k.mu.Lock()
	e.writers--
	info, statErr := stat()
	k.refresh(e, info, statErr)
	return err
}

// entry returns the file's, and its name in the directory. That is "" if it has lost its name.
func (f *file) entry() (*entry, string) {
	k := f.fs.k
	info, err := f.Stat()
	if err != nil {
		return nil, ""
	}
	attr := mounts.AttrOf(info)
	e := k.inodes[attr.ID()]
	if attr.Nlink == 0 || e != nil && e.moved {
		return e, ""
	}
	names := []string{f.name}
	if e != nil && len(e.names) > 0 {
		inner, within := posix.Within(f.fs.Root(), e.names[0])
		if within && e.isStill(attr) && (e.writers > 0 || attr.Ctime.Equal(e.attr.Ctime)) {
			return e, inner
		} else if within {
			names = append(names, inner)
		}
	}
	for _, name := range names {
		if e := f.entryAt(name, attr); e != nil {
			return e, name
		}
	}
	moved, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(int(f.HostFile().Fd()))) // then it has no name that we know
	if inner, within := posix.Within(f.fs.Root(), moved); within {
		if e := f.entryAt(inner, attr); e != nil {
			return e, inner
		}
	}
	return nil, ""
}

// entryAt returns nil unless the name leads to the file. The other names that the log has for it may have gone.
func (f *file) entryAt(name string, attr mounts.Attr) *entry {
	there, _ := merge.At(f.fs.FS, name)
	if there == nil || !there.SameFile(attr) {
		return nil
	}
	e := f.fs.meet(name, there.Attr)
	for _, other := range append([]string(nil), e.names...) {
		if inner, within := posix.Within(f.fs.Root(), other); within && inner != name {
			f.fs.find(inner)
		}
	}
	return e
}

func (f *file) edit(ed edit, do func() error) error {
	k := f.fs.k
	if !backend.Writable(f.flag) || !k.lock() {
		return do()
	}
	defer k.mu.Unlock()
	e, name := f.entry()
	for name != "" && (k.isNeeded(e) || e.copying != nil) {
		if waited := f.fs.keep(name, e); !waited || e.rewrites > 0 && e.copying == nil {
			break
		}
		e, name = f.entry()
	}
	if e != nil && e.moved {
		k.detach(e)
	}
	if name == "" {
		return do()
	}
	return f.fs.edit(e, ed, do, f.Stat)
}

func (f *file) write(p []byte, offset int64, write func() (int, error)) (n int, err error) {
	if f.flag&os.O_APPEND != 0 {
		offset = atEnd
	}
	err = f.edit(edit{record{kind: kindWrite, x: offset}, p}, func() (err error) {
		n, err = write()
		return err
	})
	return n, err
}

func (f *file) Write(p []byte) (int, error) {
	offset, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return 0, err
	}
	return f.write(p, offset, func() (int, error) { return f.diskFile.Write(p) })
}

func (f *file) WriteString(s string) (int, error) { return f.Write([]byte(s)) }

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	return f.write(p, offset, func() (int, error) { return f.diskFile.WriteAt(p, offset) })
}

func (f *file) WriteAtEnd(p []byte) (int, error) {
	return f.write(p, atEnd, func() (int, error) {
		if appender, ok := f.diskFile.(capability.Appender); ok {
			return appender.WriteAtEnd(p)
		}
		end, err := f.Seek(0, io.SeekEnd)
		if err != nil {
			return 0, err
		}
		return f.diskFile.WriteAt(p, end)
	})
}

func (f *file) Truncate(size int64) error {
	return f.edit(edit{record: record{kind: kindTruncate, x: size}}, func() error { return f.diskFile.Truncate(size) })
}

func (f *file) Allocate(mode uint32, offset, length int64) error {
	allocator, ok := f.diskFile.(capability.Allocator)
	if !ok {
		return backend.PathError("allocate", f.name, syscall.ENOTSUP)
	}
	return f.edit(edit{record: record{kind: kindLoose}}, func() error { return allocator.Allocate(mode, offset, length) })
}

func (f *file) setAttr(mode *fs.FileMode, do func() error) error {
	if !f.fs.k.lock() {
		return do()
	}
	defer f.fs.k.mu.Unlock()
	e, name := f.entry()
	if shuts := mode != nil && *mode&0o400 == 0; shuts && name != "" {
		e = f.fs.secure(name, false)
	}
	return f.fs.setAttrOf(e, mode, do, f.Stat)
}

func (f *file) Chmod(mode fs.FileMode) error {
	return f.setAttr(&mode, func() error { return f.diskFile.Chmod(mode) })
}

func (f *file) Chown(uid, gid int) error {
	return f.setAttr(nil, func() error { return f.diskFile.Chown(uid, gid) })
}

func (f *file) Chtimes(atime, mtime time.Time) error {
	return f.setAttr(nil, func() error { return f.diskFile.Chtimes(atime, mtime) })
}
