package border

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

// A push to a remote on this machine runs that repository's hooks. So a remote may not lead to where the
// sandbox writes unjudged, and nothing may later be put on its way that would lead there.

var remoteMark = mark{remote: true, kinds: aside.Files | aside.Links, why: "git's settings name it as a remote"}

// remoteNames returns the paths that git would try for some remotes, from each top of a working tree.
func remoteNames(remotes, tops []string) (names []string) {
	for _, remote := range remotes {
		remote = strings.TrimRight(remote, "/")
		for _, top := range tops {
			names = append(names, from(top, remote), from(top, remote+".git"))
		}
	}
	return names
}

// admitsRemotes reports whether the remotes that a settings file adds are safe, and keeps them so.
func (g *Guard) admitsRemotes(file string, before, after []gitconfig.Setting) bool {
	known := gitconfig.LocalRemotes(before)
	added := slices.DeleteFunc(gitconfig.LocalRemotes(after), func(remote string) bool { return slices.Contains(known, remote) })
	if len(added) == 0 {
		return true
	}
	if slices.ContainsFunc(added, func(remote string) bool { return remote[0] == '~' }) {
		return false
	}
	gitDir := path.Dir(file)
	tops := append(g.survey.workTreesOf(gitDir), gitDir, path.Dir(gitDir))
	if top := gitconfig.Last(after, "core", "worktree"); top != "" {
		tops = append(tops, from(gitDir, top))
	}
	for _, name := range remoteNames(added, tops) {
		if !g.isSafeRemote(name) {
			return false
		}
		g.mark(name, remoteMark)
	}
	return true
}

func (g *Guard) isSafeRemote(name string) bool {
	if strings.ContainsRune(name, '%') {
		return false // git decodes some escapes that are not a URL's
	}
	target, links := g.files.follow(name)
	for _, link := range links {
		if within("/proc", link) {
			return false // it leads elsewhere for each process
		}
	}
	if g.inLane(target) || slices.ContainsFunc(links, g.inLane) {
		return false
	}
	for _, dir := range g.opts.Unjudged {
		if dir, _ = g.files.follow(dir); within(dir, target) || slices.ContainsFunc(links, func(link string) bool { return within(dir, link) }) {
			return false
		}
	}
	site, _ := g.siteOf(target)
	info := lstat(target)
	return site == nil || info == nil || info.IsDir() // a file could be a pointer
}
