package aside

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// pollEvery is how often a lookout looks where it gets no notices. A run that is shorter asks for none.
const pollEvery = 250 * time.Millisecond

// A lookout has the layer take in what other processes keep aside, although nobody reads through it.
type lookout struct {
	fs    *FS
	timer *time.Timer
	// isDue is set while the timer runs.
	isDue atomic.Bool

	mu      sync.Mutex
	host    *disk.FS
	notices mounts.Watcher
	closed  bool
}

func newLookout(f *FS) *lookout {
	l := &lookout{fs: f}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isDue.Store(true)
	l.timer = time.AfterFunc(pollEvery, l.look)
	return l
}

func (l *lookout) lookAfter(pause time.Duration) {
	if !l.isDue.Swap(true) {
		l.timer.Reset(pause)
	}
}

func (l *lookout) look() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	l.isDue.Store(false)
	watched := l.listens() && l.watchWayToStage()
	if l.fs.catchUp(); !watched || l.fs.isOutdated() { // Another process may still have its turn.
		l.lookAfter(pollEvery)
	}
}

func (l *lookout) listens() bool {
	if l.host == nil {
		l.host, _ = disk.Open("/") // It then goes on polling.
	}
	if host, ok := afero.Fs(l.host).(mounts.Watchable); ok && l.host != nil && l.notices == nil {
		l.notices, _ = host.Watch(func(mounts.Notice) { l.lookAfter(lookEvery) })
	}
	return l.notices != nil
}

// watchWayToStage watches the deepest directory on that way that exists, and the one above, which tells of its end.
func (l *lookout) watchWayToStage() bool {
	dir, err := symlink.Real(l.fs.dir)
	if err != nil {
		return false
	}
	missing := ""
	for _, err = l.notices.Add(dir); isAbsent(err); _, err = l.notices.Add(dir) {
		missing, dir = dir, filepath.Dir(dir)
	}
	if _, errAbove := l.notices.Add(filepath.Dir(dir)); err != nil || errAbove != nil {
		return false
	}
	if missing == "" {
		return true
	}
	_, err = l.host.Stat(missing) // It may have come just before the watch.
	return isAbsent(err)
}

func (l *lookout) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.notices != nil {
		l.notices.Close()
	}
	if l.timer.Stop(); l.host != nil {
		l.host.Close()
	}
}
