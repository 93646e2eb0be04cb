// Package capability has the optional interfaces of backends and open files that only our own
// implement. Those that a user's backend may implement are in package mounts.
package capability

import (
	"io/fs"
	"os"
	"time"
)

// Usage is the size of a backend's storage.
type Usage struct {
	BlockSize                     int64
	Blocks, FreeBlocks, Available uint64
	Files, FreeFiles              uint64
}

// Plenty is the usage of a backend that does not know its own: large and empty.
var Plenty = Usage{BlockSize: 4096, Blocks: 1 << 32, FreeBlocks: 1 << 32, Available: 1 << 32, Files: 1 << 32, FreeFiles: 1 << 32}

// A Statfser reports its size; without it a backend has [Plenty].
type Statfser interface {
	Statfs() (Usage, error)
}

// A Rooted backend is a directory of the host, or a layer that writes through to one.
type Rooted interface {
	Root() string
}

// A Forgetter remembers what its server has said. Forget drops that for a name, or all of it for "/",
// and is for a caller that is about to replace a file because of what it finds there.
type Forgetter interface {
	Forget(name string)
}

// An Allocator is an open file that can reserve or punch out space; without it that
// fails with ENOTSUP. The mode is that of fallocate.
type Allocator interface {
	Allocate(mode uint32, offset, length int64) error
}

// An Appender is an open file that can write at its end in one step, as if it had been opened with
// O_APPEND. Without it the end is looked up first, and two writers may find the same one.
type Appender interface {
	WriteAtEnd(p []byte) (int, error)
}

// An AttrSetter is an open file whose metadata can change even after its last name
// is gone. An id of -1 and a zero time are left as they are, here as in afero.Fs.
type AttrSetter interface {
	Chmod(mode fs.FileMode) error
	Chown(uid, gid int) error
	Chtimes(atime, mtime time.Time) error
}

// A HostFile is an open file that is a host file and nothing more, so that its
// descriptor may be used in its place. It stays the owner of the result.
type HostFile interface {
	HostFile() *os.File
}
