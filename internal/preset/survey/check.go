package survey

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const maxShown = 10

// A Report says what a configuration comes to.
type Report struct {
	Name    string `json:"name"`
	Project string `json:"project"`
	File    string `json:"file,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Root is where relative patterns start, and Tools sums up the permissions, if there are any.
	Root    string   `json:"root"`
	Tools   string   `json:"tools,omitempty"`
	Presets []string `json:"presets"`
	Mounts  []Mount  `json:"mounts"`
	// Paths holds every path rule that was written, and those of the presets that match.
	Paths []*PathRule `json:"paths"`
	// Others holds the rules on commands, variables and hosts.
	Others []Rule   `json:"other_rules"`
	Notes  []string `json:"notes"`
}

// A Mount is a mount as the session has it.
type Mount struct {
	Prefix  string `json:"prefix"`
	Backend string `json:"backend"`
	Mode    string `json:"mode"`
}

// A Rule is a rule and the place where it was written.
type Rule struct {
	Text   string `json:"rule"`
	Source string `json:"source"`
}

// A PathRule is a rule with the first few paths that it matches.
type PathRule struct {
	Rule
	Count   int      `json:"count"`
	Matches []string `json:"matches"`

	last string
}

// Check reports on the default profile of a workspace, of which view is a session's.
func Check(s *config.Settings, view *dispatcher.View, backends []mounts.Mount) (*Report, error) {
	profile, layers, err := s.Layers("")
	if err != nil {
		return nil, err
	}
	r := &Report{
		Name: s.ID, Project: s.Project, File: s.Path, Profile: profile.Name,
		Presets: []string{}, Paths: []*PathRule{}, Others: []Rule{}, Notes: []string{},
	}
	for _, name := range s.Presets {
		r.Presets = append(r.Presets, name.Text)
	}
	for _, m := range view.Mounts() {
		r.Mounts = append(r.Mounts, Mount{m.Prefix, m.Backend, m.Mode.String()})
	}
	slices.SortFunc(r.Mounts, func(a, b Mount) int { return strings.Compare(a.Prefix, b.Prefix) })
	probes := map[bool][]rules.PathRule{}
	written := map[string]*PathRule{} // by the source that its probe is given
	listed := map[Rule]bool{}
	for _, layer := range layers {
		for _, rule := range layer.Paths {
			if listed[describe(&rule)] { // an exception stands in each layer that it carves out of
				continue
			}
			listed[describe(&rule)] = true
			pattern, isException := strings.CutPrefix(rule.Pattern, "!")
			crosses, key := s.Roots().StarCrossesSlash && !isException && rule.Effect != rules.Show, strconv.Itoa(len(written))
			// The empty braces keep a second "!" from being read as an exception again.
			probes[crosses] = append(probes[crosses], rules.PathRule{Effect: rules.Deny, Pattern: "{}" + pattern, Base: rule.Base, Source: key})
			written[key] = &PathRule{Rule: describe(&rule), Matches: []string{}}
			r.Paths = append(r.Paths, written[key])
		}
		r.addOthers(layer)
	}
	var sets []*ruleset.Set
	for crosses, list := range probes {
		roots := s.Roots()
		roots.StarCrossesSlash = crosses
		set, err := ruleset.Compile(roots, ruleset.Layer{Paths: list})
		if err != nil {
			return nil, err
		}
		sets = append(sets, set)
	}
	err = r.match(view, backends, func(q ruleset.Query) {
		for _, set := range sets {
			for _, probe := range set.Covering(q) {
				written[probe.Source].note(q.Path)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	r.addNotes(s, view.Policy().Paths)
	return r, nil
}

func describe(rule *rules.PathRule) Rule {
	return Rule{rule.Effect.String() + " " + rule.Pattern, rule.Source}
}

func (r *Report) addOthers(layer config.Layer) {
	add := func(kind string, entries []config.Entry) {
		for _, entry := range entries {
			r.Others = append(r.Others, Rule{kind + " " + entry.Text, entry.Source})
		}
	}
	if add("allow command", layer.Commands.Allow); layer.Commands.HasAllow && len(layer.Commands.Allow) == 0 {
		r.Others = append(r.Others, Rule{"allow no command", layer.Commands.AllowSource})
	}
	for _, rule := range layer.Commands.Rules {
		kind := rule.Effect.String() + " command " + rule.Pattern
		if add(kind+" on", rule.Paths); len(rule.Paths) == 0 {
			r.Others = append(r.Others, Rule{kind, rule.Source})
		}
	}
	add("hide variable", layer.HiddenVars)
	if layer.Network != nil {
		add("allow host", layer.Network.Allowed)
		add("deny host", layer.Network.Denied)
	}
}

func (r *Report) match(view *dispatcher.View, backends []mounts.Mount, noteWritten func(ruleset.Query)) error {
	w, err := newWalker(backends...)
	if err != nil {
		return err
	}
	w.visit = func(name string, attr mounts.Attr) bool {
		q := ruleset.Query{Path: name, Dir: attr.Mode&(fs.ModeDir|fs.ModeSymlink) != 0}
		noteWritten(q)
		d := view.Policy().Paths.Judge(q)
		for _, rule := range append([]*rules.PathRule{d.Hidden}, d.Write.Asks...) {
			if rule != nil && strings.HasPrefix(rule.Source, preset.Source("")) {
				r.presetRule(describe(rule)).note(name)
			}
		}
		return true
	}
	if !w.walk("/") {
		r.Notes = append(r.Notes, fmt.Sprintf("only the first %d files were looked at", maxEntries))
	}
	return nil
}

func (r *Report) presetRule(rule Rule) *PathRule {
	if i := slices.IndexFunc(r.Paths, func(p *PathRule) bool { return p.Rule == rule }); i >= 0 {
		return r.Paths[i]
	}
	r.Paths = append(r.Paths, &PathRule{Rule: rule})
	return r.Paths[len(r.Paths)-1]
}

// note counts a match, unless it lies in a directory that was counted.
func (p *PathRule) note(name string) {
	if _, beneath := posix.Within(p.last, name); beneath && p.last != "" {
		return
	}
	if p.last, p.Count = name, p.Count+1; len(p.Matches) < maxShown {
		p.Matches = append(p.Matches, name)
	}
}

func (r *Report) addNotes(s *config.Settings, set *ruleset.Set) {
	note := func(format string, args ...any) { r.Notes = append(r.Notes, fmt.Sprintf(format, args...)) }
	for _, dir := range s.File.Direct {
		note("under run, no rule applies in %s, and nothing there is logged: it is direct (%s)", dir.Text, dir.Source)
	}
	isException := func(rule rules.PathRule) bool { return strings.HasPrefix(rule.Pattern, "!") }
	for _, level := range s.Stack {
		if !level.Trusted && len(s.Presets) > 0 && slices.ContainsFunc(level.Paths, isException) {
			note(`%s is not trusted, so its "!" patterns do not reach into the presets: run "mirage-mount trust" if they should`, level.Name)
		}
	}
	if spared := Spared(s, set); len(spared) > 0 {
		note("%s %s", SparedAsTracked, some(s.Project, spared))
	}
}

func some(project string, paths []string) string {
	var names []string
	for _, name := range paths[:min(len(paths), maxShown)] {
		names = append(names, relative(project, name))
	}
	if len(paths) > maxShown {
		names = append(names, fmt.Sprintf("and %d more", len(paths)-maxShown))
	}
	return strings.Join(names, ", ")
}
