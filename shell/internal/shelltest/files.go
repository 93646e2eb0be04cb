package shelltest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// root is where a row believes that it runs.
const root = "/test"

type stepKind string

const (
	makeFile stepKind = "file"
	makeDir  stepKind = "dir"
	makeLink stepKind = "link"
	setMode  stepKind = "mode"
	setTime  stepKind = "mtime"
)

// A step is one directive that lays out a row's starting files.
type step struct {
	kind stepKind
	path string
	text string
	mode fs.FileMode
	time time.Time
}

func environment(root string) []string {
	return []string{
		"HOME=" + root + "/row", "TMPDIR=" + root + "/tmp", "PATH=/usr/local/bin:/usr/bin:/bin",
		"LC_ALL=C.UTF-8", "TZ=UTC",
	}
}

// layOut fills the empty directory base with a row's starting files.
func layOut(base string, steps []*step) error {
	dir := filepath.Join(base, "row")
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Mkdir(filepath.Join(base, "tmp"), 0o755)); err != nil {
		return err
	}
	for _, s := range steps {
		if err := s.apply(filepath.Join(dir, s.path)); err != nil {
			return err
		}
	}
	return nil
}

func (s *step) apply(name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	switch s.kind {
	case makeFile:
		return os.WriteFile(name, []byte(s.text), 0o644)
	case makeDir:
		return os.MkdirAll(name, 0o755)
	case makeLink:
		return os.Symlink(s.text, name)
	case setMode:
		return os.Chmod(name, s.mode)
	default:
		return os.Chtimes(name, s.time, s.time)
	}
}

// removeAll also removes what a row has made unreadable.
func removeAll(base string) error {
	if os.RemoveAll(base) == nil {
		return nil
	}
	_ = filepath.WalkDir(base, func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // RemoveAll reports what still stands in its way
		}
		return nil
	})
	return os.RemoveAll(base)
}
