package command

import (
	"io"
	"io/fs"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// FS is all that a command knows of files. Every call is judged.
//
// Pass names as the user typed them: relative ones start at the working directory,
// and "..", links and a trailing slash mean what they mean to the kernel. Calls
// follow a final symbolic link where the system call of the same name does. Read an
// error with mounts.Errno, or print it with [Describe].
type FS interface {
	// OpenFile takes the flags of os.OpenFile. Here and in Mkdir, perm is used as given:
	// apply Proc.Umask first.
	OpenFile(name string, flag int, perm fs.FileMode) (File, error)
	// ReadFiles reads many small files in one round trip, with one result for each name.
	ReadFiles(names []string, opts ReadOptions) []Content
	Stat(name string) (mounts.Attr, error)
	Lstat(name string) (mounts.Attr, error)
	// ReadDir lists a directory in one round trip, sorted by name, without "." and "..".
	ReadDir(name string) ([]Entry, error)
	Readlink(name string) (string, error)
	// Realpath returns the absolute name, free of links, of a file that exists.
	Realpath(name string) (string, error)
	// Access reports whether the rules, the mount and the mode bits permit a use.
	Access(name string, use Use) error
	// Statfs returns the size and the prefix of the mount that holds name.
	Statfs(name string) (usage capability.Usage, prefix string, err error)

	Mkdir(name string, perm fs.FileMode) error
	Symlink(text, name string) error
	Link(oldname, newname string) error
	Unlink(name string) error
	Rmdir(name string) error
	// Rename fails with EXDEV only if the rules permit the move and it is safe to
	// make it by copying and removing.
	Rename(oldname, newname string, flags mounts.RenameFlags) error
	// CheckRename returns the refusal that Rename would meet, and changes nothing.
	CheckRename(oldname, newname string) error
	Chmod(name string, mode fs.FileMode) error
	// Chtimes leaves a zero time as it is. Lchtimes does not follow a final link.
	Chtimes(name string, atime, mtime time.Time) error
	Lchtimes(name string, atime, mtime time.Time) error
}

// File is an open file. Each call may be a round trip, so buffer.
type File interface {
	io.ReadWriteCloser
	io.Seeker
	io.ReaderAt
	Attr() (mounts.Attr, error)
	Truncate(size int64) error
}

// Entry is one name in a directory. A link is described, not followed.
type Entry struct {
	Name string
	Attr mounts.Attr
}

// ReadOptions adjusts ReadFiles.
type ReadOptions struct {
	// Limit is the size above which a file is skipped.
	Limit int64
	// Listed says that a listing has just shown each to be a regular file, which makes opening it faster.
	Listed bool
}

// Content is one result of ReadFiles.
type Content struct {
	Data []byte
	// Skipped is set if the file is over the limit or not regular: open it instead.
	Skipped bool
	Err     error
}

// Use is a set of ways to use a file, as for access(2).
type Use uint32

// The uses.
const (
	Execute Use = 1 << iota
	Write
	Read
)
