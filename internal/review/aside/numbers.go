package aside

import (
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A number tells a file from all others. It has no inode number where the backend has none.
type number struct{ dev, ino uint64 }

func numberOf(attr mounts.Attr) number { return number{attr.Dev, attr.Ino} }

// numbers has the numbers that are shown in place of the real ones. A file and its copy trade theirs, so
// that no two files show the same when the original's is used again.
type numbers struct {
	traded atomic.Bool
	mu     sync.RWMutex
	shown  map[number]number
}

func (n *numbers) lookUp(actual number) number {
	if shown, ok := n.shown[actual]; ok {
		return shown
	}
	return actual
}

func (n *numbers) trade(original, copied number) {
	if original == copied || original.ino == 0 || copied.ino == 0 {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.shown == nil {
		n.shown = map[number]number{}
	}
	n.shown[original], n.shown[copied] = n.lookUp(copied), n.lookUp(original)
	n.traded.Store(true)
}

func (n *numbers) of(actual number) number {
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
	return withNumber(info, n.of(numberOf(mounts.AttrOf(info))))
}

func withNumber(info fs.FileInfo, shown number) fs.FileInfo {
	attr := mounts.AttrOf(info)
	if numberOf(attr) == shown {
		return info
	}
	attr.Dev, attr.Ino = shown.dev, shown.ino
	return attr.Info(info.Name())
}

// succeed makes the file now at name the successor of one that had a real number.
//
// Preconditions: the caller has the turn.
func (f *FS) succeed(original number, name string) {
	attr, _ := f.look(name) // one that is gone has no open file to take over
	if attr == nil {
		return
	}
	f.numbers.trade(original, numberOf(*attr))
	f.notes.Lock()
	defer f.notes.Unlock()
	f.homes[f.numbers.of(numberOf(*attr))] = name
	f.epoch.Add(1)
}
