package remote

import (
	"bytes"
	"errors"
	"sync"
	"syscall"
	"time"
)

// A program that edits a file reads it, and then replaces or empties it. What it read may have been
// remembered from before another writer's change, which it would undo. So for a while after a read,
// such a step fails unless the store still has what was read. Reading again is the remedy.

const (
	maxReadings = 10_000
	// editTime is how long after the TTL of a read a replacement is still taken to be made from it.
	editTime = 2 * time.Second
)

type reading struct {
	entry Entry
	at    time.Time
}

// readings has the version of each file that was last opened for reading.
type readings struct {
	mu     sync.Mutex
	byName *lru[string, reading]
}

func (r *readings) note(name string, entry Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byName.put(name, reading{entry, time.Now()}, 1)
}

func (r *readings) last(name string) (reading, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byName.get(name)
}

// forget follows a change of our own.
func (r *readings) forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byName.remove(name)
}

// checkUnchanged precedes the replacement of all of a file's content.
func (f *FS) checkUnchanged(name string) error {
	read, ok := f.readings.last(name)
	if !ok || time.Since(read.at) > f.opts.TTL+editTime {
		return nil
	}
	now, err := f.meta.fetch(name)
	if errors.Is(err, syscall.ENOENT) {
		return nil // nothing is left to lose
	} else if err != nil {
		return err
	}
	if now.Version == read.entry.Version {
		if f.sameStart(name, read.entry, now) {
			return nil
		}
	}
	return Failf(syscall.ESTALE, "%q on %s was changed by somebody else since it was read: read it again", name, f.opts.Label)
}

// sameStart compares the first block, where a version does not change with every edit.
func (f *FS) sameStart(name string, read, now Entry) bool {
	if !f.opts.WeakVersions || now.Size == 0 {
		return true
	}
	before, after := make([]byte, min(now.Size, BlockSize)), make([]byte, min(now.Size, BlockSize))
	_, errBefore := f.content.readAt(name, read, before, 0)
	_, errAfter := f.content.readAt(name, now, after, 0)
	return errBefore == nil && errAfter == nil && bytes.Equal(before, after)
}
