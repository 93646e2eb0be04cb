package staging

import (
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitignore"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

const maxGitFile = 16 << 20

// An ignorer knows what git ignores. It reads only the real files, so that a staged
// .gitignore cannot take a change out of sight.
type ignorer struct {
	// lists has the globs of each directory above a change, by its path without the first slash.
	lists map[string]gitignore.List
	index *gitindex.Index
}

func newIgnorer(base afero.Fs, changes []stage.Change) ignorer {
	read := func(file string) gitignore.List {
		data, _ := gitindex.ReadFile(base, file, maxGitFile) // most directories have none
		return gitignore.Parse(data, gitignore.Git)
	}
	ig := ignorer{lists: map[string]gitignore.List{"": append(read("/.git/info/exclude"), read("/.gitignore")...)}}
	globs := len(ig.lists[""])
	for _, c := range changes {
		for dir := path.Dir(c.Path); ; dir = path.Dir(dir) {
			if _, known := ig.lists[dir[1:]]; known {
				break
			}
			ig.lists[dir[1:]] = read(dir + "/.gitignore")
			globs += len(ig.lists[dir[1:]])
		}
	}
	if globs == 0 {
		return ignorer{}
	}
	if repo, ok := gitindex.At(base, "/"); ok {
		if ig.index, _ = repo.Index(); ig.index == nil {
			return ignorer{} // so more is shown
		}
	}
	return ig
}

// foldInto returns the directory whose line counts an ignored change, or "".
func (ig ignorer) foldInto(c stage.Change) string {
	if ig.lists == nil || c.Path == "/" || ig.index != nil && len(ig.index.Lookup(c.Path[1:])) > 0 {
		return ""
	}
	names := strings.Split(c.Path[1:], "/")
	var lists gitignore.Stack
	for depth := range names {
		lists = append(lists, ig.lists[path.Join(names[:depth]...)])
	}
	for depth := 1; depth < len(names); depth++ {
		if lists.Ignores(names[:depth], true) {
			return "/" + path.Join(names[:depth]...)
		}
	}
	if lists.Ignores(names, isDir(c.Before) || isDir(c.After)) {
		return path.Dir(c.Path)
	}
	return ""
}
