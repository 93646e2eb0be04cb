package gitview

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// A spot is a path that may need more than the disk. At most one of store and file is set.
type spot struct {
	path string
	// store holds the path, as item.
	store *store
	item  string
	// worktree is the git directory that holds the path, as inner.
	worktree *worktree
	inner    string
	file     translation
}

const alternatesFile = "/objects/info/alternates"

// locate returns nil for an ordinary path. Unless that has a name of git's in it, this asks nothing of the disk.
func (f *FS) locate(name string) *spot {
	s, pointedAt := f.set, *f.set.pointedAt.Load()
	if !f.rootMatters() && len(pointedAt) == 0 && !hasGitName(name) {
		return nil
	}
	if f.ofProject && isApplying(name) { // It is no part of the git directory that it lies in.
		return nil
	}
	at := &spot{path: path.Join(f.root, backend.Clean(name))}
	if strings.HasSuffix(at.path, alternatesFile) {
		at.file = alternates{s, at.path}
		return at
	}
	if at.store, at.item = f.findStore(at.path); at.store != nil {
		return at
	}
	if at.worktree, at.inner = f.findGitDir(at.path, pointedAt); at.worktree == nil {
		return nil
	}
	if s.rules.Load() != nil {
		at.file = at.worktree.translationOf(at.inner)
	}
	return at
}

func hasGitName(name string) bool {
	return strings.Contains(name, ".git") || strings.Contains(name, "objects") || strings.Contains(name, "lfs")
}

func (f *FS) rootMatters() bool {
	return f.ofProject || strings.HasSuffix(f.root, ".git") || strings.HasSuffix(f.root, "/objects") || strings.Contains(f.root, ".git/")
}

// prefixes yields the view's root, and each longer part of a path in it, with the rest.
func (f *FS) prefixes(name string) func(func(prefix, rest string) bool) {
	return func(yield func(prefix, rest string) bool) {
		for end := len(f.root); yield(name[:end], strings.TrimPrefix(name[end:], "/")) && end < len(name); {
			next := strings.IndexByte(name[end+1:], '/')
			if end += 1 + next; next < 0 {
				end = len(name)
			}
		}
	}
}

func (f *FS) findStore(name string) (*store, string) {
	for dir, item := range f.prefixes(name) {
		var found *store
		switch base := path.Base(dir); {
		case dir == f.root && f.ofProject && dir != f.set.project().CommonDir:
			found = f.set.storeAt(dir, f.set.project().CommonDir, gitObjects)
		case base == "objects":
			found = f.set.objectsAt(dir, item)
		case base == "lfs" && f.set.objectsAt(path.Join(path.Dir(dir), "objects"), "") != nil:
			found = f.set.storeAt(dir, path.Dir(dir), lfsObjects)
		}
		if found != nil && !isSharedLock(item) {
			return found, item
		}
	}
	return nil, ""
}

// isSharedLock is true of the locks by which the two sides keep out of each other's maintenance.
func isSharedLock(item string) bool {
	return item == "maintenance.lock" || item == "info/alternates.lock"
}

// objectsAt returns the store at a directory called objects, if that is git's. It goes by what the inside
// cannot remove too, or a repository without its HEAD would show everything.
func (s *Set) objectsAt(dir, item string) *store {
	if known, ok := s.stores.Load(dir); ok {
		return known.(*store)
	}
	first, _, _ := strings.Cut(item, "/")
	switch gitDir := path.Dir(dir); {
	case path.Base(gitDir) == ".git":
	case !isFanout(first) && !slices.Contains([]string{"", "pack", "info"}, first) && !strings.HasPrefix(first, "tmp_"):
		return nil
	case s.files.exists(path.Join(gitDir, "HEAD")) && s.files.exists(path.Join(gitDir, "refs")):
	case !s.holdsObjects(dir):
		return nil
	}
	return s.storeAt(dir, path.Dir(dir), gitObjects)
}

func isFanout(name string) bool { return len(name) == 2 && isHex(name) }

func isHex(text string) bool { return strings.Trim(text, "0123456789abcdef") == "" }

func (s *Set) holdsObjects(dir string) bool {
	folders, _ := objectdb.Names(&s.files, dir) // What we cannot list, the inside cannot either.
	return slices.ContainsFunc(folders, func(folder string) bool {
		if folder != "pack" && !isFanout(folder) {
			return false
		}
		names, _ := objectdb.Names(&s.files, path.Join(dir, folder))
		return slices.ContainsFunc(names, func(name string) bool {
			_, isLoose := object.ParseID(folder + name)
			_, isPack := object.ParseID(strings.TrimSuffix(name[strings.LastIndexByte(name, '-')+1:], ".pack"))
			return isLoose || isPack && folder == "pack"
		})
	})
}

// findGitDir returns the innermost git directory that holds a path.
func (f *FS) findGitDir(name string, pointedAt []string) (found *worktree, inner string) {
	s := f.set
	for dir, rest := range f.prefixes(name) {
		var isCommon bool
		switch base := path.Base(dir); {
		case found != nil && dir == path.Join(found.repo.dir, "worktrees", base):
			found, inner = found.repo.worktreeAt(dir), rest
		case found != nil && strings.HasPrefix(inner, "worktrees/") && !found.isLinked():
		case found != nil && !strings.HasPrefix(inner, "modules/"):
			return found, inner
		case found == nil && (base == ".git" || dir == f.root && f.ofProject):
			isCommon = true
		case found != nil || strings.HasSuffix(base, ".git") || slices.Contains(pointedAt, dir):
			isCommon = s.objectsAt(path.Join(dir, "objects"), "") != nil
		}
		if isCommon {
			found, inner = s.repoAt(dir).worktreeAt(dir), rest
		}
	}
	return found, inner
}

// followPointer takes note of the git directory that a file called .git names, since git is about to go there.
func (s *Set) followPointer(name string) {
	repo, ok := gitindex.At(&s.files, path.Dir(name))
	if !ok || !s.files.holds(repo.CommonDir) {
		return
	}
	f, _ := s.files.find(repo.CommonDir)
	s.repoAt(repo.CommonDir).worktreeAt(repo.GitDir).pointedFrom.CompareAndSwap(nil, &repo.WorkTree)
	for {
		known := s.pointedAt.Load()
		if found, _ := f.findGitDir(repo.CommonDir, *known); found != nil || slices.Contains(*known, repo.CommonDir) {
			return
		}
		more := append(slices.Clip(*known), repo.CommonDir)
		if s.pointedAt.CompareAndSwap(known, &more) {
			return
		}
	}
}

// mainWorktrees returns the directories whose rules apply to the names in a repository. The inside may
// change the settings, so they can only add to those that its place implies.
func (s *Set) mainWorktrees(r *repo) []string {
	project := s.project()
	var dirs []string
	super, module, isModule := strings.Cut(r.dir, "/.git/modules/")
	switch {
	case isModule:
		dirs = append(dirs, path.Join(super, strings.ReplaceAll(module, "/modules/", "/")))
	case path.Base(r.dir) == ".git" && s.files.holds(path.Dir(r.dir)):
		dirs = append(dirs, path.Dir(r.dir))
	case project.WorkTree != "": // a bare one may well be a copy of the project's
		dirs = append(dirs, project.WorkTree)
	case s.opts.Project != "/":
		dirs = append(dirs, s.HostPath(s.opts.Project))
	default:
		dirs = append(dirs, r.dir)
	}
	if named := r.worktreeAt(r.dir).dir(); named != "" && s.files.holds(named) {
		dirs = append(dirs, named)
	}
	if r.dir == project.CommonDir {
		dirs = append(dirs, project.WorkTree)
	}
	inSight := slices.DeleteFunc(slices.Clone(dirs), func(dir string) bool {
		return !s.files.holds(dir) && !posix.Holds(dir, s.HostPath(s.opts.Project))
	})
	if len(inSight) > 0 {
		dirs = inSight
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}
