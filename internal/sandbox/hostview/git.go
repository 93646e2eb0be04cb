package hostview

import (
	"cmp"
	"path"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// GitSource is the source of the rules on a repository outside the project.
const GitSource = "linked repository"

// shared lists what work in one worktree changes in the repository that all have in common.
const shared = `objects refs reftable logs packed-refs* config config.lock shallow* gc.* lfs rr-cache info/refs* worktrees`

// addGitDir mounts the git directory of a project that is a linked worktree or a submodule.
func (v *View) addGitDir() {
	repo, ok := linkedRepo(v.Settings.Project)
	if !ok || v.Settings.WholeTree || v.mounted(repo.CommonDir) || Reserved(repo.CommonDir) {
		return
	}
	v.Windows = append(v.Windows, Window{Dir: repo.CommonDir, Repository: true, Mode: cmp.Or(v.Settings.File.Mode, mounts.Exec)})
	v.changeable = append(v.changeable, repo.CommonDir)

	nested := rules.PathRule{Effect: rules.AskWrite, Reason: "git could run it outside the workspace", Source: GitSource}
	v.Layer.Paths = append(v.Layer.Paths, beneath(repo.GitDir, "modules/**/{config,config.worktree,commondir} modules/**/hooks/*", nested)...)
	nested.Pattern = "!*.sample"
	v.Layer.Paths = append(v.Layer.Paths, nested)
	if repo.GitDir == repo.CommonDir {
		return
	}
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "it belongs to the repository's other working trees", Source: GitSource}
	deny := func(dir, patterns string) { v.Layer.Paths = append(v.Layer.Paths, beneath(dir, patterns, fixed)...) }
	spare := func(dir, patterns string) { v.except(beneath(dir, patterns, fixed)) }
	deny(repo.CommonDir, "*")
	spare(repo.CommonDir, shared)
	deny(repo.CommonDir, "worktrees/*")
	spare(repo.GitDir, "*")
	deny(repo.GitDir, "gitdir commondir")
}

// linkedRepo returns the repository that the project's .git file names, if that repository
// names the project in turn. The file alone proves nothing: an agent may have written it.
func linkedRepo(project string) (gitindex.Repo, bool) {
	host := afero.NewOsFs()
	repo, ok := gitindex.At(host, project)
	if !ok || repo.GitDir == path.Join(project, ".git") {
		return repo, false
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
		return repo, workTree != "" && from(workTree) == project
	}
	back, err := gitindex.ReadFile(host, path.Join(repo.GitDir, "gitdir"), gitconfig.MaxSize)
	return repo, err == nil && path.Dir(repo.GitDir) == path.Join(repo.CommonDir, "worktrees") &&
		from(strings.TrimRight(string(back), "\r\n")) == path.Join(project, ".git")
}
