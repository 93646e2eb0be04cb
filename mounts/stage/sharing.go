package stage

import (
	"os"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// What the base shares with other programs shows through a stage, so these calls go on to it.

var (
	_ capability.CaseIgnorer = (*FS)(nil)
	_ capability.Flusher     = (*watcher)(nil)
	_ capability.FileWatcher = (*watcher)(nil)
	_ capability.Lockable    = (*file)(nil)
)

// MayIgnoreCase implements [capability.CaseIgnorer]. It goes by the base, where the changes will land.
func (s *FS) MayIgnoreCase(dir string) bool {
	base, ok := s.base.(capability.CaseIgnorer)
	if !ok {
		return false
	}
	if base.MayIgnoreCase(dir) {
		return true
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.moves) == 0 {
		return false
	}
	n, err := s.find(dir)
	return err == nil && n.Origin != "" && base.MayIgnoreCase(string(n.Origin))
}

func (w *watcher) Flush() {
	if base, ok := w.base.(capability.Flusher); ok {
		base.Flush()
	}
}

// AddFile gives a negative id to a file that shows nothing of the base.
func (w *watcher) AddFile(name string) (id mounts.WatchID, err error) {
	err = w.fs.inspect("watch", name, func(n *node) (err error) {
		id = -mounts.WatchID(n.Ino)
		if n.Own || w.base == nil {
			return nil
		}
		base, ok := w.base.(capability.FileWatcher)
		if !ok {
			return syscall.ENOTSUP
		}
		id, err = base.AddFile(string(n.Origin))
		return err
	})
	return id, err
}

// OpenForLocks opens the base's file for as long as that is the one shown, so that it is not read or
// copied in the middle of another's change.
func (f *file) OpenForLocks(forWriting bool) (opened *os.File, err error) {
	err = f.inspect("open", func(n *node) (err error) {
		content, ok := n.file.(capability.Lockable)
		if !ok {
			return syscall.ENOTSUP
		}
		opened, err = content.OpenForLocks(forWriting)
		return err
	})
	return opened, err
}
