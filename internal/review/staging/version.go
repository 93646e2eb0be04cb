package staging

import (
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
	name := string(file.Path)
	err = s.still(func([]stage.Editor) error {
		for _, l := range s.layers {
			inner, ok := posix.Within(l.prefix, name)
			if !ok {
				continue
			}
			change, _, err := l.stage.ChangeAt(inner)
			if err == nil && versionOf(change) == file.Version {
				before, after, _, err = listed{Change: change, layer: l}.contents()
				return err
			}
		}
		return s.outdated(name)
	})
	return before, after, err
}

// Decide applies what was accepted and discards what was rejected, unless any of that has changed since.
func (s *Set) Decide(accepted, rejected []Shown, opts ApplyOptions) (applied, discarded int, err error) {
	err = s.frozen(func(editors []stage.Editor) error {
		if err := s.checkVersions(slices.Concat(accepted, rejected)); err != nil {
			return err
		}
		if len(accepted) > 0 {
			applied, err = s.apply(editors, exactly(accepted), opts)
		}
		if len(rejected) > 0 && err == nil {
			discarded, err = s.discard(editors, exactly(rejected))
		}
		return err
	})
	return applied, discarded, err
}

func exactly(list []Shown) Selection {
	selection := Selection{Exact: true}
	for _, shown := range list {
		selection.Paths = append(selection.Paths, string(shown.Path))
	}
	return selection
}

func (s *Set) checkVersions(list []Shown) error {
	files, r, err := s.list(false)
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
