package ram

import (
	"io/fs"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// An inode is a file of any type. Its maps are made when first needed.
type inode struct {
	attr    mounts.Attr
	opens   int
	entries map[string]*inode // of a directory
	target  string            // of a symbolic link
	pages   map[int64][]byte  // of a regular file, by index; what is missing reads as zeros
	stored  int64             // the sum of the pages' lengths
	xattrs  map[string]string
}

func now() time.Time { return time.Now().Round(0) }

func (f *FS) newInode(mode fs.FileMode) *inode {
	f.lastIno++
	f.inodes++
	n := &inode{attr: mounts.NewAttr(mode, now())}
	n.attr.Ino, n.attr.Nlink = f.lastIno, 0
	return n
}

// collect frees n once it has no name and nobody has it open.
func (f *FS) collect(n *inode) {
	if n.attr.Nlink > 0 || n.opens > 0 {
		return
	}
	f.truncate(n, 0)
	f.used -= inodeCost + int64(len(n.target)) + n.xattrCost()
	f.inodes--
}

func (n *inode) isDir() bool  { return n.attr.Mode.IsDir() }
func (n *inode) isLink() bool { return n.attr.Mode&fs.ModeSymlink != 0 }

func (n *inode) info(name string) fs.FileInfo {
	attr := n.attr
	attr.Blocks = (n.stored + 511) / 512
	if n.isDir() {
		attr.Size = blockSize
	}
	return attr.Info(name)
}

// modified records a change of content, and changed one of metadata.
func (n *inode) modified() {
	n.attr.Mtime = now()
	n.attr.Ctime = n.attr.Mtime
}

func (n *inode) changed() { n.attr.Ctime = now() }

func (n *inode) chmod(mode fs.FileMode) error {
	if n.isLink() {
		return syscall.ELOOP
	}
	n.attr.Mode = n.attr.Mode.Type() | mode&backend.Permissions
	n.changed()
	return nil
}

func (n *inode) chown(uid, gid int) {
	backend.Chown(&n.attr, uid, gid)
	n.changed()
}

func (n *inode) chtimes(atime, mtime time.Time) {
	if !atime.IsZero() {
		n.attr.Atime = atime.Round(0)
	}
	if !mtime.IsZero() {
		n.attr.Mtime = mtime.Round(0)
	}
	n.changed()
}
