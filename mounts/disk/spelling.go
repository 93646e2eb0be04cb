package disk

import (
	"path"
	"sort"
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

// forget follows a rename. What is known of a directory is known of those above it, so that of a file costs nothing.
func (s *spellings) forget(oldname, newname string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, knewOld := s.byDir[oldname]
	if _, knewNew := s.byDir[newname]; knewOld || knewNew {
		s.byDir = nil
	}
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
	fd, err := f.resolve(dir, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return !isAbsent(err) || dir != "/" && f.MayIgnoreCase(f.nearestDir(dir)) // one that is yet to be made will be like its parent
	}
	ignores := mayIgnoreCase(fd)
	closeFD(fd)
	ignores = ignores || dir != "/" && f.MayIgnoreCase(path.Dir(dir))
	f.spellings.note(dir, ignores)
	return ignores
}

// nearestDir returns the deepest directory on the way to one that is missing. It halves, since a path may have thousands of names.
func (f *FS) nearestDir(missing string) string {
	var ends []int
	for i := 1; i < len(missing); i++ {
		if missing[i] == '/' {
			ends = append(ends, i)
		}
	}
	there := sort.Search(len(ends), func(i int) bool {
		fd, err := f.resolve(missing[:ends[len(ends)-1-i]], unix.O_RDONLY|unix.O_DIRECTORY, 0)
		if err == nil {
			closeFD(fd)
		}
		return !isAbsent(err)
	})
	if there == len(ends) {
		return "/"
	}
	return missing[:ends[len(ends)-1-there]]
}
