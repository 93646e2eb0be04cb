package staging

import (
	"fmt"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A Selection names changes. The zero value names them all.
type Selection struct {
	Paths []string
	// Exact keeps a path from covering what lies beneath it, unless it is a .git.
	Exact bool
}

// A choice divides a layer's changes into those that were named and the paths of the rest.
type choice struct {
	taken []stage.Change
	kept  []string
}

// choose divides each layer's changes.
func (s *Set) choose(selection Selection, applying bool) ([]choice, error) {
	paths, matched := selection.Paths, map[string]bool{}
	for _, name := range paths {
		if !path.IsAbs(name) {
			return nil, fmt.Errorf("%q is not a path in the workspace", name)
		}
		matched[name] = false
	}
	named := func(l *layer, inner string) (found bool) {
		changed, git := l.outer(inner), l.gitDir(inner)
		for name := changed; ; name = path.Dir(name) {
			if _, ok := matched[name]; ok && (!selection.Exact || name == changed || git != "" && name == l.outer(git)) {
				matched[name], found = true, true
			}
			if name == "/" {
				return found || len(paths) == 0
			}
		}
	}
	var choices []choice
	for _, l := range s.layers {
		changes, err := s.changes(l)
		if err != nil {
			return nil, err
		}
		taken := map[string]bool{}
		for _, c := range changes {
			taken[c.Path] = named(l, c.Path)
		}
		l.takeDatabases(changes, taken)
		if err := s.complete(l, changes, taken, applying); err != nil {
			return nil, err
		}
		c := choice{kept: l.eclipsed}
		for _, change := range changes {
			if taken[change.Path] {
				c.taken = append(c.taken, change)
			} else {
				c.kept = append(c.kept, change.Path)
			}
		}
		choices = append(choices, c)
	}
	for _, name := range paths {
		if !matched[name] {
			return nil, fmt.Errorf(`nothing is staged at %s: "mirage-mount diff --stat" lists what is`, s.short(name))
		}
	}
	return choices, nil
}

// complete also takes the directories that the taken files need, and refuses a choice that
// cannot stand alone.
func (s *Set) complete(l *layer, changes []stage.Change, taken map[string]bool, applying bool) error {
	byPath, partial := map[string]stage.Change{}, map[string]bool{}
	for _, c := range changes {
		byPath[c.Path] = c
	}
	for _, c := range changes {
		for dir := path.Dir(c.Path); taken[c.Path] && dir != "/"; dir = path.Dir(dir) {
			parent, changed := byPath[dir]
			there := parent.After
			if applying {
				there = parent.Before
			}
			if !changed || taken[dir] || isDir(there) {
				continue
			}
			if there != nil {
				return fmt.Errorf("%s changed between file and directory, so name it instead of %s", s.short(l.outer(dir)), s.short(l.outer(c.Path)))
			}
			taken[dir] = true
		}
	}
	takeEmptied(changes, taken)
	for _, c := range changes {
		partial[l.gitDir(c.Path)] = partial[l.gitDir(c.Path)] || !taken[c.Path]
	}
	for _, c := range changes {
		if git := l.gitDir(c.Path); git != "" && taken[c.Path] && partial[git] {
			return fmt.Errorf("a part of %s would leave a broken repository: name it whole, or not at all", s.short(l.outer(git)))
		}
	}
	return nil
}

// takeEmptied takes the making or removal of a directory along with the last change in it,
// since a report shows only the files.
func takeEmptied(changes []stage.Change, taken map[string]bool) {
	holdsTaken, holdsKept := map[string]bool{}, map[string]bool{}
	for _, c := range slices.Backward(changes) {
		if (c.Before == nil || c.After == nil) && holdsTaken[c.Path] && !holdsKept[c.Path] {
			taken[c.Path] = true
		}
		if taken[c.Path] {
			holdsTaken[path.Dir(c.Path)] = true
		}
		if !taken[c.Path] || holdsKept[c.Path] {
			holdsKept[path.Dir(c.Path)] = true
		}
	}
}
