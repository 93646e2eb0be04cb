package preset

import (
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// A stamp changes whenever its file does. That of a directory is only its identity.
type stamp struct {
	ino          uint64
	size         int64
	mtime, ctime int64
}

func stampOf(attr mounts.Attr) stamp {
	if attr.Mode.IsDir() {
		return stamp{ino: attr.Ino, size: -1}
	}
	return stamp{attr.Ino, attr.Size, attr.Mtime.UnixNano(), attr.Ctime.UnixNano()}
}

// settled reports whether a further change to the file would show in its stamp. Some
// filesystems keep times too coarsely to tell two changes in one second apart.
func settled(attr mounts.Attr) bool { return time.Since(attr.Ctime) > 2*time.Second }

// A memo remembers something about each file for as long as its stamp lasts.
type memo[T any] struct {
	mu    sync.Mutex
	notes map[string]note[T]
}

type note[T any] struct {
	stamp stamp
	value T
}

func (m *memo[T]) get(path string, attr mounts.Attr) (value T, ok bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if n, found := m.notes[path]; found && n.stamp == stampOf(attr) {
		return n.value, true
	}
	return value, false
}

func (m *memo[T]) put(path string, attr mounts.Attr, value T) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.notes == nil {
		m.notes = map[string]note[T]{}
	}
	m.notes[path] = note[T]{stampOf(attr), value}
}

func (m *memo[T]) drop(path string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.notes, path)
}

// ownWork knows the waived files that are still as the workspace itself left them.
type ownWork struct {
	site  Site
	files memo[struct{}]
}

// Changed implements a part of [ruleset.Waiver].
func (o *ownWork) Changed(path string) {
	if attr, err := o.site.look(path); err == nil && !o.site.Scratch(path) {
		o.files.put(path, attr, struct{}{})
	} else {
		o.files.drop(path)
	}
}

func (o *ownWork) made(path string, attr mounts.Attr) bool {
	_, ok := o.files.get(path, attr)
	return ok
}
