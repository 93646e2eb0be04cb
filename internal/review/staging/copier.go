package staging

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A copier copies single files between backends. Names of one file stay names of one file.
type copier struct {
	from, to afero.Fs
	// keepSetID is set for the host's own files. A staged one never becomes set-ID.
	keepSetID bool

	linking sync.Mutex
	linked  map[uint64]string
}

type copyBuffer [256 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// copy makes name like source, and describes the result. A directory is left empty and open
// to its owner. A zero mtime stands for that of the source.
func (c *copier) copy(source, name string, mtime time.Time) (*mounts.Attr, error) {
	info, err := c.from.Stat(source)
	if err != nil {
		return nil, err
	}
	attr := mounts.AttrOf(info)
	attr.Mtime = cmp.Or(mtime, attr.Mtime)
	if _, onHost := c.to.(capability.Rooted); onHost && isOrdinary(attr) && attr.Nlink <= 1 {
		return c.copyOrdinary(source, name, attr)
	}
	made, err := c.write(merge.Of(c.from, source, &attr), name)
	if err != nil || !c.copyXattrs(source, name) {
		return made, err
	}
	return lstat(c.to, name)
}

// isOrdinary reports whether a file is regular, ours, and has no special bit.
func isOrdinary(attr mounts.Attr) bool { return attr.Mode == attr.Mode.Perm() && isOurs(attr) }

func isOurs(attr mounts.Attr) bool {
	ours := mounts.NewAttr(attr.Mode, attr.Mtime)
	return attr.UID == ours.UID && attr.GID == ours.GID
}

// copyOrdinary finishes the copy through its descriptor, which is much faster than by its name.
func (c *copier) copyOrdinary(source, name string, attr mounts.Attr) (*mounts.Attr, error) {
	var made mounts.Attr
	err := c.copyContent(merge.Of(c.from, source, &attr), name, attr.Mode, func(to afero.File) error {
		c.copyXattrs(source, name)
		if err := ifSupported(to.(capability.AttrSetter).Chtimes(attr.Atime, attr.Mtime)); err != nil {
			return err
		}
		info, err := to.Stat()
		if err == nil {
			made = mounts.AttrOf(info)
		}
		return err
	})
	return &made, err
}

func ifSupported(err error) error {
	if errors.Is(mounts.Errno(err), errors.ErrUnsupported) {
		return nil
	}
	return err
}

// link copies a file with several names for the first of them, and links the others.
func (c *copier) link(linker mounts.HardLinker, f *merge.File, name string) error {
	c.linking.Lock()
	defer c.linking.Unlock()
	if first, ok := c.linked[f.Ino]; ok {
		return linker.Link(first, name)
	}
	if c.linked == nil {
		c.linked = map[uint64]string{}
	}
	c.linked[f.Ino] = name
	return c.create(f, name)
}

// as returns a backend's capability, or nil.
func as[T any](fsys afero.Fs) T {
	capable, _ := fsys.(T)
	return capable
}

func (c *copier) create(f *merge.File, name string) (err error) {
	attr, mode := f.Attr, f.Mode
	if !c.keepSetID && !mode.IsDir() {
		mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	switch linker, maker := as[afero.Linker](c.to), as[mounts.NodeMaker](c.to); {
	case mode.IsRegular():
		err = c.copyContent(f, name, mode, nil)
	case mode.IsDir():
		err = c.to.Mkdir(name, mode|ownerAll)
	case mode.Type() == fs.ModeSymlink && linker != nil:
		var target []byte
		if target, err = f.Bytes(); err == nil {
			err = linker.SymlinkIfPossible(string(target), name)
		}
	case maker != nil:
		err = maker.Mknod(name, mode)
	default:
		err = syscall.EPERM
	}
	if err != nil {
		return err
	}
	if !isOurs(attr) {
		_ = c.to.Chown(name, int(attr.UID), int(attr.GID)) // as with cp -p, only root can be sure to
	}
	return ifSupported(c.to.Chtimes(name, attr.Atime, attr.Mtime))
}

// copyContent calls beforeClose, if it is given, with the new file.
func (c *copier) copyContent(f *merge.File, name string, mode fs.FileMode, beforeClose func(afero.File) error) error {
	from, err := f.Open()
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	if kept, isKept := from.(*os.File); isKept && hostFile(to) != nil {
		err = backend.CopySparse(hostFile(to), kept, f.Size)
	} else {
		buffer := copyBuffers.Get().(*copyBuffer)
		defer copyBuffers.Put(buffer)
		_, err = io.CopyBuffer(to, from, buffer[:])
	}
	if err == nil && beforeClose != nil {
		err = beforeClose(to)
	}
	return errors.Join(err, to.Close())
}

// copyXattrs copies those that the destination takes, and reports whether there were any.
func (c *copier) copyXattrs(source, name string) bool {
	from, to := as[mounts.Xattrer](c.from), as[mounts.Xattrer](c.to)
	if from == nil || to == nil {
		return false
	}
	attrs, _ := from.ListXattr(source)
	for _, attr := range attrs {
		if value, err := from.GetXattr(source, attr); err == nil {
			_ = to.SetXattr(name, attr, value, 0)
		}
	}
	return len(attrs) > 0
}
