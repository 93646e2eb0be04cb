package agenthook

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
)

// expand returns a path and, if it is a pattern, what a shell would put in its place.
func expand(pattern string) []string {
	if !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}
	}
	matches, _ := filepath.Glob(pattern) // a malformed pattern stands for itself
	return append([]string{pattern}, slices.DeleteFunc(matches, func(name string) bool {
		return strings.HasPrefix(path.Base(name), ".") && !strings.HasPrefix(path.Base(pattern), ".")
	})...)
}

// realPath follows the links in an absolute name, also one to a file that is still to be made.
func realPath(name string) string {
	resolved, _ := symlink.Real(name) // a loop leads to no file, so its own name will do
	return resolved
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// readEnd returns the last limit bytes of a regular file, or nil, and whether that is all of it.
func readEnd(name string, limit int64) (data []byte, whole bool) {
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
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
