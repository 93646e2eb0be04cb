package vfs

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

const (
	forever = 365 * 24 * time.Hour
	// shortTimeout is for the directories of a backend that cannot be watched at all.
	shortTimeout = 100 * time.Millisecond
)

// A watch is how we hear of changes in one directory, or to one file.
type watch struct {
	source *source // nil if we do not
	id     mounts.WatchID
	// timeout is how long the kernel may trust the directory and its entries.
	timeout time.Duration
	// recheck is set if it may not trust a name at all, unless that leads to a directory, nor the
	// attributes of an open file.
	recheck bool
}

// A source is one mount's notices.
type source struct {
	prefix  string
	watcher mounts.Watcher
	// Without a watcher, timeout holds for the whole mount, and why says what is missing.
	timeout time.Duration
	why     string
	// recheck is set if a caller could learn of a change before we have caught up with it.
	recheck bool
	// nodes has several for a directory that the host has moved, or a file with several names.
	// Guarded by watches.mu.
	nodes map[mounts.WatchID][]*node
}

// watches keeps a watch on each directory that the kernel knows, and on the files that need one.
type watches struct {
	fs      *filesystem
	sources growing.List[*source]
	// noticesSuffice is set if nothing overtakes a notice, or the user takes that risk.
	noticesSuffice bool
	mu             sync.Mutex
}

// follow starts to listen to the mounts that are new.
func (w *watches) follow(under []dispatcher.Mount) {
	for _, m := range under {
		if _, inner := w.find(m.Prefix); inner == "/" {
			continue
		}
		s := &source{prefix: m.Prefix, nodes: map[mounts.WatchID][]*node{}, timeout: cmp.Or(m.Traits.TTL, shortTimeout)}
		switch {
		case m.Watch != nil:
			watcher, err := m.Watch(func(notice mounts.Notice) { w.deliver(s, notice) })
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
		_, catchesUp := s.watcher.(capability.Flusher)
		s.recheck = !m.Traits.Private && m.Traits.TTL == 0 && (!catchesUp || !w.noticesSuffice)
		w.sources.Add(s)
	}
}

func (w *watches) find(name string) (found *source, inner string) {
	for _, s := range w.sources.All() {
		if rest, ok := posix.Within(s.prefix, name); ok && (found == nil || len(s.prefix) > len(found.prefix)) {
			found, inner = s, rest
		}
	}
	return found, inner
}

// flush returns once the notices of all changes so far are delivered.
func (w *watches) flush() {
	for _, s := range w.sources.All() {
		if flusher, ok := s.watcher.(capability.Flusher); ok {
			flusher.Flush()
		}
	}
}

func (w *watches) deliver(s *source, notice mounts.Notice) {
	stale := w.fs.stale
	if notice.Kind == mounts.NoticesLost {
		stale.everything()
		return
	}
	what := contentDoubt
	if notice.Kind == mounts.EntryChanged {
		what = nameDoubt
	}
	w.mu.Lock()
	nodes := s.nodes[notice.Dir]
	w.mu.Unlock()
	for _, n := range nodes {
		if n.dir != nil {
			w.fs.relay.add(link{n, notice.Name}, notice.Event)
			if !w.fs.echoes.absorb(link{n, notice.Name}, notice.Event.Op) {
				stale.later(link{n, notice.Name}, what)
			}
			continue
		}
		names := w.fs.tree.namesOf(n)
		for _, at := range names {
			stale.later(at, contentDoubt)
		}
		if len(names) == 0 && !n.unlinked.Load() {
			stale.dropIfCached(n)
		}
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
		n.dir.watch = watch{timeout: s.timeout, recheck: s.recheck}
		return false
	}
	// A notice gives only one spelling of a name.
	recheck := s.recheck || w.fs.quiet.MayIgnoreCase(name)
	// The lock spans the call so that a Remove of the same id cannot overtake it.
	w.mu.Lock()
	defer w.mu.Unlock()
	id, err := s.watcher.Add(inner)
	if err != nil {
		return false // with no timeout, nothing in it is trusted
	}
	n.dir.watch = watch{s, id, forever, recheck}
	s.nodes[id] = append(slices.Clip(s.nodes[id]), n)
	return true
}

// addFile watches a file itself, since a change through a hard link is announced only where that link
// lies. It reports whether that started a watch, and whether all of the file's changes will show.
func (w *watches) addFile(n *node, name string) (started, covered bool) {
	s, inner := w.find(name)
	if s == nil || s.watcher == nil || s.recheck {
		return false, true
	}
	watcher, ok := s.watcher.(capability.FileWatcher)
	w.mu.Lock()
	defer w.mu.Unlock()
	tried := n.watchTried.Swap(true)
	if tried || !ok {
		return false, n.fileWatch != nil
	}
	id, err := watcher.AddFile(inner)
	if err != nil {
		return false, false
	}
	n.fileWatch = &watch{source: s, id: id}
	s.nodes[id] = append(slices.Clip(s.nodes[id]), n)
	return true, true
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
	w.mu.Lock()
	defer w.mu.Unlock()
	own := n.fileWatch
	if n.dir != nil {
		own = &n.dir.watch
	}
	if own == nil || own.source == nil {
		return
	}
	s, id := own.source, own.id
	if s.nodes[id] = slices.DeleteFunc(slices.Clone(s.nodes[id]), func(o *node) bool { return o == n }); len(s.nodes[id]) == 0 {
		delete(s.nodes, id)
		s.watcher.Remove(id)
	}
}

func (w *watches) close() {
	var closing sync.WaitGroup // each close can wait some milliseconds for the kernel
	for _, s := range w.sources.All() {
		if s.watcher != nil {
			closing.Go(func() { s.watcher.Close() })
		}
	}
	closing.Wait()
}
