package mounts

import "github.com/mirage-mount/mirage-mount/internal/mounts/detail"

// A Watchable backend announces changes, whoever makes them.
type Watchable interface {
	// Watch starts a watcher that calls notify for each change, one call at a time.
	// It fails if changes could be missed, as on a network filesystem.
	Watch(notify func(Notice)) (Watcher, error)
}

// A Watcher follows directories, each without its subdirectories.
type Watcher interface {
	// Add follows the directory now at dir, wherever it later moves. Adding one twice
	// gives the same id. It fails when the system has no watches left.
	Add(dir string) (WatchID, error)
	Remove(id WatchID)
	// Close returns once notify will not be called again.
	Close() error
}

// A WatchID names a directory that is being followed.
type WatchID int64

// A Notice announces one change.
type Notice struct {
	Kind NoticeKind
	Dir  WatchID
	// Name is the entry that changed, or "" for the directory itself.
	Name string
	// Event, if set, is repeated to the programs that watch a mount.
	Event detail.Event
}

// A NoticeKind says what changed.
type NoticeKind uint8

// The kinds of notice.
const (
	ContentChanged NoticeKind = iota // the entry's bytes or metadata
	EntryChanged                     // the name appeared, vanished or leads to another file
	NoticesLost                      // anything may have changed; Dir and Name are unset
)
