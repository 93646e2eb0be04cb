package staging

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A writer may go on while a person reads, so a verdict is on a version: it is shown, and carried
// out, only while the stage is frozen and still holds that version.

// A Shown is a path of a report, with the version that the report gave for it.
type Shown struct {
	Path    []byte `json:"path"`
	Version string `json:"version"`
	// Part is the number of one hunk, from 1, or 0 for the whole.
	Part int `json:"part,omitempty"`
}

func versionOf(changes ...stage.Change) string {
	sum := sha256.New()
	for _, c := range changes {
		fmt.Fprintf(sum, "%q %v %v\n", c.Path, stateOf(c.Before), stateOf(c.After))
		if c.After != nil && !isDir(c.After) {
			fmt.Fprintln(sum, c.After.Ctime.UnixNano())
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

func (s *Set) outdated(name string) error {
	return fmt.Errorf(`%s changed during the review, so nothing was done: run "mirage-mount review" again`, s.short(name))
}

// Content returns what a version of a report's file holds before and after, or nil where that cannot be shown.
func (s *Set) Content(file Shown) (before, after []byte, err error) {
	err = s.still(func([]stage.Editor) error {
		_, d, err := s.shown(file)
		if err == nil {
			before, after, _, err = d.contents()
		}
		return err
	})
	return before, after, err
}

func (s *Set) shown(file Shown) (*layer, delta, error) {
	for _, l := range s.layers {
		if inner, ok := posix.Within(l.prefix, string(file.Path)); ok {
			if change, _, err := l.stage.ChangeAt(inner); err == nil && versionOf(change) == file.Version {
				return l, l.deltaOf(change), nil
			}
		}
	}
	return nil, delta{}, s.outdated(string(file.Path))
}

// Decide applies what was accepted and discards what was rejected, unless any of that has changed since.
func (s *Set) Decide(ctx context.Context, accepted, rejected []Shown, opts ApplyOptions) (done Applied, discarded int, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		if err := s.checkVersions(slices.Concat(accepted, rejected)); err != nil {
			return err
		}
		done, discarded, err = s.decide(ctx, editors, accepted, rejected, opts)
		return err
	})
	return done, discarded, err
}

func (s *Set) decide(ctx context.Context, editors []stage.Editor, accepted, rejected []Shown, opts ApplyOptions) (done Applied, discarded int, err error) {
	holds, err := s.withoutRejected(ctx, editors, accepted, rejected)
	if err != nil {
		return done, 0, err
	}
	partials, err := s.takePartials(&accepted, &rejected)
	if err != nil {
		return done, 0, err
	}
	for name, p := range partials {
		if len(p.accepted) > 0 {
			accepted = append(accepted, Shown{Path: []byte(name)})
		}
		if len(p.accepted) == p.split.Len() {
			delete(partials, name)
		}
	}
	opts.adjust = func(m *landing) (err error) {
		for _, p := range partials {
			p.narrow(m)
		}
		for _, hold := range holds {
			err = cmp.Or(err, hold(m))
		}
		return err
	}
	if len(accepted) > 0 {
		if done, err = s.apply(editors, exactly(accepted), opts); err != nil {
			return done, 0, err
		}
	}
	for name, p := range partials {
		remains, err := p.settle(editors[slices.Index(s.layers, p.layer)])
		if err != nil {
			return done, 0, err
		}
		if _, differs, _ := p.layer.stage.ChangeAt(p.Path); !remains && differs {
			rejected = append(rejected, Shown{Path: []byte(name)})
		} else if len(p.rejected) > 0 {
			discarded++
		}
	}
	if len(rejected) == 0 {
		return done, discarded, nil
	}
	whole, err := s.discard(editors, exactly(rejected))
	return done, discarded + whole, err
}

func exactly(list []Shown) Selection {
	selection := Selection{Exact: true}
	for _, shown := range list {
		selection.Paths = append(selection.Paths, string(shown.Path))
	}
	return selection
}

func (s *Set) checkVersions(list []Shown) error {
	files, r, err := s.list(Scope{})
	if err != nil {
		return err
	}
	for _, f := range files {
		r.Files = append(r.Files, s.describe(f))
	}
	now := map[string]string{}
	for _, item := range r.Items(nil) {
		for _, shown := range item.Shown {
			now[string(shown.Path)] = shown.Version
		}
	}
	for _, shown := range list {
		if version, ok := now[string(shown.Path)]; !ok || version != shown.Version {
			return s.outdated(string(shown.Path))
		}
	}
	return nil
}
