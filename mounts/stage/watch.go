package stage

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/mounts"
)

type watcher struct {
	fs   *FS
	base mounts.Watcher // nil for a private base

	mu     sync.Mutex
	notify func(mounts.Notice) // nil once closed
}

// Watch announces the changes to the base, and with NoticesLost each restore or commit. It
// does not echo the stage's own file calls: only the holder of this value can make those.
func (s *FS) Watch(notify func(mounts.Notice)) (_ mounts.Watcher, err error) {
	w := &watcher{fs: s, notify: notify}
	if base, ok := s.base.(mounts.Watchable); ok {
		if w.base, err = base.Watch(w.announce); err != nil {
			return nil, err
		}
	} else if !s.baseTraits.Private {
		return nil, fmt.Errorf("the backend under the stage cannot be watched: %w", syscall.ENOTSUP)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[w] = struct{}{}
	return w, nil
}

func (w *watcher) announce(notice mounts.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notify != nil {
		w.notify(notice)
	}
}

// Add gives a negative id to a directory that shows nothing of the base.
func (w *watcher) Add(dir string) (id mounts.WatchID, err error) {
	err = w.fs.inspect("watch", dir, func(n *node) (err error) {
		id = -mounts.WatchID(n.Ino)
		if !n.isDir() || n.Origin == "" || w.base == nil {
			return checkDir(n.Mode)
		}
		id, err = w.base.Add(string(n.Origin))
		return err
	})
	return id, err
}

func (w *watcher) Remove(id mounts.WatchID) {
	if id >= 0 && w.base != nil {
		w.base.Remove(id)
	}
}

func (w *watcher) Close() error {
	w.fs.mu.Lock()
	delete(w.fs.watchers, w)
	w.fs.mu.Unlock()
	w.mu.Lock()
	w.notify = nil
	w.mu.Unlock()
	if w.base == nil {
		return nil
	}
	return w.base.Close()
}
