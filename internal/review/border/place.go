package border

import (
	"io/fs"
	"maps"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

// recheckTime is how long a change that the host makes to the border itself may go unnoticed.
const recheckTime = time.Second

// A place is what a path is to git. The zero value is nothing.
type place struct {
	// dir is the outermost git directory that holds the path, on the host, or "".
	dir   string
	class gitdir.Class
	// pointer is set for a .git, which as a file would name a git directory.
	pointer bool
}

func (p place) guards() aside.Kinds {
	switch {
	case p.pointer, p.class == gitdir.Head, p.class == gitdir.Folder:
		return aside.Files | aside.Links
	case p.dir == "":
		return 0
	case p.class == gitdir.Data:
		return aside.Links // git would write through one
	}
	return aside.AllKinds
}

func (s *Site) place(name string) place {
	whole := join(s.root, name)
	for end := len(whole) - len(name); end < len(whole) && name != "/"; {
		dir, rest := whole[:max(end, 1)], whole[end+1:]
		first, _, _ := strings.Cut(rest, "/")
		end += 1 + len(first)
		byName := gitdir.IsName(path.Base(dir))
		if !byName && !s.guard.gitDirs.has(dir, gitdir.IsSensitive(first)) {
			continue
		}
		class := gitdir.Classify(rest, func(inner string) bool { return s.guard.gitDirs.has(dir+"/"+inner, true) })
		if class == gitdir.Other && !byName && !gitdir.IsSensitive(first) && lstat(whole[:end]+"/.git") != nil {
			continue // a worktree that lies in its bare repository
		}
		if byName && rest == "HEAD" && lstat(whole) != nil {
			class = gitdir.Data
		}
		return place{dir: dir, class: class}
	}
	if strings.EqualFold(path.Base(name), "HEAD") {
		return place{class: gitdir.Head}
	}
	return place{pointer: gitdir.IsName(path.Base(name))}
}

// hasHead reports whether git could take a directory for a git directory, now or once it has the rest.
func hasHead(dir string) bool {
	head := path.Join(dir, "HEAD")
	switch info := lstat(head); {
	case info == nil:
		return false
	case info.Mode().Type() == fs.ModeSymlink:
		return strings.HasPrefix(readlink(head), "refs/")
	}
	return gitdir.IsHead(readSmall(head)) && lstat(path.Join(dir, ".git")) == nil
}

// gitDirs remembers which directories of the host are git directories. One stays so without its HEAD,
// which could be put back.
type gitDirs struct {
	mu     sync.RWMutex
	are    map[string]bool
	areNot map[string]bool
	since  time.Time
}

func (d *gitDirs) has(dir string, afresh bool) bool {
	d.mu.RLock()
	is, isNot := d.are[dir], d.areNot[dir] && time.Since(d.since) < recheckTime
	d.mu.RUnlock()
	if is || isNot && !afresh {
		return is
	}
	is = hasHead(dir)
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.since) >= recheckTime {
		d.areNot, d.since = map[string]bool{}, time.Now()
	}
	if d.are == nil {
		d.are = map[string]bool{}
	}
	if is {
		d.are[strings.Clone(dir)] = true
	} else {
		d.areNot[strings.Clone(dir)] = true
	}
	return is
}

// forget follows the move or removal of whatever was at name, or the arrival of a HEAD in it.
func (d *gitDirs) forget(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.areNot, name)
	maps.DeleteFunc(d.are, func(dir string, _ bool) bool { return posix.Holds(name, dir) })
}
