package border

import (
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
)

var (
	lands = aside.Verdict{Lands: true}
	// whole is for a file of one line.
	whole = aside.Verdict{Lands: true, Whole: true}
	stays = aside.Verdict{}
	later = aside.Verdict{Later: true}
)

func landsIf(harmless bool) aside.Verdict { return aside.Verdict{Lands: harmless} }

// judgeGit decides on a change that only the allow-list guards.
func (s *Site) judgeGit(p place, c aside.Change) aside.Verdict {
	g, name := s.guard, join(s.root, c.Name)
	switch {
	case p.class == gitdir.Twin:
		return landsIf(c.After == nil || aside.KindOf(c.After.Mode) != aside.Links && !hasTwin(name))
	case c.Before != nil && !c.Before.Mode.IsRegular() && (p.dir != "" || p.pointer):
		return stays
	case c.After == nil:
		return g.judgeRemoval(p, name, c)
	}
	content, err := c.Content()
	switch {
	case err != nil:
		return stays
	case !c.After.Mode.IsRegular():
		isLink := c.After.Mode.Type() == fs.ModeSymlink
		return landsIf(isLink && p == place{class: gitdir.Head} && !strings.HasPrefix(string(content), "refs/"))
	case p.pointer:
		return g.judgePointer(name, content)
	case p.class == gitdir.Head:
		return s.judgeHead(c.Name, content)
	case p.class == gitdir.Settings:
		old, err := c.Old()
		if err != nil {
			return stays
		}
		return g.judgeSettings(name, old, content)
	}
	return aside.Verdict{Lands: gitdir.IsHarmless(p.class, content)}
}

func hasTwin(name string) bool {
	twin := "objects"
	if strings.EqualFold(path.Base(name), twin) {
		twin = "refs"
	}
	return lstat(path.Join(path.Dir(name), twin)) != nil
}

func (g *Guard) judgeRemoval(p place, name string, c aside.Change) aside.Verdict {
	switch {
	case p.pointer && path.Dir(name) == g.opts.Project:
		return stays
	case p.pointer:
		g.branches.rememberTree(path.Dir(name))
		return lands
	case p.class == gitdir.Settings:
		own, _ := g.projectRepo()
		old, readErr := c.Old()
		settings, err := gitconfig.Parse(old)
		return landsIf(readErr == nil && err == nil && name != own.CommonDir+"/config" && g.areHarmless(name, settings, nil))
	}
	return landsIf(p.class != gitdir.Other && p.class != gitdir.Folder)
}

// judgeSettings lands the harmless part of a file that only adds to the host's, so that one setting
// which awaits review holds up no other.
func (g *Guard) judgeSettings(name string, old, content []byte) aside.Verdict {
	before, oldErr := gitconfig.Parse(old)
	after, err := gitconfig.Parse(content)
	switch {
	case err != nil || oldErr != nil:
		return stays
	case len(content) == 0 && len(old) > 0:
		return stays // it is about to be written in place
	case g.areHarmless(name, before, after):
		return lands
	}
	part := gitconfig.Without(content, withKin(gitconfig.Risky(before, after), before, after))
	rest, err := gitconfig.Parse(part)
	isGone := func(s gitconfig.Setting) bool {
		return !slices.ContainsFunc(rest, func(other gitconfig.Setting) bool { return other.Key == s.Key })
	}
	if err != nil || slices.Equal(rest, before) || slices.ContainsFunc(before, isGone) || !g.areHarmless(name, before, rest) {
		return stays
	}
	if lstat(name) == nil {
		return stays
	}
	return aside.Verdict{First: map[string][]byte{g.inner(name): part}}
}

// withKin adds to keys the new ones of the same subsections, so that no half of a remote lands.
func withKin(keys []gitconfig.Key, before, after []gitconfig.Setting) []gitconfig.Key {
	for _, s := range after {
		isKin := func(key gitconfig.Key) bool { return key.Section == s.Section && key.Subsection == s.Subsection }
		if s.Subsection != "" && slices.ContainsFunc(keys, isKin) && !slices.Contains(before, s) {
			keys = append(keys, s.Key)
		}
	}
	return keys
}

func (g *Guard) inner(hostPath string) string {
	_, name := g.siteOf(hostPath)
	return name
}

func (g *Guard) areHarmless(name string, before, after []gitconfig.Setting) bool {
	for _, key := range gitconfig.Risky(before, after) {
		if key != (gitconfig.Key{Section: "core", Name: "worktree"}) {
			return false
		}
		if !g.isSubmoduleTree(path.Dir(name), gitconfig.Last(after, "core", "worktree")) {
			return false
		}
	}
	return g.admitsRemotes(name, before, after)
}

// isSubmoduleTree reports whether core.worktree is what git gives a submodule: an ordinary directory of
// the workspace, or none. Any other would let a checkout on the host write elsewhere.
func (g *Guard) isSubmoduleTree(gitDir, top string) bool {
	if !strings.Contains(gitDir, "/modules/") || !g.isRecord(gitDir, false) {
		return false
	}
	if top == "" {
		return true
	}
	dir := path.Join(gitDir, top)
	site, inner := g.siteOf(dir)
	if straight, _ := filepath.Rel(gitDir, dir); straight != top || site == nil || inner == "/" {
		return false
	}
	f := site.find(inner, 0)
	if _, links := g.files.follow(dir); len(links) > 0 || f.covered || f.leadsOn || f.place != (place{}) {
		return false
	}
	g.marks.add(dir, mark{})
	return true
}

// isRecord reports whether a directory is the record of a worktree or submodule, or with made unset will be.
func (g *Guard) isRecord(dir string, made bool) bool {
	site, inner := g.siteOf(dir)
	if site == nil || !site.git {
		return false
	}
	p := site.place(path.Join(inner, "config"))
	if _, links := g.files.follow(dir); len(links) > 0 || p.class != gitdir.Settings || p.dir == dir {
		return false
	}
	return !made || hasHead(dir)
}

// judgePointer lands a .git that names a worktree's or a submodule's record.
func (g *Guard) judgePointer(name string, content []byte) aside.Verdict {
	top := path.Dir(name)
	text, ok := gitdir.Pointer(content)
	if !ok || top == g.opts.Project {
		return stays
	}
	record := path.Join(top, text)
	if path.IsAbs(text) {
		record = g.files.unmounted(text)
	} else if straight, _ := filepath.Rel(top, record); straight != text {
		return stays
	}
	if path.Clean(text) != text || !g.isRecord(record, true) {
		return later
	}
	if !g.admit(g.files.repoAt(top, record)) {
		return later
	}
	return whole
}

// repoAt returns the repository of a working tree and its git directory, which may not be whole yet.
func (h *hostFS) repoAt(top, gitDir string) gitindex.Repo {
	repo := gitindex.Repo{Files: h, WorkTree: top, GitDir: gitDir, CommonDir: gitDir}
	if path.Base(path.Dir(gitDir)) == "worktrees" {
		repo.CommonDir = path.Dir(path.Dir(gitDir))
	}
	return repo
}

// admit starts to guard what a new working tree's settings name. It fails if such a file is there already,
// and is not one of the host's own.
func (g *Guard) admit(repo gitindex.Repo) bool {
	for name, m := range g.namedBy(repo) {
		if m.remote && !g.isSafeRemote(name) {
			return false
		}
		target, _ := g.files.follow(name)
		site, inner := g.siteOf(target)
		if m.remote || m.kinds == 0 || site == nil || site.find(inner, 0).kinds()&aside.Files != 0 {
			continue
		}
		if !g.holdsOnlyOwn(target) {
			return false
		}
	}
	g.survey.note(repo)
	return true
}

// maxAdopted bounds the files of a directory that is to become a git directory.
const maxAdopted = 100_000

// judgeHead lands a HEAD that makes no git directory, or one in which git would run nothing.
func (s *Site) judgeHead(name string, content []byte) aside.Verdict {
	g, dir := s.guard, path.Dir(join(s.root, name))
	switch {
	case hasHead(dir):
		return landsIf(gitdir.IsHead(content))
	case !gitdir.IsHead(content):
		return lands
	}
	repo := s.guard.files.repoAt(dir, dir)
	verdict := aside.Verdict{Lands: true, Whole: true, First: map[string][]byte{}}
	if gitdir.IsName(path.Base(dir)) {
		repo.WorkTree = path.Dir(dir)
	} else if left := maxAdopted; !g.adopts(dir, "", verdict.First, &left) {
		return stays
	}
	if !g.admit(repo) {
		return stays
	}
	return verdict
}

// adopts reports whether all beneath a part of a directory could have landed in a git directory. It lists in
// judged the files that passed by their content, which must be made anew: somebody may have them open.
func (g *Guard) adopts(dir, part string, judged map[string][]byte, left *int) bool {
	entries, err := readDir(path.Join(dir, part))
	if *left -= len(entries); err != nil || *left < 0 {
		return false
	}
	for _, e := range entries {
		inner := path.Join(part, e.Name())
		name := path.Join(dir, inner)
		class := gitdir.Classify(inner, func(record string) bool { return hasHead(path.Join(dir, record)) })
		switch {
		case class == gitdir.Other, class == gitdir.Twin && hasTwin(name):
			return false
		case e.IsDir():
			if !g.adopts(dir, inner, judged, left) {
				return false
			}
		case !e.Type().IsRegular() || class == gitdir.Folder:
			return false
		case class == gitdir.Data || class == gitdir.Twin || class == gitdir.Head:
		default:
			content, err := gitindex.ReadFile(g.files, name, gitconfig.MaxSize)
			harmless := gitdir.IsHarmless(class, content) || class == gitdir.Settings && g.judgeSettings(name, nil, content).Lands
			if err != nil || !harmless {
				return false
			}
			judged[g.inner(name)] = content
		}
	}
	return true
}
