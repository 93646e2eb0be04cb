package hostview

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/preset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// HomeSource is the source of the rule that hides the rest of HOME.
const HomeSource = "the sandbox"

// terminalSettings lists what HOME shows to every program.
const terminalSettings = ".terminfo .inputrc"

func readOnlyShow() rules.PathRule {
	return rules.PathRule{Effect: rules.Show, Mode: mounts.Read, Source: HomeSource}
}

// A Request says what a workspace wants of the host.
type Request struct {
	Settings *config.Settings
	// Taken lists the prefixes of the workspace's own mounts, and Roots the host directories
	// that they show.
	Taken, Roots []string
	// Program is the program that the workspace is opened to run, or "".
	Program string
	// Expose holds PATH, PATH:rw and PATH:rwx.
	Expose []string
}

// A Window is a host directory to be mounted at its own path.
type Window struct {
	Dir  string
	Mode mounts.Mode
	// Repository is set for the git directory of a project that is only a part of its repository.
	Repository bool
	// exposed is set if it holds a person's files, as the project does.
	exposed bool
	// narrow is set if it is hidden but for what is shown.
	narrow bool
}

// A View is what one workspace gets of the host.
type View struct {
	Windows []Window
	// Layer hides what the windows are not meant to show.
	Layer ruleset.Layer

	Request
	home   string // with links resolved
	agents []agent
	// changeable lists the host's paths that a program in the sandbox may have written.
	changeable []string
	// links lists the symbolic links on the way to what is exposed.
	links []confine.Entry
	tools func() *toolset
	// plainDirs holds directories that were just seen, since the search for tools passes each many times.
	plainDirs sync.Map
}

// New plans the view. Toolchains are looked for only if HOME is mounted, or later when needed.
func New(r Request) (*View, error) {
	v := &View{Request: r, home: realOrSame(r.Settings.Home), changeable: slices.Clone(r.Roots)}
	v.tools = sync.OnceValue(v.findTools)
	for _, a := range agents() {
		if r.Settings.HasPreset(a.name) {
			v.agents = append(v.agents, a)
		}
	}
	exposures, err := v.parseExposures()
	if err != nil {
		return nil, err
	}
	for _, e := range exposures {
		if e.isDir {
			v.Windows = append(v.Windows, Window{Dir: e.path, Mode: e.mode, exposed: true})
		}
	}
	v.addGitDir()
	if (r.Program != "" || len(v.agents) > 0) && isDir(v.home) && !v.mounted(v.home) && v.narrowWindow(v.home) {
		// With nothing shown in it, HOME itself would not exist.
		v.Layer.Paths = append(v.Layer.Paths, beneath(v.home, terminalSettings, readOnlyShow())...)
	}
	for _, e := range exposures {
		if err := v.expose(e); err != nil {
			return nil, err
		}
	}
	for _, a := range v.agents {
		if err := v.admit(a); err != nil {
			return nil, err
		}
	}
	v.showWhatIsMounted()
	return v, nil
}

// Exposed returns the directories that were exposed whole.
func (v *View) Exposed() []string {
	var dirs []string
	for _, w := range v.Windows {
		if w.exposed {
			dirs = append(dirs, w.Dir)
		}
	}
	return dirs
}

// narrowWindow makes sure that a mount covers dir, unless that would displace the sandbox's own.
func (v *View) narrowWindow(dir string) (ok bool) {
	if v.mounted(dir) {
		return true
	}
	if dir == "/tmp" || slices.Contains(confine.SystemDirs(), dir) || Reserved(dir) {
		return false
	}
	v.Windows = append(v.Windows, Window{Dir: dir, Mode: mounts.Exec, narrow: true})
	v.rule(rules.PathRule{Effect: rules.Hide, Reason: "it lies outside the workspace", Source: HomeSource}, dir)
	return true
}

// Reserved reports whether a mount at dir would cover what every sandbox needs of its own.
func Reserved(dir string) bool {
	return dir == "/" || slices.Contains(confine.OwnDirs(), dir) || posix.Holds("/proc", dir) || posix.Holds(dir, CacheDir)
}

// mounted reports whether a mount other than the private /tmp covers a path.
func (v *View) mounted(name string) bool {
	return withinAny(v.Taken, name) || slices.ContainsFunc(v.Windows, func(w Window) bool { return posix.Holds(w.Dir, name) })
}

func (v *View) inNarrowWindow(name string) bool {
	return slices.ContainsFunc(v.Windows, func(w Window) bool { return w.narrow && posix.Holds(w.Dir, name) })
}

func (v *View) rule(model rules.PathRule, name string) {
	model.Pattern = ruleset.Escape(name)
	v.Layer.Paths = append(v.Layer.Paths, model)
}

func (v *View) except(list []rules.PathRule) {
	for _, rule := range list {
		rule.Pattern = "!" + rule.Pattern
		v.Layer.Paths = append(v.Layer.Paths, rule)
	}
}

// admit lets an agent's state write through to the host.
func (v *View) admit(a agent) error {
	dir := a.stateDir(v.home)
	if dir == "" {
		return nil
	}
	// The agent could not make it, since that is judged as writing the settings that it may hold.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the directory for %s's login: %w", a.name, err)
	}
	show := rules.PathRule{Effect: rules.Show, Source: preset.Source(a.name)}
	if v.home != "" {
		// Exceptions, since a show with a wildcard in its last name is no deeper than the hide.
		v.except(beneath(v.home, a.beside, rules.PathRule{Effect: rules.Hide, Source: show.Source}))
	}
	v.rule(show, dir)
	target := realOrSame(dir)
	v.rule(show, target)
	v.changeable = append(v.changeable, target)
	if !v.mounted(target) && !Reserved(target) {
		v.Windows = append(v.Windows, Window{Dir: target, Mode: mounts.Exec})
	}
	return nil
}

// showWhatIsMounted opens the way, through the narrow windows, to what is mounted beneath them.
func (v *View) showWhatIsMounted() {
	if !slices.ContainsFunc(v.Windows, func(w Window) bool { return w.narrow }) {
		return
	}
	show := rules.PathRule{Effect: rules.Show, Source: HomeSource}
	prefixes := slices.Clone(v.Taken)
	for _, w := range v.Windows {
		if !w.narrow {
			prefixes = append(prefixes, w.Dir)
		}
	}
	for _, prefix := range prefixes {
		if v.inNarrowWindow(prefix) {
			v.rule(show, prefix)
		}
	}
	fixed := rules.PathRule{Effect: rules.DenyWrite, Reason: "the host's toolchains are read-only", Source: HomeSource}
	for _, e := range v.tools().entries {
		if !v.inNarrowWindow(e.Path) || withinAny(prefixes, e.Path) {
			continue
		}
		if e.Kind == confine.Link {
			// A deny would also cover all that is reached through the link.
			v.rule(readOnlyShow(), e.Path)
			continue
		}
		v.rule(show, e.Path)
		v.rule(fixed, e.Path)
	}
}

func realOrSame(name string) string {
	if name == "" {
		return ""
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		return resolved
	}
	return path.Clean(name)
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func withinAny(dirs []string, name string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return posix.Holds(dir, name) })
}

// inHome expands a leading "~/", and returns "" if there is no HOME to do it with.
func (v *View) inHome(name string) string {
	rest, ok := strings.CutPrefix(name, "~/")
	switch {
	case !ok:
		return name
	case v.home == "":
		return ""
	}
	return path.Join(v.home, rest)
}
