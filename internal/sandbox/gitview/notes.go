package gitview

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
)

const maxNotes = 20

// A Refusal is the error of a call that would leak a withheld file or harm the host's repository. A
// program sees only EPERM, so each is among the set's notes as well.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }
func (*Refusal) Unwrap() error   { return syscall.EPERM }

func (s *Set) refuse(format string, args ...any) error {
	s.note(format, args...)
	return &Refusal{fmt.Sprintf(format, args...)}
}

func (s *Set) note(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.notes) < maxNotes && !slices.Contains(s.notes, text) {
		s.notes = append(s.notes, text)
	}
}

// Notes returns what the workspace's owner should know of git's work inside. If that work failed, they say
// too what git could not have done there. They name hidden files, so they are not for an agent.
func (s *Set) Notes(failed bool) []string {
	s.mu.Lock()
	notes := slices.Clone(s.notes)
	s.mu.Unlock()
	s.eachRepo(func(r *repo) {
		for _, w := range r.knownWorktrees() {
			notes = append(notes, w.leftBehind()...)
		}
		if v := r.verdict.Load(); failed && v != nil && len(v.withheld) > 0 {
			notes = append(notes, fmt.Sprintf("git sees only stand-ins for the hidden files in the history of %s (%s): "+
				"a merge, push, fetch or clone that needs their content has to be done outside", r.dir, some(slices.Sorted(maps.Keys(v.paths)))))
		}
	})
	return notes
}

func some(names []string) string {
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
