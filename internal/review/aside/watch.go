package aside

import (
	"fmt"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A watcher is the base's. It cannot follow a directory that only the stage has.
type watcher struct {
	mounts.Watcher
	fs      *FS
	lookout *lookout

	mu     sync.Mutex
	notify func(mounts.Notice) // nil once closed
}

// Watch announces the changes to the base, and with NoticesLost those that another process makes to the stage.
func (f *FS) Watch(notify func(mounts.Notice)) (_ mounts.Watcher, err error) {
	base, ok := f.base.(mounts.Watchable)
	if !ok {
		return nil, fmt.Errorf("its backend cannot be watched: %w", syscall.ENOTSUP)
	}
	w := &watcher{fs: f, notify: notify}
	if w.Watcher, err = base.Watch(w.announce); err != nil {
		return nil, err
	}
	w.lookout = newLookout(f)
	f.notes.Lock()
	defer f.notes.Unlock()
	f.watchers[w] = struct{}{}
	return w, nil
}

var _ interface {
	capability.Flusher
	capability.FileWatcher
} = (*watcher)(nil)

func (w *watcher) Flush() {
	if base, ok := w.Watcher.(capability.Flusher); ok {
		base.Flush()
	}
}

func (w *watcher) AddFile(name string) (mounts.WatchID, error) {
	if base, ok := w.Watcher.(capability.FileWatcher); ok {
		return base.AddFile(name)
	}
	return 0, syscall.ENOTSUP
}

func (w *watcher) announce(notice mounts.Notice) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notify != nil {
		w.notify(notice)
	}
}

// announceLoss does not wait, since a watcher may be reading through the layer.
func (f *FS) announceLoss() {
	f.notes.Lock()
	defer f.notes.Unlock()
	for w := range f.watchers {
		go w.announce(mounts.Notice{Kind: mounts.NoticesLost})
	}
}

func (w *watcher) Close() error {
	w.fs.notes.Lock()
	delete(w.fs.watchers, w)
	w.fs.notes.Unlock()
	w.mu.Lock()
	w.notify = nil
	w.mu.Unlock()
	w.lookout.close()
	return w.Watcher.Close()
}
