package disk

import (
	"path"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// spellings remembers, for recheckTime, which directories may ignore case.
type spellings struct {
	mu      sync.Mutex
	byDir   map[string]bool
	started time.Time
}

func (s *spellings) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byDir = nil
}

func (s *spellings) recall(dir string) (ignores, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDir == nil || time.Since(s.started) > recheckTime {
		s.byDir, s.started = map[string]bool{}, time.Now()
	}
	ignores, known = s.byDir[dir]
	return ignores, known
}

func (s *spellings) note(dir string, ignores bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byDir != nil {
		s.byDir[dir] = ignores
	}
}

// MayIgnoreCase implements [capability.CaseIgnorer].
func (f *FS) MayIgnoreCase(dir string) bool {
	if ignores, known := f.spellings.recall(dir); known {
		return ignores
	}
	dir = backend.Clean(dir)
	if dir != "/" && f.MayIgnoreCase(path.Dir(dir)) {
		return true
	}
	fd, err := f.resolve(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return !isAbsent(err) // one that is yet to be made will be like its parent
	}
	defer closeFD(fd)
	ignores := mayIgnoreCase(fd)
	f.spellings.note(dir, ignores)
	return ignores
}
