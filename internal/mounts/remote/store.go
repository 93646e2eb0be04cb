// Package remote makes a POSIX-like filesystem of a store that can only read ranges of a
// file and replace it whole. It adds a bounded cache of metadata and content, read-ahead,
// and a spool on disk in which a file is edited until Sync or Close sends it.
//
// Locks are taken in this order; only the first two are held while the store is called:
//
//	FS.naming → node.mu → FS.mu, metadata.mu, blocks.mu
package remote

import (
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// An Entry describes one name in a store.
type Entry struct {
	Mode  fs.FileMode
	Size  int64
	Mtime time.Time
	// Version changes with a file's content. It is "" only for what is not a stored file.
	Version string
	// Undated is set if the store keeps no time for it, so that Mtime is only for show.
	Undated bool

	// seen tells apart the times at which the entry was fetched, where versions are weak.
	seen uint64
}

// A Store is storage that can be read. It is called concurrently with clean absolute paths
// whose directories were seen to exist. An error is a plain errno if it is an answer about
// the file, such as ENOENT, and a *Failure if the store could not answer.
type Store interface {
	// Stat describes a name other than the root, and follows no final link.
	Stat(name string) (Entry, error)
	// List returns a directory's entries by name.
	List(dir string) (map[string]Entry, error)
	// ReadAt fills p from that version of the file, or fails with ESTALE.
	ReadAt(name string, file Entry, p []byte, offset int64) error
	io.Closer
}

// A Writer is a Store that can be changed; without it changes fail with EROFS.
type Writer interface {
	// Put stores file.Size bytes all at once, and returns the new entry. It fails with
	// ESTALE unless the name now has file.Version, which for "" means that it is free.
	Put(name string, file Entry, content io.ReaderAt) (Entry, error)
	Mkdir(name string, perm fs.FileMode) (Entry, error)
	// Remove fails with ENOTEMPTY for a directory that has entries.
	Remove(name string, entry Entry) error
	// Rename replaces what is at newname, and returns the entry that is then there.
	Rename(oldname, newname string, entry Entry) (Entry, error)
}

// An AttrWriter is a Writer that keeps modes and times. Without it, files have [FileMode],
// and a change of either fails with ENOTSUP.
type AttrWriter interface {
	// SetAttr sets the mode or, if it is not zero, the time. It returns the new entry.
	SetAttr(name string, mode fs.FileMode, mtime time.Time) (Entry, error)
}

// A LinkReader is a Store that may hold symbolic links.
type LinkReader interface {
	Readlink(name string) (string, error)
}

// The modes of what has none of its own.
const (
	FileMode = fs.FileMode(0o644)
	DirMode  = fs.ModeDir | 0o755
)

// isName reports whether a directory can have an entry of that name.
func isName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= backend.MaxName && !strings.ContainsAny(name, "/\x00")
}
