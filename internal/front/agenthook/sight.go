package agenthook

import (
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
)

// A sight is the files as the agent has them. The zero value is the host's. For an agent in a sandbox
// it is the session's view, so that no answer depends on what is hidden there or lies outside.
type sight struct{ view *dispatcher.View }

func (s sight) isInside() bool { return s.view != nil }

func (s sight) files() afero.Fs {
	if s.isInside() {
		return s.view
	}
	return afero.NewOsFs()
}

// expand returns a path and, if it is a pattern, what a shell would put in its place.
func (s sight) expand(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	matches, _ := afero.Glob(s.files(), pattern) // a malformed pattern stands for itself
	return append([]string{pattern}, slices.DeleteFunc(matches, func(name string) bool {
		return strings.HasPrefix(path.Base(name), ".") && !strings.HasPrefix(path.Base(pattern), ".")
	})...)
}

// realPath follows the links in an absolute name, also one to a file that is still to be made.
func (s sight) realPath(name string) string {
	read := os.Readlink
	if s.isInside() {
		read = s.view.Readlink
	}
	resolved, _ := symlink.Follow(name, func(at, _ string) (string, error) { // a loop leads to no file, so its own name will do
		text, _ := read(at)
		return text, nil
	})
	return resolved
}

func (s sight) exists(name string) bool {
	look := os.Lstat
	if s.isInside() {
		look = s.view.Stat // A link to a hidden file must look like one to nothing.
	}
	_, err := look(name)
	return err == nil
}

// readEnd returns the last limit bytes of a regular file, or nil, and whether that is all of it.
func (s sight) readEnd(name string, limit int64) (data []byte, whole bool) {
	file, err := s.files().OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, false
	}
	data, err = io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-limit), limit))
	return data, err == nil && info.Size() <= limit
}
