package aside

import (
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// numbers has the numbers that are shown in place of the real ones. A file and its copy trade theirs, so
// that no two files show the same when the original's is used again.
type numbers struct {
	traded atomic.Bool
	mu     sync.RWMutex
	shown  map[posix.FileID]posix.FileID
}

func (n *numbers) lookUp(actual posix.FileID) posix.FileID {
	if shown, ok := n.shown[actual]; ok {
		return shown
	}
	return actual
}

func (n *numbers) trade(original, copied posix.FileID) {
	if original == copied || original.Ino == 0 || copied.Ino == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.shown == nil {
		n.shown = map[posix.FileID]posix.FileID{}
	}
	n.shown[original], n.shown[copied] = n.lookUp(copied), n.lookUp(original)
	n.traded.Store(true)
}

func (n *numbers) of(actual posix.FileID) posix.FileID {
	if !n.traded.Load() {
		return actual
	}
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.lookUp(actual)
}

func (n *numbers) show(info fs.FileInfo) fs.FileInfo {
	if !n.traded.Load() {
		return info
	}
	return withNumber(info, n.of(mounts.AttrOf(info).ID()))
}

func withNumber(info fs.FileInfo, shown posix.FileID) fs.FileInfo {
	attr := mounts.AttrOf(info)
	if attr.ID() == shown {
		return info
	}
	attr.Dev, attr.Ino = shown.Dev, shown.Ino
	return attr.Info(info.Name())
}

// succeed makes the file now at name the successor of one that had a real number.
//
// Preconditions: the caller has the turn.
func (f *FS) succeed(original posix.FileID, name string) {
	attr, _ := f.look(name) // one that is gone has no open file to take over
	if attr == nil {
		return
	}
	f.numbers.trade(original, attr.ID())
	f.notes.Lock()
	defer f.notes.Unlock()
	f.homes[f.numbers.of(attr.ID())] = name
	f.epoch.Add(1)
}
