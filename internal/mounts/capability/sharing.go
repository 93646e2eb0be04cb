package capability

import (
	"os"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// These are for a backend whose files other programs use at the same time. A layer over such a
// backend must pass each of them through.

// A Flusher is a watcher that can be made to catch up. Without it, a mount checks every look-up.
type Flusher interface {
	// Flush returns once notify has been called for each change that was made before.
	Flush()
}

// A FileWatcher is a watcher that can follow a regular file, which a hard link elsewhere may change.
type FileWatcher interface {
	// AddFile is Add for a file. Its notices have no name.
	AddFile(name string) (mounts.WatchID, error)
}

// A Lockable is an open file on which the host's programs may take locks. Without it, locks hold
// only among the users of one mount.
type Lockable interface {
	// OpenForLocks opens the host's file anew, for the caller to lock and to close.
	OpenForLocks(forWriting bool) (*os.File, error)
}

// A Yielder is an open file that, if it is open for writing, keeps the host from executing it.
type Yielder interface {
	// Yield ends that, but for the instant of each write. From then on only calls that give an
	// offset, or that append, can write.
	Yield()
}

// A CaseIgnorer is a backend on which a file may answer to other spellings of its name.
type CaseIgnorer interface {
	// MayIgnoreCase is false only if that is ruled out for dir and each directory above it.
	MayIgnoreCase(dir string) bool
}
