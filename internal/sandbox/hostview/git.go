package hostview

import (
	"cmp"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/git/objectdb"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// GitSource is the source of the rules on a repository outside the project.
const GitSource = "linked repository"

// shared lists what work in one worktree changes in the repository that all have in common.
const shared = `objects refs reftable logs packed-refs* config config.lock shallow* gc.* lfs rr-cache info/refs* worktrees`

// expiry lists what git gc needs to shorten the reflogs of the other worktrees.
const expiry = `HEAD.lock worktrees/*/HEAD.lock worktrees/*/logs worktrees/*/reftable`

// addGitDir mounts what the project's repository has outside it: its git directory, if the project is a linked
// worktree, a submodule or below the top level, and the objects that it borrows. It returns the .git file
// to expose, if there is one above the project.
func (v *View) addGitDir() (pointers []Exposure) {
	repo, ok := RepoOf(v.Settings.Project)
	if !ok || v.Settings.WholeTree {
		return nil
	}
	if repo.WorkTree != v.Settings.Project && posix.Holds(repo.WorkTree, v.home) {
		return nil // It keeps the person's settings, and the project lies in it by chance.
	}
	if !v.mounted(repo.CommonDir) && !Reserved(repo.CommonDir) {
		v.addCommonDir(repo)
	}
	v.addLenders(path.Join(repo.CommonDir, "objects"))
	if pointer := path.Join(repo.WorkTree, ".git"); !v.mounted(pointer) && !isDir(pointer) {
		return []Exposure{{Exposure: config.Exposure{Path: pointer, Mode: mounts.Read}}}
	}
	return nil
}

// addLenders mounts the alternates of a directory of objects, and theirs. The git view lets an agent name only
// those that it sees, so a list counts unless a link leads to it.
func (v *View) addLenders(objects string) {
	list := path.Join(objects, "info/alternates")
	data, err := gitindex.ReadFile(afero.NewOsFs(), list, gitconfig.MaxSize)
	if err != nil || withinAny(v.changeable, list) && realOrSame(list) != list {
		return
	}
	for _, dir := range objectdb.ParseAlternates(objects, data) {
		if !v.mounted(dir) && !Reserved(dir) && isDir(path.Join(dir, "pack")) {
			v.Windows = append(v.Windows, Window{Dir: dir, Repository: true, Mode: mounts.Read})
			v.addLenders(dir)
		}
	}
}

func (v *View) addCommonDir(repo gitindex.Repo) {
	v.Windows = append(v.Windows, Window{Dir: repo.CommonDir, Repository: true, Mode: cmp.Or(v.Settings.File.Mode, mounts.Exec)})
	v.changeable = append(v.changeable, repo.CommonDir)

	if repo.GitDir == repo.CommonDir {
		return
	}
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "it belongs to the repository's other working trees", Source: GitSource}
	deny := func(dir, patterns string) { v.Layer.Paths = append(v.Layer.Paths, beneath(dir, patterns, fixed)...) }
	spare := func(dir, patterns string) { v.except(beneath(dir, patterns, fixed)) }
	deny(repo.CommonDir, "*")
	spare(repo.CommonDir, shared)
	deny(repo.CommonDir, "worktrees/*")
	spare(repo.CommonDir, expiry)
	spare(path.Dir(repo.GitDir), ruleset.Escape(path.Base(repo.GitDir)))
	spare(repo.GitDir, "*")
	deny(repo.GitDir, "gitdir commondir")
}

// RepoOf returns the repository that holds the project. One that a .git file names must name that
// working tree in turn: the file alone proves nothing, since an agent may have written it.
func RepoOf(project string) (gitindex.Repo, bool) {
	host := afero.NewOsFs()
	repo, ok := gitindex.Find(host, project)
	if !ok {
		return repo, false
	}
	if project = repo.WorkTree; repo.GitDir == path.Join(project, ".git") {
		info, err := os.Lstat(repo.GitDir)
		return repo, err == nil && info.IsDir() && repo.CommonDir == repo.GitDir && info.Sys().(*syscall.Stat_t).Uid == uint32(os.Getuid())
	}
	repo.GitDir, repo.CommonDir = realOrSame(repo.GitDir), realOrSame(repo.CommonDir)
	from := func(name string) string {
		if !path.IsAbs(name) {
			name = path.Join(repo.GitDir, name)
		}
		return realOrSame(name)
	}
	if repo.GitDir == repo.CommonDir {
		settings, _ := repo.Settings()
		workTree := gitconfig.Last(settings, "core", "worktree")
		if workTree == "" { // One made with --separate-git-dir names none, and is no other directory's either.
			return repo, path.Base(repo.GitDir) != ".git" && gitconfig.Last(settings, "core", "bare") == "false"
		}
		return repo, from(workTree) == project
	}
	back, err := gitindex.ReadFile(host, path.Join(repo.GitDir, "gitdir"), gitconfig.MaxSize)
	return repo, err == nil && path.Dir(repo.GitDir) == path.Join(repo.CommonDir, "worktrees") &&
		from(strings.TrimRight(string(back), "\r\n")) == path.Join(project, ".git")
}
