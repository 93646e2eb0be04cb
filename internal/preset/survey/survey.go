// Package survey looks through a workspace's files to tell its owner what the rules do to
// them. It sees hidden files, so nothing from here may reach an agent.
package survey

import (
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// maxEntries bounds a walk, since a mount may be a whole disk.
const maxEntries = 500_000

// A walker visits a tree in order, each directory before its entries.
type walker struct {
	files *dispatcher.View
	// visit returns whether to descend, if the entry is a directory.
	visit func(name string, attr mounts.Attr) bool
	seen  int
}

func newWalker(list ...mounts.Mount) (*walker, error) {
	table, err := mounttable.New(list...)
	if err != nil {
		return nil, err
	}
	return &walker{files: dispatcher.New(table, nil).View(dispatcher.Session{}).Quiet()}, nil
}

// walk reports whether it came to the end. A directory that we cannot list, an agent cannot either.
func (w *walker) walk(dir string) bool {
	entries, _ := w.files.ReadDir(dir)
	slices.SortFunc(entries, func(a, b dispatcher.Entry) int { return strings.Compare(a.Name, b.Name) })
	for _, entry := range entries {
		if w.seen++; w.seen > maxEntries {
			return false
		}
		name := path.Join(dir, entry.Name)
		if w.visit(name, entry.Attr) && entry.Attr.Mode.IsDir() && !w.walk(name) {
			return false
		}
	}
	return true
}

// indexOf returns an empty index for a project that has none that can be read.
func indexOf(project string) (gitindex.Repo, *gitindex.Index) {
	if repo, ok := gitindex.Find(afero.NewOsFs(), project); ok {
		if index, err := repo.Index(); err == nil {
			return repo, index
		}
	}
	return gitindex.Repo{WorkTree: project}, &gitindex.Index{}
}
