package staging

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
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
// to its owner.
func (c *copier) copy(source, name string) (*mounts.Attr, error) {
	info, err := c.from.Stat(source)
	if err != nil {
		return nil, err
	}
	attr := mounts.AttrOf(info)
	if linker := as[mounts.HardLinker](c.to); linker != nil && attr.Nlink > 1 && !attr.Mode.IsDir() {
		err = c.link(linker, source, name, attr)
	} else if _, onHost := c.to.(capability.Rooted); onHost && isOrdinary(attr) {
		return c.copyOrdinary(source, name, attr)
	} else {
		err = c.create(source, name, attr)
	}
	if err != nil {
		return nil, err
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
	err := c.copyContent(source, name, attr.Mode, func(to afero.File) error {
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
func (c *copier) link(linker mounts.HardLinker, source, name string, attr mounts.Attr) error {
	c.linking.Lock()
	defer c.linking.Unlock()
	if first, ok := c.linked[attr.Ino]; ok {
		return linker.Link(first, name)
	}
	if c.linked == nil {
		c.linked = map[uint64]string{}
	}
	c.linked[attr.Ino] = name
	return c.create(source, name, attr)
}

// as returns a backend's capability, or nil.
func as[T any](fsys afero.Fs) T {
	capable, _ := fsys.(T)
	return capable
}

func (c *copier) create(source, name string, attr mounts.Attr) (err error) {
	mode := attr.Mode
	if !c.keepSetID && !mode.IsDir() {
		mode &^= fs.ModeSetuid | fs.ModeSetgid
	}
	switch linker, maker := as[afero.Linker](c.to), as[mounts.NodeMaker](c.to); {
	case mode.IsRegular():
		err = c.copyContent(source, name, mode, nil)
	case mode.IsDir():
		err = c.to.Mkdir(name, mode|ownerAll)
	case mode.Type() == fs.ModeSymlink && linker != nil:
		var target []byte
		if target, err = contentOf(c.from, source, &attr); err == nil {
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
	c.copyXattrs(source, name)
	return ifSupported(c.to.Chtimes(name, attr.Atime, attr.Mtime))
}

// copyContent calls beforeClose, if it is given, with the new file.
func (c *copier) copyContent(source, name string, mode fs.FileMode, beforeClose func(afero.File) error) error {
	from, err := c.from.OpenFile(source, os.O_RDONLY|syscall.O_NONBLOCK, 0) // faster, for a file known to be regular
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	buffer := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buffer)
	_, err = io.CopyBuffer(to, from, buffer[:])
	if err == nil && beforeClose != nil {
		err = beforeClose(to)
	}
	return errors.Join(err, to.Close())
}

// copyXattrs copies those that the destination takes.
func (c *copier) copyXattrs(source, name string) {
	from, to := as[mounts.Xattrer](c.from), as[mounts.Xattrer](c.to)
	if from == nil || to == nil {
		return
	}
	attrs, _ := from.ListXattr(source)
	for _, attr := range attrs {
		if value, err := from.GetXattr(source, attr); err == nil {
			_ = to.SetXattr(name, attr, value, 0)
		}
	}
}

// contentOf returns what git would store of a file: its bytes, or a link's target.
func contentOf(fsys afero.Fs, name string, attr *mounts.Attr) ([]byte, error) {
	if attr != nil && attr.Mode.IsRegular() {
		file, err := fsys.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // faster, for a file known to be regular
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content := bytes.NewBuffer(make([]byte, 0, attr.Size+bytes.MinRead))
		_, err = content.ReadFrom(file)
		return content.Bytes(), err
	}
	if links := as[afero.LinkReader](fsys); attr != nil && attr.Mode.Type() == fs.ModeSymlink && links != nil {
		target, err := links.ReadlinkIfPossible(name)
		return []byte(target), err
	}
	return nil, nil
}
