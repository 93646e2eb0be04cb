package mounts

import (
	"io/fs"
	"os"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/detail"
)

var ownUID, ownGID = uint32(os.Getuid()), uint32(os.Getgid())

// Attr is a file's metadata. Our backends return an *Attr from FileInfo.Sys.
type Attr struct {
	// Dev and Ino identify the file within its backend, across renames and hard
	// links. Ino is 0 if the backend has no such notion.
	Dev, Ino uint64
	Mode     fs.FileMode
	Nlink    uint32
	UID, GID uint32
	Size     int64
	// Blocks counts 512-byte blocks in use.
	Blocks              int64
	Atime, Mtime, Ctime time.Time
	// Links is set for a regular file of the host that has several names, or had one that is remembered.
	Links detail.Links
}

// AttrOf returns what info knows, with plain defaults for the rest.
func AttrOf(info fs.FileInfo) Attr {
	if attr, ok := info.Sys().(*Attr); ok {
		return *attr
	}
	attr := NewAttr(info.Mode(), info.ModTime())
	attr.Size, attr.Blocks = info.Size(), (info.Size()+511)/512
	return attr
}

// NewAttr describes an empty file with one name, which this process's user made at the given time.
func NewAttr(mode fs.FileMode, made time.Time) Attr {
	return Attr{Mode: mode, Nlink: 1, UID: ownUID, GID: ownGID, Atime: made, Mtime: made, Ctime: made}
}

// Info presents a as the fs.FileInfo of a file with the given base name.
func (a Attr) Info(name string) fs.FileInfo { return &fileInfo{name, a} }

// SameFile reports whether a and b are known to be one file.
func (a Attr) SameFile(b Attr) bool { return a.Ino != 0 && a.Ino == b.Ino && a.Dev == b.Dev }

// ID is for our own maps of files.
func (a Attr) ID() posix.FileID { return posix.FileID{Dev: a.Dev, Ino: a.Ino} }

type fileInfo struct {
	name string
	attr Attr
}

func (i *fileInfo) Name() string       { return i.name }
func (i *fileInfo) Size() int64        { return i.attr.Size }
func (i *fileInfo) Mode() fs.FileMode  { return i.attr.Mode }
func (i *fileInfo) ModTime() time.Time { return i.attr.Mtime }
func (i *fileInfo) IsDir() bool        { return i.attr.Mode.IsDir() }
func (i *fileInfo) Sys() any           { return &i.attr }
