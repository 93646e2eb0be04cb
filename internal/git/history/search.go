package history

import (
	"errors"
	"io/fs"

	"github.com/mirage-mount/mirage-mount/internal/git/object"
)

// A Place is a tree at a path, which is empty or ends in a slash.
type Place struct {
	Tree object.ID
	Path string
}

// A Search visits the blobs of trees, and no place twice.
type Search struct {
	// Tree reads one. If that is missing it fails with [fs.ErrNotExist].
	Tree  func(object.ID) ([]object.Entry, error)
	Visit func(path string, blob object.Entry) error
	// Missing holds the places whose trees were missing, with their earlier versions.
	Missing map[Place][]object.ID

	visited map[Place]bool
}

// Changes visits the blobs at and beneath a place, but for those that one of the earlier trees has at the same path.
func (s *Search) Changes(at Place, earlier []object.ID) error {
	if s.visited == nil {
		s.visited, s.Missing = map[Place]bool{}, map[Place][]object.ID{}
	}
	if s.visited[at] {
		return nil
	}
	if s.visited[at] = true; len(s.visited) > maxDirectories || len(at.Path) > maxPathSize {
		return ErrTooManyPaths
	}
	entries, err := s.Tree(at.Tree)
	if errors.Is(err, fs.ErrNotExist) {
		s.Missing[at] = earlier
		return nil
	} else if err != nil {
		return err
	}
	before := map[string][]object.Entry{}
	for _, id := range earlier {
		old, _ := s.Tree(id) // Without it, more counts as changed.
		for _, e := range old {
			before[e.Name] = append(before[e.Name], e)
		}
	}
	for _, e := range entries {
		if err := s.entry(at.Path+e.Name, e, before[e.Name]); err != nil {
			return err
		}
	}
	return nil
}

func (s *Search) entry(path string, e object.Entry, before []object.Entry) error {
	var earlier []object.ID
	for _, old := range before {
		if old.ID == e.ID && old.Mode == e.Mode {
			return nil
		}
		if old.Mode.IsTree() {
			earlier = append(earlier, old.ID)
		}
	}
	switch {
	case e.Mode.IsTree():
		return s.Changes(Place{e.ID, path + "/"}, earlier)
	case e.Mode.IsBlob():
		return s.Visit(path, e)
	}
	return nil
}
