// Package border decides which changes await review, and which of those may reach the host after all.
//
// A path is guarded if a review rule covers it, if it lies in a git directory and is not git's data, if
// git's settings name it, or if a guarded name leads to it through links. A change there lands if it is one of
// git's own that runs nothing, or gives the path what one of the host's branches has.
//
// No directory of the host becomes a git directory unjudged: that takes a HEAD, which lands only beside
// files that could have landed there.
//
// What a commit made inside has brought never counts as a branch's own, in later runs either, until the host's file has it. A removal lands
// if a branch has the host's file as it is and HEAD lacks it; a link, if all that it leads to is guarded already or is as a branch has it.
package border

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitdir"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/review/aside"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Options describes a workspace. Its paths are the host's.
type Options struct {
	// Project is "" in a whole-tree workspace.
	Project, Home string
	// StateDir keeps what must be remembered of repositories between runs.
	StateDir string
	// Unsearched has the names of the directories in which no link is looked for.
	Unsearched []string
	// Unjudged has the directories in which a sandbox writes past the border.
	Unjudged []string
	// InLane, if set, reports whether a path lies in a directory that is, or could have been, a lane.
	InLane func(name string) bool
	// HasStandIns, if set, reports whether a file of the workspace is shown masked.
	HasStandIns func(path string) bool
	// Brief is for a guard that answers one question and ends. It searches the top of the tree, and the way to that file.
	Brief bool
}

// A Policy is the rules of one profile.
type Policy struct {
	Paths *ruleset.Set
	// Spared has, as review rules, the exceptions that a trusted file makes to the presets.
	Spared *ruleset.Set
}

// A Guard is the border of one workspace.
type Guard struct {
	opts     Options
	files    *hostFS
	host     gitconfig.Host
	sites    growing.List[*Site]
	gitDirs  gitDirs
	marks    marks
	survey   survey
	branches branches

	binding  sync.Mutex
	byName   map[string]Policy
	policies atomic.Pointer[[]Policy]
}

// A Site is one mount.
type Site struct {
	guard  *Guard
	prefix string
	// root is the directory of the host that it shows, or "".
	root string
	// git is set if its git directories are guarded, and searched if it is searched for links.
	git, searched bool
}

var _ aside.Border = (*Site)(nil)

// New returns a guard with no site and no rule.
func New(opts Options) *Guard {
	files := newHostFS(opts.Project)
	g := &Guard{opts: opts, files: files, host: files.forGit(opts.Home), byName: map[string]Policy{}}
	g.survey.guard, g.branches.guard, g.branches.history.files = g, g, files
	g.policies.Store(&[]Policy{})
	return g
}

// Care says how a mount is guarded beyond its patterns.
type Care struct {
	// Searched has it searched for links, and Git its repositories guarded.
	Searched, Git bool
}

// Add returns the border of a mount. One that comes late is searched after the next [Guard.Bind].
func (g *Guard) Add(prefix, root string, care Care) *Site {
	s := &Site{guard: g, prefix: prefix, root: root, git: care.Git && root != "", searched: care.Searched && root != ""}
	g.sites.Add(s)
	return s
}

// Bind sets the rules of a profile. A path awaits review if it does so under any profile.
func (g *Guard) Bind(profile string, p Policy) {
	g.binding.Lock()
	defer g.binding.Unlock()
	g.byName[profile] = p
	all := slices.Collect(maps.Values(g.byName))
	g.policies.Store(&all)
	g.survey.outdate()
}

// MountedAt says that programs on the host know the project by another name too.
func (g *Guard) MountedAt(mountpoint string) {
	g.survey.mu.Lock()
	defer g.survey.mu.Unlock()
	all := append(slices.Clone(*g.files.mountpoints.Load()), mountpoint)
	g.files.mountpoints.Store(&all)
	g.survey.outdate()
}

// Close remembers the commits that were made inside.
func (g *Guard) Close() error {
	g.survey.stop()
	return g.branches.close()
}

func join(dir, name string) string {
	switch {
	case name == "/":
		return dir
	case dir == "/":
		return name
	}
	return dir + name
}

// siteOf returns the site that shows a path of the host, and the name there.
func (g *Guard) siteOf(hostPath string) (site *Site, name string) {
	for _, s := range g.sites.All() {
		inner, ok := posix.Within(s.root, hostPath)
		if ok && s.root != "" && (site == nil || len(s.root) > len(site.root)) {
			site, name = s, inner
		}
	}
	return site, name
}

// A finding is what guards one path.
type finding struct {
	// ruled has the kinds that a rule, a setting or a link guards, whatever their content, and why.
	ruled aside.Kinds
	rule  *rules.PathRule
	why   string
	// covered is set if all beneath it is ruled too, and leadsOn if some names beneath it are.
	covered, leadsOn bool
	// git has the kinds that the allow-list guards.
	git   aside.Kinds
	place place
}

func (f finding) kinds() aside.Kinds { return f.ruled | f.git }

// maxAliases bounds a chain of links that lead to directories with guarded names in them.
const maxAliases = 4

func (s *Site) find(name string, depth int) (f finding) {
	outer := join(s.prefix, name)
	asked, spared := true, true
	for _, p := range *s.guard.policies.Load() {
		asDir := p.Paths.Review(outer, true)
		asFile := asDir
		if asDir.Asked || asDir.Rule != nil {
			asFile = p.Paths.Review(outer, false)
		}
		if asFile.Asked {
			continue
		}
		asked, spared = false, spared && p.Spared != nil && p.Spared.Review(outer, true).Rule != nil
		if asDir.LeadsOn {
			f.ruled, f.leadsOn = f.ruled|aside.Links, true
		}
		if asDir.Rule != nil {
			f.ruled, f.covered = f.ruled|aside.Dirs|aside.Links, true
		}
		if asFile.Rule != nil {
			f.ruled, f.rule, f.why = f.ruled|aside.Files, asFile.Rule, asFile.Rule.Reason
		}
	}
	if asked || spared || s.root == "" {
		return f
	}
	m := s.guard.marks.at(join(s.root, name))
	f.ruled, f.covered, f.why = f.ruled|m.kinds, f.covered || m.whole, cmp.Or(f.why, m.why)
	for _, alias := range m.aliases {
		if site, inner := s.guard.siteOf(alias); site != nil && depth < maxAliases {
			other := site.find(inner, depth+1)
			if other.covered || other.leadsOn {
				f.ruled, f.rule, f.why = f.ruled|other.ruled, cmp.Or(f.rule, other.rule), cmp.Or(f.why, other.why)
				f.covered, f.leadsOn = f.covered || other.covered, f.leadsOn || other.leadsOn
			}
		}
	}
	if s.git {
		f.place = s.place(name)
		f.git = f.place.guards()
	}
	return f
}

// Guards implements [aside.Border].
func (s *Site) Guards(name string) aside.Kinds {
	s.guard.survey.await()
	f := s.find(name, 0)
	if s.root != "" {
		s.guard.branches.precede(join(s.root, name))
	}
	return f.kinds()
}

// Alike implements [aside.Border].
func (s *Site) Alike(from, to string) bool {
	for _, name := range []string{from, to} {
		if f := s.find(name, 0); f.kinds() != 0 || f.place.dir != "" {
			return false
		}
		if s.root != "" && (s.guard.marks.touches(join(s.root, name)) || s.guard.inLane(join(s.root, name))) {
			return false
		}
	}
	return !slices.ContainsFunc(*s.guard.policies.Load(), func(p Policy) bool {
		return !p.Paths.SameReviewsBeneath(join(s.prefix, from), join(s.prefix, to))
	})
}

func (g *Guard) inLane(hostPath string) bool { return g.opts.InLane != nil && g.opts.InLane(hostPath) }

// Within says why something in a directory of the host is guarded although no pattern covers it. It returns "" if nothing is.
func (g *Guard) Within(dir string) string {
	g.survey.await()
	switch site, inner := g.siteOf(dir); {
	case site != nil && site.find(inner, 0).place.dir != "":
		return "it lies in a git directory"
	case g.marks.touches(dir):
		return "git's settings, or a link from a review path, lead into it"
	}
	return ""
}

// Keeps implements [aside.Border], for git's objects and for what nobody inside knows of.
func (s *Site) Keeps(name string, intoStage bool) bool {
	isMasked := s.guard.opts.HasStandIns != nil && s.find(name, 0).kinds() != 0 && s.guard.opts.HasStandIns(join(s.prefix, name))
	if isMasked || !intoStage {
		return isMasked
	}
	if p := s.find(name, 0).place; p.dir != "" && posix.Holds(p.dir+"/objects", join(s.root, name)) {
		return true
	}
	return slices.ContainsFunc(*s.guard.policies.Load(), func(p Policy) bool {
		return p.Paths.Judge(ruleset.Query{Path: join(s.prefix, name)}).Hidden != nil
	})
}

// Passed implements [aside.Border]. Git ends a piece of work by putting an index or a reference in place.
func (s *Site) Passed(name string) bool {
	if s.root == "" {
		return false
	}
	s.guard.gitDirs.forget(join(s.root, name))
	return path.Base(name) == "index" || namesBranch(name)
}

// Judge implements [aside.Border].
func (s *Site) Judge(c aside.Change) aside.Verdict {
	var kinds aside.Kinds
	for _, attr := range []*mounts.Attr{c.Before, c.After} {
		if attr != nil {
			kinds |= aside.KindOf(attr.Mode)
		}
	}
	f := s.find(c.Name, 0)
	switch {
	case kinds == aside.Dirs && c.After == nil:
		return aside.Verdict{Lands: true} // only an empty one can go
	case kinds == aside.Dirs && f.place.class != gitdir.Twin:
		return aside.Verdict{Lands: c.Needed}
	case s.root == "" || c.After != nil && c.After.Mode&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky) != 0 && kinds != aside.Dirs:
		return aside.Verdict{}
	case f.git&kinds == 0:
		return s.guard.judgeByBranches(join(s.root, c.Name), c)
	case f.ruled&kinds == 0:
		return s.judgeGit(f.place, c)
	}
	return aside.Verdict{}
}

// A Reason says why a change would await review. The zero value says that it would not.
type Reason struct {
	// Rule is nil where no pattern is the cause.
	Rule *rules.PathRule
	Text string
}

// Why judges a change to the file at a path of the workspace. It leaves out those of git's files that nearly always land.
func (g *Guard) Why(name string) Reason {
	g.survey.await()
	site := &Site{guard: g, prefix: "/"} // where there is no mount, the rules alone speak
	for _, s := range g.sites.All() {
		if posix.Holds(s.prefix, name) && len(s.prefix) >= len(site.prefix) {
			site = s
		}
	}
	inner, _ := posix.Within(site.prefix, name)
	if g.opts.Brief && site.searched {
		g.survey.searchWayTo(site.root, inner)
	}
	switch f := site.find(inner, 0); {
	case f.ruled&aside.Files != 0:
		return Reason{f.rule, cmp.Or(f.why, "it is a review path")}
	case f.place.class == gitdir.Head && !hasHead(path.Dir(join(site.root, inner))):
		return Reason{Text: "it could make its directory a repository, in which git would run what is there"}
	case f.git&aside.Files == 0 || f.place.class == gitdir.Twin || f.place.class == gitdir.Head:
		return Reason{}
	case f.place.class == gitdir.Other && !f.place.pointer || f.place.class == gitdir.Folder:
		return Reason{Text: "it is in a git directory, and is not git's data"}
	}
	return Reason{Text: "git could run what it names, so only what is known to be harmless lands at once"}
}
