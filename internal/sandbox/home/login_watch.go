package home

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
)

// loginPoll is how often logins are looked at where changes are not announced.
const loginPoll = 2 * time.Second

// A loginWatch passes a refreshed login on at once, since the other side's token is void from then on.
type loginWatch struct {
	stopping, stopped chan struct{}
}

// watchLogins returns nil if there are none.
func (h *Home) watchLogins() *loginWatch {
	if len(h.plan.Logins) == 0 {
		return nil
	}
	w := &loginWatch{stopping: make(chan struct{}), stopped: make(chan struct{})}
	var names []string
	for _, login := range h.plan.Logins {
		names = append(names, path.Base(login.Path), path.Base(login.Source), digest(login.Name))
	}
	changed := make(chan struct{}, 1)
	watcher, err := h.watchDirs(func(notice mounts.Notice) {
		if notice.Kind == mounts.NoticesLost || slices.Contains(names, notice.Name) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})
	var ticks <-chan time.Time
	if err != nil {
		ticks = time.Tick(loginPoll)
	}
	go func() {
		defer close(w.stopped)
		for {
			select {
			case <-w.stopping:
				if watcher != nil {
					go watcher.Close() // It waits some milliseconds for the kernel.
				}
				return
			case <-changed:
			case <-ticks:
			}
			_ = h.settleLogins() // Close tries again, and tells.
		}
	}()
	return w
}

func (h *Home) watchDirs(notify func(mounts.Notice)) (mounts.Watcher, error) {
	var host afero.Fs = h.host
	watchable, ok := host.(mounts.Watchable)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	watcher, err := watchable.Watch(notify)
	if err != nil {
		return nil, err
	}
	for _, dir := range h.loginDirs() {
		_, addErr := watcher.Add(dir)
		err = errors.Join(err, addErr)
	}
	return watcher, err
}

func (w *loginWatch) stop() {
	if w != nil {
		close(w.stopping)
		<-w.stopped
	}
}

func (h *Home) settleLogins() error {
	if len(h.plan.Logins) == 0 {
		return nil
	}
	done, err := h.plan.takeTurn()
	if err != nil {
		return err
	}
	defer done()
	clear(h.own.sound)
	h.own.sound["/"] = true
	for _, login := range h.plan.Logins {
		if _, missing := h.own.files.Stat(login.Path); missing == nil {
			err = errors.Join(err, h.settleAgain(login))
		}
	}
	return err
}

// settleAgain is settle for a login that the agents on both sides may be writing.
func (h *Home) settleAgain(login Login) (err error) {
	for range 3 {
		if err = h.settle(login, false); !errors.Is(err, errOvertaken) {
			break
		}
	}
	return err
}

// loginDirs returns the host's directories in which a login or its source can change.
func (h *Home) loginDirs() (dirs []string) {
	if os.MkdirAll(h.plan.logins(), 0o700) == nil {
		if dir, err := filepath.EvalSymlinks(h.plan.logins()); err == nil {
			dirs = append(dirs, dir)
		}
	}
	for _, login := range h.plan.Logins {
		if dirs = append(dirs, path.Join(h.Dir(), path.Dir(login.Path))); login.Source != "" {
			dirs = append(dirs, path.Dir(login.Source))
		}
	}
	return dirs
}
