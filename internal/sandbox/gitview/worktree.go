package gitview

import (
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/git/refs"
)

const maxPointer = 8 << 10

// A worktree is a git directory with an index of its own: a repository's, or the record of a linked worktree.
// An inner is a path in it, with no leading slash.
type worktree struct {
	repo   *repo
	gitDir string
	// pointedFrom is a directory whose .git file leads here.
	pointedFrom atomic.Pointer[string]
	// dismantled is set once the inside has started to remove it.
	dismantled atomic.Bool

	mu sync.Mutex
	// current is the host's index as it was last read, and last the latest that existed.
	current, last *tracking
	marked        *markedIndex
	// moved holds the withheld files whose entries the inside has changed.
	moved map[string]bool
}

func (r *repo) worktreeAt(gitDir string) *worktree {
	if known, ok := r.worktrees.Load(gitDir); ok {
		return known.(*worktree)
	}
	stored, _ := r.worktrees.LoadOrStore(gitDir, &worktree{repo: r, gitDir: gitDir, moved: map[string]bool{}})
	return stored.(*worktree)
}

func (r *repo) knownWorktrees() (all []*worktree) {
	for _, w := range r.worktrees.Range {
		all = append(all, w.(*worktree))
	}
	return all
}

func (r *repo) allWorktrees() []*worktree {
	all := []*worktree{r.worktreeAt(r.dir)}
	names, _ := objectdb.Names(&r.set.files, path.Join(r.dir, "worktrees")) // Git could not use them either.
	for _, name := range names {
		all = append(all, r.worktreeAt(path.Join(r.dir, "worktrees", name)))
	}
	return all
}

// renew forgets the worktree that had this name before.
func (w *worktree) renew() {
	w.dismantled.Store(false)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current, w.last, w.moved = nil, nil, map[string]bool{}
}

func (w *worktree) files() *hostFS           { return &w.repo.set.files }
func (w *worktree) isLinked() bool           { return w.gitDir != w.repo.dir }
func (w *worktree) path(inner string) string { return path.Join(w.gitDir, inner) }
func (w *worktree) indexPath() string        { return w.path("index") }
func (w *worktree) refs() (refs.Refs, error) { return refs.Read(w.repo.at(w.gitDir)) }

// settings returns the host's settings for this worktree, without what they include.
func (w *worktree) settings() []gitconfig.Setting {
	settings, _ := w.repo.at(w.gitDir).Settings() // Git stops at what it cannot read.
	data, _ := gitindex.ReadFile(w.files(), w.path("config.worktree"), gitconfig.MaxSize)
	own, _ := gitconfig.Parse(data)
	return append(settings, own...)
}

// dir returns the directory of the working files, which may be out of sight, or "" if there is none.
func (w *worktree) dir() string {
	resolve := func(name string) string {
		if path.IsAbs(name) {
			return path.Clean(name)
		}
		return w.path(name)
	}
	if project := w.repo.set.project(); project.GitDir == w.gitDir {
		return project.WorkTree
	}
	if w.isLinked() {
		back, err := gitindex.ReadFile(w.files(), w.path("gitdir"), maxPointer)
		if err != nil || len(back) == 0 {
			return ""
		}
		dir := path.Dir(resolve(strings.TrimRight(string(back), "\r\n")))
		// One that was added through a mount is named by way of the mountpoint.
		if from := w.pointedFrom.Load(); from != nil && !w.files().holds(dir) && w.repo.set.wasMade(w.gitDir) {
			return *from
		}
		return dir
	}
	if path.Base(w.gitDir) == ".git" {
		return path.Dir(w.gitDir)
	}
	if named := gitconfig.Last(w.settings(), "core", "worktree"); named != "" {
		return resolve(named)
	}
	if from := w.pointedFrom.Load(); from != nil {
		return *from
	}
	return ""
}

// isForeign reports whether this is the record of a worktree that the inside cannot see, and would prune.
func (w *worktree) isForeign() bool {
	s := w.repo.set
	rules := s.rules.Load()
	if !w.isLinked() || rules == nil || s.wasMade(w.gitDir) {
		return false
	}
	dir := w.dir()
	if posix.Holds("/tmp", dir) {
		if _, err := os.Lstat(dir); isAbsent(err) { // It went with an earlier sandbox.
			return false
		}
	}
	return dir != "" && (!s.files.holds(dir) || s.cover(rules, path.Join(dir, ".git"), false) != 0)
}

// listsTranslations reports whether a directory may hold a file that the view shows differently.
func (w *worktree) listsTranslations(inner string) bool {
	return w != nil && (inner == "" || inner == "info")
}

func (w *worktree) list(inner string) ([]string, error) {
	names, err := objectdb.Names(w.files(), w.path(inner))
	if inner == "" && !slices.Contains(names, "locked") && w.isForeign() {
		names = append(names, "locked")
	}
	return names, err
}

// admitOpen is asked before a file is read, or written in any way.
func (w *worktree) admitOpen(inner string, writing bool) error {
	switch {
	case w == nil || w.repo.set.rules.Load() == nil:
		return nil
	case !writing:
		return w.admitLeftover(inner)
	case (inner == "gitdir" || inner == "commondir" || inner == "locked") && w.isForeign():
		return w.refuseForeign()
	case isLeftover(inner) && !w.files().exists(w.path(inner)):
		w.repo.set.setMade(w.path(inner))
	case isLeftover(inner):
		return w.admitLeftover(inner)
	case inner == "packed-refs" || strings.HasPrefix(inner, "refs/") || strings.HasPrefix(inner, "reftable/"):
		// What the host's branches spare must be known before the inside moves one.
		if err := w.repo.set.settle(w.repo.dir); err != nil {
			return err
		}
		return w.repo.keepUp()
	}
	return nil
}

func (w *worktree) refuseForeign() error {
	return w.repo.set.refuse("%s belongs to the worktree at %s, which is outside the workspace", w.gitDir, w.dir())
}

func (w *worktree) admitRemoval(inner string) error {
	if w == nil || strings.HasPrefix(inner, "reftable/") || slices.Contains([]string{".lock", ".new"}, path.Ext(inner)) {
		return nil
	}
	if w.files().exists(w.gitDir) && w.isForeign() {
		return w.refuseForeign()
	}
	return nil
}

// admitDeparture is asked before a file is moved away. A stage does that to each that it replaces, and to directories once they are empty.
func (w *worktree) admitDeparture(inner string, byStage bool) error {
	if byStage {
		if inner == "gitdir" || inner == "commondir" {
			return w.admitRemoval(inner)
		}
		return nil
	}
	if err := w.admitRemoval(inner); err != nil {
		return err
	}
	attr, err := w.files().attr(w.path(inner))
	if err != nil || !attr.Mode.IsDir() {
		return w.admitOpen(inner, false)
	}
	if strings.HasPrefix(inner, "refs/") || strings.HasPrefix(inner, "logs/") {
		return nil
	}
	// Elsewhere, other rules would apply to the names in its history, or none.
	s := w.repo.set
	objects := s.objectsAt(path.Join(w.repo.dir, "objects"), "")
	if objects != nil && s.files.exists(objects.dir) && !objects.isAllAdded() || s.files.exists(path.Join(w.repo.dir, "modules")) {
		return s.refuse("%s is a part of a repository from outside, so it can only be moved there", w.path(inner))
	}
	return nil
}
