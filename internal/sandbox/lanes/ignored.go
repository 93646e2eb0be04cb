package lanes

import (
	"path"
	"strings"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitignore"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

const maxIgnoreFile = 16 << 20

// An ignorer knows what the project's .gitignore files ignored when the workspace opened, so that no program makes a lane by editing one.
type ignorer struct {
	project *disk.FS
	since   time.Time
	top     []byte
}

func newIgnorer(project *disk.FS) ignorer {
	top, _ := gitindex.ReadFile(project, "/.gitignore", maxIgnoreFile) // then it ignores nothing
	return ignorer{project, time.Now(), top}
}

// listIn takes a file that has changed since the start for an empty one.
func (ig ignorer) listIn(dir string) gitignore.List {
	if dir == ig.project.Root() {
		return gitignore.Parse(ig.top, gitignore.Git)
	}
	files, name := afero.NewOsFs(), path.Join(dir, ".gitignore")
	data, _ := gitindex.ReadFile(files, name, maxIgnoreFile) // most directories have none
	var st unix.Stat_t
	if unix.Lstat(name, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || time.Unix(st.Ctim.Unix()).After(ig.since) {
		return nil
	}
	return gitignore.Parse(data, gitignore.Git)
}

// ignores judges a directory, by its path in the project. The files above the project count up to the top of its repository.
func (ig ignorer) ignores(inner string) bool {
	top := ig.project.Root()
	if repo, ok := gitindex.Find(afero.NewOsFs(), top); ok {
		top = repo.WorkTree
	}
	fromTop, _ := posix.Within(top, path.Join(ig.project.Root(), inner))
	names := strings.Split(fromTop[1:], "/")
	var lists gitignore.Stack
	for depth := range names {
		lists = append(lists, ig.listIn(path.Join(top, path.Join(names[:depth]...))))
		if lists.Ignores(names[:depth+1], true) {
			return true
		}
	}
	return false
}
