package border

import (
	"path"
	"path/filepath"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

const whySettings = "git reads settings from it"

// namedBy returns the marks for all that git would run or include in a repository, by host path.
func (g *Guard) namedBy(repo gitindex.Repo) map[string]mark {
	names := map[string]mark{}
	all := g.host.Global()
	var tops []string
	if repo.GitDir != "" {
		ownFiles := []string{repo.CommonDir + "/config", repo.GitDir + "/config.worktree"}
		own := g.host.Read(ownFiles...)
		for _, file := range ownFiles {
			names[file] = mark{why: whySettings} // the allow-list guards it
		}
		included := slices.DeleteFunc(own.Files, func(file string) bool { return slices.Contains(ownFiles, file) })
		all.Settings, all.Files = append(all.Settings, own.Settings...), append(all.Files, included...)
		tops = append(tops, repo.WorkTree)
		if top := gitconfig.Last(own.Settings, "core", "worktree"); top != "" {
			tops = append(tops, from(repo.GitDir, top))
		}
	}
	for _, name := range remoteNames(gitconfig.LocalRemotes(all.Settings), tops) {
		names[name] = remoteMark
	}
	for _, file := range all.Files {
		names[file] = mark{kinds: aside.Files, why: whySettings}
	}
	for _, named := range g.host.Named(all.Settings) {
		m := mark{kinds: aside.Files, whole: named.Kind == gitconfig.HooksDir, why: "git's setting " + named.String() + " names it"}
		dirs := tops
		if named.Kind == gitconfig.Command {
			dirs = filepath.SplitList(g.host.Getenv("PATH"))
		} else if path.IsAbs(named.Path) {
			dirs = []string{"/"}
		}
		for _, dir := range dirs {
			name := from(dir, named.Path)
			site, _ := g.siteOf(dir)
			if named.Kind == gitconfig.Command && site == nil || !path.IsAbs(name) {
				continue
			}
			info, err := g.files.Stat(name)
			if m.whole || err == nil && !info.IsDir() || err != nil && named.Kind != gitconfig.Word {
				names[name] = m
			}
		}
	}
	return names
}

// from does not make the result clean, since ".." may follow a link.
func from(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + "/" + name
}
