package aside

import (
	"fmt"
	"hash/fnv"

	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A Historian hears of the changes to the stage. It is called with the turn.
type Historian interface {
	Changing(name string, at merge.PendingAt)
	Closing(at merge.PendingAt)
}

// stagedFor is staged for a change to a name.
func (f *FS) stagedFor(name string) (*stage.FS, error) {
	s, err := f.staged()
	if err == nil && f.History != nil {
		f.History.Changing(name, PendingIn(s))
	}
	return s, err
}

// PendingIn looks up the changes of a partial stage.
func PendingIn(s *stage.FS) merge.PendingAt {
	return func(name string) (p merge.Pending, err error) {
		change, differs, err := s.ChangeAt(name)
		start := change.Before
		if p.Differs = differs; differs {
			p.File = merge.Of(s, name, change.After)
		}
		if differs && change.Conflict {
			start = change.Then
		}
		if start != nil && !start.Mode.IsDir() {
			sum := fnv.New64a()
			fmt.Fprint(sum, start.Mode, start.Ino, start.Size, start.Mtime.UnixNano())
			p.Over = sum.Sum64()
		}
		return p, err
	}
}
