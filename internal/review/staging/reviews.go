package staging

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A review is the layer that serves one mount's review paths.
type review struct {
	prefix string
	kept   *aside.FS
}

func (r review) layer(s *stage.FS) *layer {
	return &layer{prefix: r.prefix, dir: r.kept.Dir(), base: r.kept.Base(), stage: s, partial: true}
}

// AddReviews has the set manage what a mount keeps aside, which stays the caller's to close.
func (s *Set) AddReviews(prefix string, kept *aside.FS) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := review{prefix, kept}
	s.reviews = append(s.reviews, r)
	// Every process locks them in the same order.
	slices.SortFunc(s.reviews, func(a, b review) int { return strings.Compare(a.kept.Dir(), b.kept.Dir()) })
	kept.Recover = func(staged *stage.FS) error {
		if _, err := os.Lstat(filepath.Join(kept.Dir(), journalName)); err != nil {
			return nil //nolint:nilerr // no apply is under way
		}
		return staged.Freeze(func(e stage.Editor) error { return r.layer(staged).recover(e) })
	}
}

// enter calls do as the set's one operation, while no process changes a review path.
func (s *Set) enter(do func() error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer func(staged int) { s.layers = s.layers[:staged] }(len(s.layers))
	var hold func(rest []review) error
	hold = func(rest []review) error {
		if len(rest) == 0 {
			return do()
		}
		return rest[0].kept.Hold(func(staged *stage.FS) error {
			if staged != nil {
				s.layers = append(s.layers, rest[0].layer(staged))
			}
			return hold(rest[1:])
		})
	}
	return hold(s.reviews)
}

// withoutEclipsed leaves out a change to a review path until the full stage's change there is dealt with.
func (s *Set) withoutEclipsed(l *layer, changes []stage.Change) []stage.Change {
	l.eclipsed = nil
	i := slices.IndexFunc(s.layers, func(other *layer) bool { return !other.partial && other.prefix == l.prefix })
	return slices.DeleteFunc(changes, func(c stage.Change) bool {
		if i < 0 || isDir(c.Before) || isDir(c.After) {
			return false
		}
		_, differs, _ := s.layers[i].stage.ChangeAt(c.Path) // that stage reports its own errors
		if differs {
			l.eclipsed = append(l.eclipsed, c.Path)
		}
		return differs
	})
}

// Pending is what a person has yet to decide on.
type Pending struct {
	// Staged counts the changes of the full stages.
	Staged int
	// Paths are the review paths that differ, from the project's top.
	Paths []string
	// Fresh is set if this process has changed a review path.
	Fresh   bool
	Commits []border.Commit
}

// Pending first lands what can land. Unless old is set, it looks at the stages only if this process has changed a review path.
func (s *Set) Pending(old bool) (p Pending, err error) {
	p.Fresh = slices.ContainsFunc(s.reviews, func(r review) bool { return r.kept.Used() })
	if old || p.Fresh {
		err = s.enter(func() error { return s.each(func(l *layer) error { return s.addPending(&p, l) }) })
	}
	var commitsErr error
	p.Commits, commitsErr = s.commits(false)
	return p, errors.Join(err, commitsErr)
}

func (s *Set) addPending(p *Pending, l *layer) error {
	deltas, err := s.deltas(l)
	changes := changesOf(deltas)
	for i, c := range changes {
		if !l.partial {
			p.Staged++
		} else if i+1 == len(changes) || !implied(c, changes[i+1]) {
			p.Paths = append(p.Paths, s.short(l.outer(c.Path)))
		}
	}
	return err
}

func (s *Set) commits(all bool) ([]border.Commit, error) {
	if s.Commits == nil {
		return nil, nil
	}
	commits, err := s.Commits(all)
	if err != nil {
		err = fmt.Errorf("cannot tell whether a commit made inside changes a review path: %w", err)
	}
	return commits, err
}

// refresh takes in what another process has done to the review paths.
func (s *Set) refresh() error { return s.frozen(func([]stage.Editor) error { return nil }) }
