package home

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
)

// A Point is a place in HOME for something of the host's: a directory or an empty file to mount
// on, or a symbolic link like the host's.
type Point struct {
	Path   string `json:"path"`
	IsFile bool   `json:"file,omitempty"`
	Link   string `json:"link,omitempty"`
}

func (s *store) makePoints(points []Point) error {
	for _, p := range points {
		if err := s.makePoint(p); err != nil {
			return err
		}
		if !slices.Contains(s.Points, p) {
			s.Points = append(s.Points, p)
		}
	}
	return nil
}

func (s *store) makePoint(p Point) error {
	if !p.IsFile && p.Link == "" {
		return s.makeDir(p.Path)
	}
	if err := s.makeDir(path.Dir(p.Path)); err != nil {
		return err
	}
	info, err := s.files.Stat(p.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case p.IsFile && info.Mode().IsRegular() || s.holdsOnly(p):
		return nil
	default:
		if err := s.moveAside(p.Path, info); err != nil {
			return err
		}
	}
	if p.Link != "" {
		return s.files.SymlinkIfPossible(p.Link, p.Path)
	}
	file, err := s.files.OpenFile(p.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// holdsOnly reports whether a point is as we made it. A directory may have entries.
func (s *store) holdsOnly(p Point) bool {
	if p.Link != "" {
		text, err := s.files.ReadlinkIfPossible(p.Path)
		return err == nil && text == p.Link
	}
	info, err := s.files.Stat(p.Path)
	if p.IsFile {
		return err == nil && info.Mode().IsRegular() && info.Size() == 0
	}
	return err == nil && info.IsDir()
}

// removePoint removes what is at a name if it is a point of ours with nothing in it.
func (s *store) removePoint(name string) bool {
	isOurs := slices.ContainsFunc(s.Points, func(p Point) bool { return p.Path == name && s.holdsOnly(p) })
	return isOurs && s.files.Remove(name) == nil
}

// dropPointsBut removes the points of earlier runs. Precondition: no other run has something mounted on them.
func (s *store) dropPointsBut(wanted []Point) {
	var kept []Point
	for _, p := range slices.Backward(s.Points) {
		if slices.Contains(wanted, p) {
			kept = append(kept, p)
			continue
		}
		if s.removePoint(p.Path) {
			s.removeEmptyAbove(p.Path)
		}
	}
	slices.Reverse(kept)
	s.Points = kept
}

// removeEmptyAbove stops at a point, on which another run may have something mounted.
func (s *store) removeEmptyAbove(name string) {
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		isPoint := slices.ContainsFunc(s.Points, func(p Point) bool { return p.Path == dir })
		if info, err := s.files.Stat(dir); isPoint || err != nil || !info.IsDir() || s.files.Remove(dir) != nil {
			return
		}
		delete(s.sound, dir)
	}
}

// plainNames returns what was made inside with no leading dot, in HOME and on the way to the points.
func (s *store) plainNames() (names []string) {
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := afero.ReadDir(s.files, dir) // what cannot be listed cannot be named
		for _, entry := range entries {
			name := path.Join(dir, entry.Name())
			_, isCopy := s.Files[name]
			switch {
			case isCopy || strings.HasPrefix(entry.Name(), "."):
			case slices.ContainsFunc(s.Points, func(p Point) bool { return p.Path == name }):
			case entry.IsDir() && slices.ContainsFunc(s.Points, func(p Point) bool { return posix.Holds(name, p.Path) }):
				walk(name)
			default:
				names = append(names, name)
			}
		}
	}
	walk("/")
	return names
}
