package hostview

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// An intake is all that comes in from the host by itself. Its paths are those inside.
type intake struct {
	*View
	// presets holds the toolchains that are installed, and then the presets that were chosen.
	presets []*config.Preset
	// shown holds read-only binds, and the links that lead to them.
	shown   []confine.Entry
	isShown map[string]bool
	// copies are for HOME, and files for any other place.
	copies []home.Copy
	files  []confine.Entry
	// written lists what the presets' programs write in HOME, beside the copies.
	written []string
	// waysIn lists the links on the way to HOME and to the working directory.
	waysIn []string
	// managers lists the directories that are shown whole if a tool lies in one.
	managers []string
	// programs holds those that were dealt with.
	programs map[string]bool
	// installations holds that of each directory of programs.
	installations map[string]string
	// registries holds those of each program that fetches an MCP server.
	registries map[string][]string
	// standIns has the secrets that those copies lack, and logins the files of some, by the host's names.
	standIns standin.Set
	logins   map[string]*broker.Login
	// variables holds more NAME=value, and passed the names of the keys that need no stand-in.
	variables, passed []string
	// gitParameters has settings that overrule all of git's files.
	gitParameters []string
	// signs is set if git's settings ask for signed commits.
	signs bool
	// runsOutside lists the agents' settings that lie where the sandbox can change them.
	runsOutside []string
	notices     []string
}

func (v *View) gather() (_ *intake, err error) {
	defer v.plainDirs.Clear()
	if v.own, err = ownRules(v.Settings); err != nil {
		return nil, err
	}
	in := &intake{
		View: v, isShown: map[string]bool{}, programs: map[string]bool{}, installations: map[string]string{}, registries: map[string][]string{},
		logins: map[string]*broker.Login{},
	}
	searchPath := v.searchPath()
	toolchains, err := v.catalog.Toolchains(func(program string) bool { return lookPath(append(searchPath, "/bin"), program) != "" })
	if err != nil {
		return nil, err
	}
	in.presets = slices.Concat(toolchains, v.chosen)
	in.addLinks(v.links)
	in.addWaysIn()
	for _, p := range in.presets {
		in.take(p)
	}
	for _, p := range in.presets {
		in.takeAccounts(p)
	}
	in.addTools(searchPath)
	in.addGitHelpers()
	in.dropCovered()
	return in, nil
}

// ownRules compiles the person's rules that keep a file's content from the sandbox.
func ownRules(s *config.Settings) (*ruleset.Set, error) {
	_, layers, err := s.Layers("")
	if err != nil {
		return nil, err
	}
	var all []ruleset.Layer
	for _, layer := range layers {
		all = append(all, ruleset.Layer{Paths: slices.Clone(layer.Paths)})
	}
	set, err := ruleset.Compile(s.Roots(), all...)
	if err != nil {
		return nil, &config.Error{Err: err}
	}
	return set, nil
}

func secretNames() *ruleset.Set {
	var layer ruleset.Layer
	for pattern := range strings.FieldsSeq(preset.SecretNames + " !.env.example !.env.sample !.env.template") {
		layer.Paths = append(layer.Paths, rules.PathRule{Effect: rules.Hide, Pattern: pattern})
	}
	set, _ := ruleset.Compile(ruleset.Roots{}, layer) // these patterns are well-formed
	return set
}

// refuses reports whether a set keeps a path's content from the sandbox, under either name of HOME.
func (v *View) refuses(set *ruleset.Set, name string, isDir bool) bool {
	names := []string{name}
	if inner, ok := posix.Within(v.home, name); ok && v.home != v.Settings.Home {
		names = append(names, path.Join(v.Settings.Home, inner))
	}
	return slices.ContainsFunc(names, func(name string) bool {
		d := set.Judge(ruleset.Query{Path: name, Dir: isDir})
		return d.Hidden != nil && !d.WayIn || !d.Read.Allows()
	})
}

// withheld reports whether a file may not come in: the person's rules cover one of its names, it is our
// own state, or it is a link to what looks secret.
func (v *View) withheld(name, source string) bool { return v.withholds(name, source, false) }

func (v *View) withholds(name, source string, isDir bool) bool {
	switch {
	case v.refuses(v.own, name, isDir) || v.refuses(v.own, source, isDir):
		return true
	case name == source:
		return false
	}
	return withinAny(v.ourDirs(), source) || v.refuses(v.secrets(), source, isDir) && !v.refuses(v.secrets(), name, isDir)
}

func (v *View) ourDirs() []string {
	v.findOurDirs.Do(func() {
		v.stateDirs = []string{realOrSame(v.Settings.Dirs.State), realOrSame(v.Settings.Dirs.Runtime)}
		v.stateDirs = slices.DeleteFunc(v.stateDirs, func(dir string) bool { return dir == "" })
	})
	return v.stateDirs
}

func (in *intake) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(in.notices, text) {
		in.notices = append(in.notices, text)
	}
}

// addWaysIn keeps the links through which HOME and the project are reached.
func (in *intake) addWaysIn() {
	project := in.Settings.Project
	for _, name := range []string{in.Settings.Home, os.Getenv("PWD"), in.Settings.AskedDir} {
		links, target := in.follow(name)
		if target != "" && (target == in.home || posix.Holds(project, target)) {
			in.addLinks(links)
			for _, link := range links {
				in.waysIn = append(in.waysIn, link.Path)
			}
		}
	}
	for _, name := range in.linksInHome() {
		links, target := in.follow(name)
		if target != "" && posix.Holds(target, project) && !in.withholds(name, target, true) {
			in.addLinks(links)
		}
	}
}

func (v *View) linksInHome() (names []string) {
	entries, _ := os.ReadDir(v.home) // a HOME that cannot be listed leads nowhere
	for _, entry := range entries {
		if isLinkEntry(entry) {
			names = append(names, path.Join(v.home, entry.Name()))
		}
	}
	return names
}

func (in *intake) take(p *config.Preset) {
	for _, text := range p.Managers {
		if at, ok := in.placeOf(p, text); ok {
			in.managers = append(in.managers, at.host)
		}
	}
	for _, text := range p.Show {
		for _, at := range in.matches(p, text) {
			in.show(at)
		}
	}
	for _, c := range p.Copy {
		for _, at := range in.matches(p, c.Path) {
			in.copy(p, c, at)
		}
	}
	if slices.Contains(p.Toolchain, "cargo") {
		in.takeCargoTokens(p)
	}
	for _, text := range slices.Concat(p.Own, p.Keep, p.Login) {
		if at, ok := in.placeOf(p, text); ok {
			in.written = append(in.written, at.inside)
		}
	}
	if in.Program == "" {
		return // Only "run" puts our program inside, for those files to name.
	}
	for _, file := range p.Files {
		in.addFile(p, file)
	}
}

// show binds a tree where the program inside looks for it. Its settings may name it by the host's path, too.
func (in *intake) show(at place) (ok bool) {
	target := in.addPath(at.host)
	if target != "" && at.inside != at.host {
		in.add(confine.Entry{Kind: confine.Host, Path: at.inside, Source: target})
	}
	return target != ""
}

// addPath shows a file or directory, unless it holds more than a tool should, and returns its real path.
func (in *intake) addPath(name string) string {
	links, target := in.trace(name)
	if target == "" || !in.mayShow(target) || in.withholds(name, target, isDir(target)) {
		return ""
	}
	in.addLinks(links)
	in.add(confine.Entry{Kind: confine.Host, Path: target, Source: target})
	return target
}

func (in *intake) mayShow(target string) bool {
	overlaps := func(dir string) bool { return posix.Holds(dir, target) || posix.Holds(target, dir) }
	holdsHome := in.home != "" && posix.Holds(target, in.home)
	return !holdsHome && !posix.Holds(target, in.Settings.Project) && !slices.ContainsFunc(in.ourDirs(), overlaps) &&
		target != "/tmp" && !Reserved(target)
}

func (in *intake) addLinks(links []confine.Entry) {
	for _, link := range links {
		in.add(link)
	}
}

func (in *intake) add(e confine.Entry) {
	if !in.isSystems(e.Path) && !in.isShown[e.Path] {
		in.shown, in.isShown[e.Path] = append(in.shown, e), true
	}
}

// isSystems reports whether every sandbox has a path as it is. HOME may lie in a system directory.
func (v *View) isSystems(name string) bool {
	return withinAny(confine.SystemDirs(), name) && (v.home == "" || v.home == "/" || !posix.Holds(v.home, name))
}

// dropCovered leaves one thing at each path: a mount of the workspace before a bind, and that before a copy.
func (in *intake) dropCovered() {
	for _, link := range slices.Clone(in.shown) {
		if link.Kind == confine.Link && in.isWrittenBeneath(link.Path) {
			in.replaceLink(link)
		}
	}
	slices.SortStableFunc(in.shown, func(a, b confine.Entry) int { return cmp.Compare(len(a.Path), len(b.Path)) })
	var kept []confine.Entry
	var paths []string
	for _, e := range in.shown {
		if !in.mounted(e.Path) && !withinAny(paths, e.Path) {
			kept, paths = append(kept, e), append(paths, e.Path)
		}
	}
	in.shown = kept
	seen := map[string]bool{}
	in.copies = slices.DeleteFunc(in.copies, func(c home.Copy) bool {
		isRepeat := seen[c.Path]
		seen[c.Path] = true
		return isRepeat || in.mounted(c.Path) || withinAny(paths, c.Path)
	})
}

func (in *intake) isWrittenBeneath(dir string) bool {
	holds := func(name string) bool { return posix.Holds(dir, name) }
	return slices.ContainsFunc(in.written, holds) || slices.ContainsFunc(in.copies, func(c home.Copy) bool { return holds(c.Path) })
}

// replaceLink makes a link of the host's a private directory, in which all that is shown beyond the
// link is shown again.
func (in *intake) replaceLink(link confine.Entry) {
	in.shown = slices.DeleteFunc(in.shown, func(e confine.Entry) bool { return e.Path == link.Path })
	_, target := in.follow(link.Path)
	for _, e := range slices.Clone(in.shown) {
		if inner, ok := posix.Within(target, e.Path); ok && target != "" && inner != "/" {
			e.Path = link.Path + inner
			in.add(e)
		}
	}
}

// holdsSecret looks at the top of a directory, where a tool keeps its own settings.
func (v *View) holdsSecret(dir string) bool {
	return slices.ContainsFunc(namesIn(afero.NewOsFs(), dir), func(name string) bool {
		return v.refuses(v.secrets(), "/"+name, true)
	})
}
