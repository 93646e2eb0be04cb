package wire

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// An Error is what crosses the connection of an error. The zero value is none.
type Error struct {
	Errno syscall.Errno
	// Text describes an error that has no errno of its own.
	Text string
}

// ErrorOf drops from err all but its errno, and with that the reason of a refusal.
func ErrorOf(err error) Error {
	errno := mounts.Errno(err)
	if errno == syscall.EIO && !errors.Is(err, syscall.EIO) {
		return Error{errno, err.Error()}
	}
	return Error{Errno: errno}
}

// Err returns the error, or nil.
func (e Error) Err() error {
	switch {
	case e.Errno == 0:
		return nil
	case e.Text != "":
		return errors.New(e.Text)
	}
	return e.Errno
}

func codeError(c *Codec, e *Error) {
	if number(c, &e.Errno); e.Errno != 0 {
		c.text(&e.Text)
	}
}

// A Method is one of [command.FS] or [command.File].
type Method uint8

// The methods. Those from Mkdir to Lchtimes are about changes, and the rest after them act on a Handle.
const (
	OpenFile Method = iota
	ReadFiles
	Stat
	Lstat
	ReadDir
	Readlink
	Realpath
	Access
	Statfs
	Mkdir
	Symlink
	Link
	Unlink
	Rmdir
	Rename
	CheckRename
	Chmod
	Chtimes
	Lchtimes

	FileRead
	FileReadAt
	FileWrite
	FileSeek
	FileAttr
	FileTruncate
	FileClose
)

// A FileCall holds the arguments of a method; each uses the fields that it needs.
type FileCall struct {
	Method         Method
	Ticket, Handle uint32
	Name, Other    string
	Names          []string
	// Flags is the flags of an open or a rename, the use of an access, or whence.
	Flags        int
	Mode         fs.FileMode
	Offset, Size int64
	Atime, Mtime time.Time
	Data         []byte
	Listed       bool
}

// Code implements [Message].
func (m *FileCall) Code(c *Codec) {
	number(c, &m.Method)
	number(c, &m.Ticket)
	number(c, &m.Handle)
	c.text(&m.Name)
	c.text(&m.Other)
	c.texts(&m.Names)
	number(c, &m.Flags)
	number(c, &m.Mode)
	number(c, &m.Offset)
	number(c, &m.Size)
	c.time(&m.Atime)
	c.time(&m.Mtime)
	c.flags(&m.Listed)
	c.bytes(&m.Data)
}

// MayChange reports whether the call is one that changes files, or opens one in order to.
func (m *FileCall) MayChange() bool {
	return m.Method >= Mkdir && m.Method <= Lchtimes || m.Method == OpenFile && m.Flags&(os.O_WRONLY|os.O_RDWR|os.O_CREATE|os.O_TRUNC) != 0
}

// A FileResult holds the results of a method.
type FileResult struct {
	Err Error
	// An open gives either a Handle, or a File and its Attr.
	Handle  uint32
	File    *os.File
	Attr    mounts.Attr
	Text    string
	Count   int64
	Data    []byte
	Entries []command.Entry
	// Listings answers the first few of the Names that came with a ReadDir.
	Listings [][]command.Entry
	Contents []command.Content
	Usage    *capability.Usage
}

// Code implements [Message].
func (m *FileResult) Code(c *Codec) {
	codeError(c, &m.Err)
	number(c, &m.Handle)
	c.descriptor(&m.File)
	codeAttr(c, &m.Attr)
	c.text(&m.Text)
	number(c, &m.Count)
	c.bytes(&m.Data)
	codeEntries(c, &m.Entries)
	list(c, &m.Listings, codeEntries)
	size := 0
	for _, content := range m.Contents {
		size += len(content.Data) + 16
	}
	c.reserve(size)
	list(c, &m.Contents, codeContent)
	optional(c, &m.Usage, codeUsage)
}

func codeEntries(c *Codec, entries *[]command.Entry) {
	list(c, entries, func(c *Codec, e *command.Entry) {
		c.text(&e.Name)
		codeAttr(c, &e.Attr)
	})
}

func codeAttr(c *Codec, a *mounts.Attr) {
	number(c, &a.Dev)
	number(c, &a.Ino)
	number(c, &a.Mode)
	number(c, &a.Nlink)
	number(c, &a.UID)
	number(c, &a.GID)
	number(c, &a.Size)
	number(c, &a.Blocks)
	c.time(&a.Atime)
	c.time(&a.Mtime)
	c.time(&a.Ctime)
}

func codeContent(c *Codec, content *command.Content) {
	c.bytes(&content.Data)
	c.flags(&content.Skipped)
	failure := ErrorOf(content.Err)
	if codeError(c, &failure); c.decoding {
		content.Err = failure.Err()
	}
}

func codeUsage(c *Codec, u *capability.Usage) {
	number(c, &u.BlockSize)
	number(c, &u.Blocks)
	number(c, &u.FreeBlocks)
	number(c, &u.Available)
	number(c, &u.Files)
	number(c, &u.FreeFiles)
}
