package gitview

import (
	"maps"
	"path"
	"slices"
	"sync"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A watcher passes on the disk's notices, and adds those for what only the view has changed.
type watcher struct {
	view *FS
	base mounts.Watcher

	notifying sync.Mutex
	notify    func(mounts.Notice) // nil once closed

	mu sync.Mutex
	// dirs holds the watches in git directories.
	dirs map[string]mounts.WatchID
}

var _ interface {
	capability.Flusher
	capability.FileWatcher
} = (*watcher)(nil)

// unchanging is the ID for what nobody else can change. It is beyond those of the disk.
const unchanging mounts.WatchID = 1 << 40

// Watch implements [mounts.Watchable].
func (f *FS) Watch(notify func(mounts.Notice)) (_ mounts.Watcher, err error) {
	base, ok := afero.Fs(f.disk).(mounts.Watchable)
	if !ok {
		return nil, syscall.ENOTSUP
	}
	w := &watcher{view: f, notify: notify, dirs: map[string]mounts.WatchID{}}
	if w.base, err = base.Watch(w.pass); err != nil {
		return nil, err
	}
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	f.set.watchers = append(slices.Clip(f.set.watchers), w)
	return w, nil
}

// pass minds that an edit can make a tracked file a secret, and so change what git is shown.
func (w *watcher) pass(notice mounts.Notice) {
	w.announce(notice)
	if _, isSoft := w.view.set.softNames.Load(notice.Name); isSoft {
		w.view.set.eachRepo((*repo).announceViews)
	}
}

func (w *watcher) announce(notice mounts.Notice) {
	w.notifying.Lock()
	defer w.notifying.Unlock()
	if w.notify != nil {
		w.notify(notice)
	}
}

func (w *watcher) Add(dir string) (mounts.WatchID, error) {
	at := w.view.locate(dir)
	id, err := w.base.Add(dir)
	switch {
	case at == nil:
	case err == nil:
		w.mu.Lock()
		defer w.mu.Unlock()
		w.dirs[at.path] = id
	case at.inStore() && isAbsent(err) && !at.store.kind.isShared(at.item):
		return unchanging, nil
	}
	return id, err
}

func (w *watcher) AddFile(name string) (mounts.WatchID, error) {
	base, ok := w.base.(capability.FileWatcher)
	switch {
	case w.view.locate(name).inStore():
		return unchanging, nil
	case !ok:
		return 0, backend.PathError("watch", name, syscall.ENOTSUP)
	}
	return base.AddFile(name)
}

func (w *watcher) Remove(id mounts.WatchID) {
	if id == unchanging {
		return
	}
	w.base.Remove(id)
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.dirs, func(_ string, other mounts.WatchID) bool { return other == id })
}

func (w *watcher) Flush() {
	if base, ok := w.base.(capability.Flusher); ok {
		base.Flush()
	}
}

func (w *watcher) Close() error {
	s := w.view.set
	s.mu.Lock()
	s.watchers = slices.DeleteFunc(slices.Clone(s.watchers), func(other *watcher) bool { return other == w })
	s.mu.Unlock()
	w.notifying.Lock()
	w.notify = nil
	w.notifying.Unlock()
	return w.base.Close()
}

func (s *Set) currentWatchers() []*watcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watchers
}

// announce says that the view shows something else at each of the paths.
func (s *Set) announce(names ...string) {
	for _, w := range s.currentWatchers() {
		for _, name := range names {
			w.mu.Lock()
			id, watched := w.dirs[path.Dir(name)]
			w.mu.Unlock()
			if watched && posix.Holds(w.view.root, name) {
				w.announce(mounts.Notice{Kind: mounts.EntryChanged, Dir: id, Name: path.Base(name)})
			}
		}
	}
}

func (s *Set) announceAll() {
	for _, w := range s.currentWatchers() {
		w.announce(mounts.Notice{Kind: mounts.NoticesLost})
	}
}
