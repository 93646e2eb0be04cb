package vfs

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	forever = 365 * 24 * time.Hour
	// shortTimeout stands in for a watch. It keeps the promise that a host edit shows in 100 ms.
	shortTimeout = 100 * time.Millisecond
)

// A watch is how we hear of changes in one directory.
type watch struct {
	source *source // nil if we do not
	id     mounts.WatchID
	// timeout is how long the kernel may trust the directory and its entries.
	timeout time.Duration
}

// A source is one mount's notices.
type source struct {
	prefix  string
	watcher mounts.Watcher
	// Without a watcher, timeout holds for the whole mount, and why says what is missing.
	timeout time.Duration
	why     string
	// dirs has several nodes for a directory that the host has moved. Guarded by watches.mu.
	dirs map[mounts.WatchID][]*node
}

// watches keeps a watch on each directory that the kernel knows.
type watches struct {
	sources []*source // longest prefix first
	mu      sync.Mutex
}

func newWatches(under []dispatcher.Mount, stale *invalidator) *watches {
	w := &watches{}
	for _, m := range under {
		s := &source{prefix: m.Prefix, dirs: map[mounts.WatchID][]*node{}, timeout: cmp.Or(m.Traits.TTL, shortTimeout)}
		switch {
		case m.Watch != nil:
			watcher, err := m.Watch(func(notice mounts.Notice) { w.deliver(s, notice, stale) })
			if err != nil {
				s.why = err.Error()
				break
			}
			s.watcher = watcher
		case m.Traits.Private:
			s.timeout = forever
		default:
			s.why = "its backend cannot be watched"
		}
		w.sources = append(w.sources, s)
	}
	return w
}

// unwatched returns why a mount can change behind our back, or "".
func (w *watches) unwatched(prefix string) string {
	s, _ := w.find(prefix)
	return s.why
}

func (w *watches) find(name string) (*source, string) {
	for _, s := range w.sources {
		if inner, ok := posix.Within(s.prefix, name); ok {
			return s, inner
		}
	}
	return nil, ""
}

func (w *watches) deliver(s *source, notice mounts.Notice, stale *invalidator) {
	if notice.Kind == mounts.NoticesLost {
		stale.everything()
		return
	}
	w.mu.Lock()
	dirs := s.dirs[notice.Dir]
	w.mu.Unlock()
	for _, dir := range dirs {
		stale.later(link{dir, notice.Name}, notice.Kind == mounts.EntryChanged)
	}
}

// add watches the directory at name for a node that nobody else has seen yet. It reports
// whether that started a watch, which may have missed a change made just before.
func (w *watches) add(n *node, name string) bool {
	s, inner := w.find(name)
	switch {
	case s == nil:
		n.dir.watch.timeout = forever // it exists only to lead to mounts
		return false
	case s.watcher == nil:
		n.dir.watch.timeout = s.timeout
		return false
	}
	// The lock spans the call so that a Remove of the same id cannot overtake it.
	w.mu.Lock()
	defer w.mu.Unlock()
	id, err := s.watcher.Add(inner)
	if err != nil {
		n.dir.watch.timeout = s.timeout
		return false
	}
	n.dir.watch = watch{s, id, forever}
	s.dirs[id] = append(slices.Clip(s.dirs[id]), n)
	return true
}

// covers reports whether n's watch is on the directory that is now at name. A new directory
// can have the inode number of the one that it replaces.
func (w *watches) covers(n *node, name string) bool {
	if n.dir == nil || n.dir.watch.source == nil {
		return true
	}
	probe := &node{dir: &directory{}}
	w.add(probe, name)
	defer w.remove(probe)
	return probe.dir.watch == n.dir.watch
}

func (w *watches) remove(n *node) {
	if n.dir == nil || n.dir.watch.source == nil {
		return
	}
	s, id := n.dir.watch.source, n.dir.watch.id
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.dirs[id] = slices.DeleteFunc(slices.Clone(s.dirs[id]), func(o *node) bool { return o == n }); len(s.dirs[id]) == 0 {
		delete(s.dirs, id)
		s.watcher.Remove(id)
	}
}

func (w *watches) close() {
	var closing sync.WaitGroup // each close can wait some milliseconds for the kernel
	for _, s := range w.sources {
		if s.watcher != nil {
			closing.Go(func() { s.watcher.Close() })
		}
	}
	closing.Wait()
}
