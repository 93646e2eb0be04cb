package gitview

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// hostFS is the directories beneath the views, at the host's paths. It follows no link and
// has nothing else, so no file that the inside writes can lead us to another of the host's.
type hostFS struct {
	views growing.List[*FS]
	// durable is set from the first apply on, whose files must outlast a power cut.
	durable atomic.Bool
}

var _ afero.Fs = (*hostFS)(nil)

func (h *hostFS) find(name string) (*FS, string) {
	for _, f := range h.views.All() {
		if inner, ok := posix.Within(f.root, name); ok {
			return f, inner
		}
	}
	return nil, ""
}

func (h *hostFS) holds(name string) bool {
	f, _ := h.find(name)
	return f != nil
}

func (h *hostFS) on(name string, do func(d Disk, inner string) error) error {
	f, inner := h.find(name)
	if f == nil {
		return &fs.PathError{Op: "open", Path: name, Err: syscall.ENOENT}
	}
	return do(f.disk, inner)
}

func (h *hostFS) Stat(name string) (info fs.FileInfo, err error) {
	err = h.on(name, func(d Disk, inner string) (err error) {
		info, err = d.Stat(inner)
		return err
	})
	return info, err
}

func (h *hostFS) OpenFile(name string, flag int, perm fs.FileMode) (file afero.File, err error) {
	err = h.on(name, func(d Disk, inner string) (err error) {
		file, err = d.OpenFile(inner, flag, perm)
		return err
	})
	return file, err
}

func (*hostFS) Name() string                           { return "host" }
func (h *hostFS) Open(name string) (afero.File, error) { return h.OpenFile(name, os.O_RDONLY, 0) }

func (h *hostFS) Create(name string) (afero.File, error) {
	return h.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o644)
}

func (h *hostFS) Remove(name string) error    { return h.on(name, Disk.Remove) }
func (h *hostFS) RemoveAll(name string) error { return h.on(name, Disk.RemoveAll) }

func (h *hostFS) Mkdir(name string, perm fs.FileMode) error {
	return h.on(name, func(d Disk, inner string) error { return d.Mkdir(inner, perm) })
}

func (h *hostFS) MkdirAll(name string, perm fs.FileMode) error {
	return h.on(name, func(d Disk, inner string) error { return d.MkdirAll(inner, perm) })
}

func (h *hostFS) Chmod(name string, mode fs.FileMode) error {
	return h.on(name, func(d Disk, inner string) error { return d.Chmod(inner, mode) })
}

func (h *hostFS) Chown(name string, uid, gid int) error {
	return h.on(name, func(d Disk, inner string) error { return d.Chown(inner, uid, gid) })
}

func (h *hostFS) Chtimes(name string, atime, mtime time.Time) error {
	return h.on(name, func(d Disk, inner string) error { return d.Chtimes(inner, atime, mtime) })
}

func (h *hostFS) Rename(oldname, newname string) error {
	for _, f := range h.views.All() {
		from, hasOld := posix.Within(f.root, oldname)
		if to, hasNew := posix.Within(f.root, newname); hasOld && hasNew {
			return f.disk.Rename(from, to)
		}
	}
	return syscall.EXDEV
}

func (h *hostFS) attr(name string) (mounts.Attr, error) { return attrOf(h.Stat(name)) }

func (h *hostFS) exists(name string) bool {
	_, err := h.Stat(name)
	return err == nil
}

func attrOf(info fs.FileInfo, err error) (mounts.Attr, error) {
	if err != nil {
		return mounts.Attr{}, err
	}
	return mounts.AttrOf(info), nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// writeTemporary writes a new file in dir, under a name that git clears away if it is left among objects.
func (h *hostFS) writeTemporary(dir string, mode fs.FileMode, fill func(afero.File) error) (string, error) {
	name := path.Join(dir, "tmp_obj_"+rand.Text()[:12])
	file, err := h.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return "", err
	}
	if err = fill(file); err == nil && h.durable.Load() {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, h.Remove(name))
	}
	return name, nil
}

// put makes or replaces a file in one step.
func (h *hostFS) put(name string, mode fs.FileMode, fill func(afero.File) error) error {
	temporary, err := h.writeTemporary(path.Dir(name), mode, fill)
	if err != nil {
		return err
	}
	if err := h.Rename(temporary, name); err != nil {
		return errors.Join(err, h.Remove(temporary))
	}
	return nil
}

func with(data []byte) func(afero.File) error {
	return func(file afero.File) error {
		_, err := file.Write(data)
		return err
	}
}

// copyFile makes a new file with the content, permissions and time of an open one.
func copyFile(from afero.File, files afero.Fs, name string) error {
	attr, err := attrOf(from.Stat())
	if err != nil {
		return err
	}
	to, err := files.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, attr.Mode.Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(to, io.NewSectionReader(from, 0, attr.Size))
	if err = errors.Join(err, to.Close(), files.Chtimes(name, attr.Atime, attr.Mtime)); err != nil {
		return errors.Join(err, files.Remove(name))
	}
	return nil
}

// A stamp changes whenever its file does. That of no file is zero.
type stamp struct {
	ino                uint64
	size, mtime, ctime int64
}

func stampOf(attr mounts.Attr) stamp {
	if attr.Ino == 0 {
		return stamp{}
	}
	return stamp{attr.Ino, attr.Size, attr.Mtime.UnixNano(), attr.Ctime.UnixNano()}
}

func (h *hostFS) stamp(name string) stamp {
	attr, _ := h.attr(name) // What cannot be looked at cannot be read either.
	return stampOf(attr)
}

// isSettled reports whether a further change would show. Some filesystems keep times too coarsely to tell two in a second apart.
func (s stamp) isSettled() bool { return time.Since(time.Unix(0, s.ctime)) > 2*time.Second }

// A Disk is a directory of the host, or what records the changes to one.
type Disk interface {
	afero.Fs
	afero.Symlinker
	mounts.Describer
	mounts.HardLinker
	capability.Rooted
	capability.Statfser
	MayIgnoreCase(dir string) bool
}
