package hostview

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// A PartKind says what a part of HOME is.
type PartKind uint8

// The kinds.
const (
	Private     PartKind = iota // a directory of the sandbox's own
	ShownDir                    // a directory of the host's, read-only
	ShownFile                   // a file of the host's, read-only
	ExposedFile                 // a file that the person asked for
	WayIn                       // a link outside HOME through which HOME or the project is reached
)

// A Part is a mount that makes up HOME for the dispatcher. Real programs get the same by a bind,
// unless a rule has a say in it.
type Part struct {
	Kind         PartKind
	Path, Source string
	Mode         mounts.Mode
	// Bound is set if real programs work in it through a bind, so that FUSE need neither watch nor cache it.
	Bound bool
}

// IsDir reports whether the part is a directory.
func (p Part) IsDir() bool { return p.Kind == Private || p.Kind == ShownDir }

// PlacesOf returns where a workspace keeps its HOMEs.
func PlacesOf(s *config.Settings) home.Places {
	return home.Places{Workspace: s.Dirs.Workspace(s.ID), Project: s.Dirs.Workspace(config.DefaultName(s.Project))}
}

// canBePrivate is false if the person has put HOME itself in the workspace, or if it is no place of its own.
func (v *View) canBePrivate() bool {
	isSystems := slices.Contains(confine.SystemDirs(), v.home) || withinAny(confine.SystemDirs(), v.home) && !isDir(v.home)
	holdsRuntime := posix.Holds(v.home, "/tmp") || posix.Holds("/dev", v.home)
	return v.home != "" && !isSystems && !holdsRuntime && !Reserved(v.home) && !v.mounted(v.home)
}

// kind keeps a narrower run from leaving a hook for a freer one.
func (v *View) kind() (string, error) {
	profile, _, err := v.Settings.Layers("")
	if err != nil {
		return "", err
	}
	v.Profile = profile.Name
	var words []string
	if v.Staged {
		words = append(words, "staged")
	}
	if v.Settings.Plans() {
		words = append(words, "plan")
	}
	if name := profile.Name; name != "" && name != "default" {
		words = append(words, "profile", state.CleanName(name), digest(name)[:6])
	}
	return cmp.Or(strings.Join(words, "-"), home.MainKind), nil
}

// inner returns a path's name in the private HOME, if it lies there and in no mount of the workspace.
func (v *View) inner(name string) (string, bool) {
	inner, ok := posix.Within(v.home, name)
	return inner, ok && inner != "/" && !v.mounted(name)
}

func (v *View) openHome() error {
	in, err := v.intake()
	if err != nil {
		return err
	}
	plan := home.Plan{Places: PlacesOf(v.Settings), Withheld: v.withheld}
	if plan.Kind, err = v.kind(); err != nil {
		return err
	}
	v.planMounts(&plan, in)
	for _, c := range in.copies {
		if inner, ok := v.inner(c.Path); ok && !v.isPart(c.Path) {
			c.Path = inner
			plan.Copies = append(plan.Copies, c)
		}
	}
	for _, p := range v.chosen {
		v.planPreset(&plan, in, p)
	}
	if v.private, err = home.Open(plan); err != nil {
		return err
	}
	v.Parts = append(v.Parts, Part{Kind: Private, Path: v.home, Source: v.private.Dir(), Mode: mounts.Exec, Bound: true})
	for _, k := range plan.Kept {
		v.Parts = append(v.Parts, Part{Kind: Private, Path: v.home + k.Path, Source: v.private.KeptDir(k), Mode: mounts.Exec, Bound: true})
	}
	slices.SortStableFunc(v.Parts, func(a, b Part) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	for _, inner := range v.private.Covered {
		if name := v.home + inner; !v.mounted(name) && !v.isPart(name) {
			v.covered = append(v.covered, name)
			v.hide(name, "it is not for this run")
		}
	}
	return nil
}

// isPart reports whether a path is, or lies in, something of the host's that is mounted in HOME.
func (v *View) isPart(name string) bool {
	return slices.ContainsFunc(v.Parts, func(p Part) bool { return p.Kind != Private && posix.Holds(p.Path, name) })
}

// planMounts makes room for all that is mounted in HOME.
func (v *View) planMounts(plan *home.Plan, in *intake) {
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "the host's tools are read-only", Source: Source}
	for _, e := range in.shown {
		inner, inHome := v.inner(e.Path)
		switch {
		case v.isPart(e.Path):
		case e.Kind == confine.Link && inHome:
			plan.Points = append(plan.Points, home.Point{Path: inner, Link: e.Source})
		case e.Kind == confine.Link && slices.Contains(in.waysIn, e.Path) && !withinAny(v.prefixes(), e.Path):
			v.Parts = append(v.Parts, Part{Kind: WayIn, Path: e.Path, Source: e.Path, Mode: mounts.Read, Bound: true})
		case !inHome:
		case isDir(e.Source):
			bound := mayBind(e, v.own) && !v.holdsSecret(e.Source)
			v.Parts = append(v.Parts, Part{Kind: ShownDir, Path: e.Path, Source: e.Source, Mode: mounts.Exec, Bound: bound})
			v.rule(fixed, e.Path)
		default:
			v.Parts = append(v.Parts, Part{Kind: ShownFile, Path: e.Path, Source: e.Source, Mode: mounts.Exec, Bound: true})
			v.rule(fixed, e.Path)
		}
	}
	var mounted []Part
	for _, prefix := range v.prefixes() {
		mounted = append(mounted, Part{Kind: Private, Path: prefix})
	}
	for _, part := range slices.Concat(mounted, v.Parts) {
		inner, inHome := posix.Within(v.home, part.Path)
		above := path.Dir(part.Path)
		if inHome && inner != "/" && !v.mounted(above) && !v.isPart(above) {
			plan.Points = append(plan.Points, home.Point{Path: inner, IsFile: !part.IsDir()})
		}
		if v.isPart(above) {
			v.except([]rules.PathRule{{Effect: rules.DenyWrite, Pattern: ruleset.Escape(part.Path), Source: Source}})
		}
	}
}

func (v *View) planPreset(plan *home.Plan, in *intake, p *config.Preset) {
	each := func(texts []string, do func(text, inner string, at place)) {
		for _, text := range texts {
			at, ok := v.placeOf(p, text)
			if inner, inHome := v.inner(at.inside); ok && inHome && !v.isPart(at.inside) {
				do(text, inner, at)
			}
		}
	}
	each(p.Own, func(_, inner string, _ place) { plan.Owned = append(plan.Owned, inner) })
	each(p.Keep, func(text, inner string, _ place) {
		if k := (home.Kept{Path: inner, Name: text[1:]}); !slices.Contains(plan.Kept, k) {
			plan.Kept = append(plan.Kept, k)
		}
	})
	each(p.Login, func(text, inner string, at place) {
		source, info := in.source(at.host)
		if source != "" && !info.Mode().IsRegular() {
			in.notice("%s is left out: the preset %s takes it for a login, but it is no file", at.host, p.Name)
			return
		}
		_, err := os.Lstat(at.host)
		if isWithheld := v.withheld(at.host, at.host) || source == "" && err == nil; isWithheld {
			plan.Withdrawn = append(plan.Withdrawn, inner)
			return
		}
		login := home.Login{Path: inner, Name: at.host}
		if hosts := in.loginAt(p, text); hosts != nil {
			if login.Masked, err = hosts.Masked(); err != nil {
				in.notice("%s is left out: %v", at.host, err)
			}
		}
		plan.Logins = append(plan.Logins, login)
		plan.Copies = slices.DeleteFunc(plan.Copies, func(c home.Copy) bool { return c.Path == inner })
	})
	if len(plan.Kept) > 0 {
		plan.Transcripts = append(plan.Transcripts, in.transcripts(p)...)
	}
}

// HasPrivateHome reports whether HOME is the workspace's own.
func (v *View) HasPrivateHome() bool { return v.private != nil }

// A Stray is something that was made in the private HOME where a person would look for it on the host.
type Stray struct{ Inside, OnHost string }

// Strays returns those that were made since the start, but for the ways to what was exposed meanwhile.
func (v *View) Strays() (strays []Stray) {
	if v.private != nil {
		for _, inner := range v.private.Made() {
			if holdsAny(v.home+inner, v.exposedLate.All()) {
				continue
			}
			strays = append(strays, Stray{v.Settings.Home + inner, v.private.Dir() + inner})
		}
	}
	return strays
}

// guardAgentsOnTheHost finds the agents' own files that the sandbox can reach after all, since HOME is the
// project, they were exposed, or they are links into the project.
func (v *View) guardAgentsOnTheHost() error {
	if v.home == "" {
		return nil
	}
	agents := v.chosen
	reachesIn := func(name string) bool { _, target := v.follow(name); return withinAny(v.changeable, target) }
	inHome := func(dir string) bool { return posix.Holds(dir, v.home) || strings.HasPrefix(dir, v.home+"/.") }
	if slices.ContainsFunc(v.changeable, inHome) || slices.ContainsFunc(v.linksInHome(), reachesIn) {
		all, err := v.catalog.Agents()
		if err != nil {
			return err
		}
		agents = slices.Concat(all, agents)
	}
	for _, p := range agents {
		v.guardAgent(p)
	}
	if v.private != nil {
		in, _ := v.intake() // the private HOME was made from it
		for _, name := range in.runsOutside {
			v.RunsOutside = append(v.RunsOutside, ruleset.Escape(name))
		}
	}
	return nil
}

func (v *View) guardAgent(p *config.Preset) {
	add := func(texts []string, mark string) {
		for _, text := range texts {
			at, ok := v.placeOf(p, text)
			name := realOrSame(at.host)
			overlaps := func(dir string) bool { return posix.Holds(dir, name) || posix.Holds(name, dir) }
			if ok && len(p.Agent) > 0 && slices.ContainsFunc(v.changeable, overlaps) {
				v.RunsOutside = append(v.RunsOutside, mark+ruleset.Escape(name))
			}
		}
	}
	add(p.Own, "")
	add(slices.Concat(p.Login, p.Keep), "!")
}
