package mounts

import (
	"io/fs"
	"time"
)

// Traits says what callers may assume of a backend. The zero value assumes nothing.
type Traits struct {
	// NoFollow is set if no call ever follows a symbolic link. One among a path's
	// directories gives ELOOP; so does opening one or changing its mode. Stat,
	// Chown and Chtimes act on the link itself.
	NoFollow bool
	// Private is set if the content changes only through this value.
	Private bool
	// TTL, if not zero, is how long an answer may be remembered although the content
	// can change unannounced.
	TTL time.Duration
	// LateErrors is set if a write may fail only at Sync or Close, as an upload does.
	LateErrors bool
	// HostDir is the directory of this machine that the backend shows, if any, with its links resolved.
	HostDir string
}

// A Describer is a backend that states its traits.
type Describer interface {
	Traits() Traits
}

// A HardLinker makes hard links; without it they fail with EPERM.
type HardLinker interface {
	// Link fails with ENOENT, EEXIST if newname exists, or EPERM for a directory.
	Link(oldname, newname string) error
}

// RenameFlags changes what a rename does when the new name exists.
type RenameFlags uint32

// The flags have the values that renameat2 gives them.
const (
	NoReplace RenameFlags = 1 << iota // fail with EEXIST
	Exchange                          // swap the two; ENOENT if either is missing
)

// A FlagRenamer renames atomically with flags; without it they fail with EINVAL.
type FlagRenamer interface {
	RenameWith(oldname, newname string, flags RenameFlags) error
}

// A NodeMaker makes FIFOs and sockets; without it they fail with EPERM.
type NodeMaker interface {
	// Mknod fails with EPERM for any other type, ENOENT, or EEXIST.
	Mknod(name string, mode fs.FileMode) error
}

// XattrFlags restricts the setting of an extended attribute.
type XattrFlags uint32

// The flags have the values that Linux gives them.
const (
	XattrCreate  XattrFlags = 1 << iota // fail with EEXIST if it is set
	XattrReplace                        // fail with ENODATA unless it is set
)

// An Xattrer keeps extended attributes; without it they fail with ENOTSUP. A missing
// attribute is ENODATA.
type Xattrer interface {
	GetXattr(name, attr string) ([]byte, error)
	ListXattr(name string) ([]string, error)
	SetXattr(name, attr string, value []byte, flags XattrFlags) error
	RemoveXattr(name, attr string) error
}
