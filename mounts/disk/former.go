package disk

import (
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
)

// maxFormerPins bounds the descriptors that remembered files take. Past it a number may pass to a new
// file, which then meets the old one's rules as well.
const maxFormerPins = 512

// formerNames has the names that files are remembered by.
type formerNames struct {
	inUse atomic.Bool

	mu    sync.RWMutex
	names map[posix.FileID][]string
	// pins keeps each inode number from being used again.
	pins map[posix.FileID]int
}

func (x *formerNames) of(id posix.FileID) []string {
	if !x.inUse.Load() {
		return nil
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.names[id]
}

// Remembered implements [detail.Links].
func (l linkedFile) Remembered() []string { return l.fs.former.of(l.id) }

// Remember implements [detail.Links].
func (l linkedFile) Remember(name string) {
	x := &l.fs.former
	if slices.Contains(x.of(l.id), name) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.inUse.Swap(true) {
		x.names, x.pins = map[posix.FileID][]string{}, map[posix.FileID]int{}
	}
	if x.names[l.id] == nil {
		x.pin(l, name)
	}
	x.names[l.id] = append(slices.Clip(x.names[l.id]), name)
}

func (x *formerNames) pin(l linkedFile, name string) {
	if len(x.pins) >= maxFormerPins {
		return
	}
	x.dropRemoved()
	fd, err := l.fs.resolve(name, lookupOnly, 0)
	if err != nil {
		return
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || idOf(&st) != l.id {
		closeFD(fd)
		return
	}
	x.pins[l.id] = fd
}

// dropRemoved forgets the files that have no name left anywhere.
func (x *formerNames) dropRemoved() {
	for id, fd := range x.pins {
		var st unix.Stat_t
		if unix.Fstat(fd, &st) == nil && st.Nlink == 0 {
			closeFD(fd)
			delete(x.pins, id)
			delete(x.names, id)
		}
	}
}

func (x *formerNames) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, fd := range x.pins {
		closeFD(fd)
	}
	clear(x.pins)
}
