package hostview

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/growing"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/preset/catalog"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Source is the source of the rules that the sandbox adds by itself.
const Source = "the sandbox"

// CacheDir is where the sandbox has the project's caches.
const CacheDir = "/var/cache/mirage-mount"

// A Request says what a workspace wants of the host.
type Request struct {
	Settings *config.Settings
	// Taken lists the prefixes of the workspace's own mounts, and Roots the host directories
	// that they show.
	Taken, Roots []string
	// Home asks for the private HOME, and Staged for that of staged runs.
	Home, Staged bool
	// Program is the program that the workspace is opened to run, or "".
	Program string
	Expose  []config.Exposure
	// Devices holds the paths of device nodes.
	Devices []config.Entry
	Maker   *standin.Maker
	// Given lists the values that the person passes in, secret or not.
	Given []string
}

// A Window is a host directory to be mounted at its own path.
type Window struct {
	Dir  string
	Mode mounts.Mode
	// Repository is set for the git directory of a project that is only a part of its repository.
	Repository bool
	// exposed is set if it holds a person's files, as the project does.
	exposed bool
}

// A View is what one workspace gets of the host. It must be closed.
type View struct {
	Windows []Window
	// Exposures is Expose as it was resolved.
	Exposures []Exposure
	// Parts holds the private HOME and what is mounted in it, outer ones first.
	Parts []Part
	// Layer hides what the windows are not meant to show, and keeps tools from being changed.
	Layer ruleset.Layer
	// Profile names the one that the private HOME is for.
	Profile string
	// RunsOutside holds patterns for the agents' own files on the host, where the sandbox can reach those.
	RunsOutside []string

	Request
	home string // with links resolved
	// host is its whole tree, in which no link is followed.
	host    *disk.FS
	catalog catalog.Catalog
	// chosen holds the presets that are on by name.
	chosen []*config.Preset
	// own is the person's rules, and secrets the names that are never followed or stumbled upon.
	own     *ruleset.Set
	secrets func() *ruleset.Set
	// changeable lists the host's paths that a program in the sandbox may have written.
	changeable []string
	// changeableLate lists more of them, which were exposed since.
	changeableLate []string
	exposedLate    growing.List[string]
	// narrow lists the directories that are hidden but for what is shown in them.
	narrow []string
	// links lists the symbolic links on the way to what is exposed.
	links   []confine.Entry
	devices []confine.Entry
	// intake is what the presets and PATH bring in. It is worked out when it is first needed.
	intake func() (*intake, error)
	// private is nil unless HOME is the workspace's own.
	private *home.Home
	// covered lists what lies in the private HOME, and is not for this run.
	covered []string
	// signs is set if git on the host signs the project's commits.
	signs       bool
	findSigning sync.Once
	// plainDirs holds directories that were just seen, since the search for tools passes each many times.
	plainDirs sync.Map
	// parsed holds a *keyfile.File for each of the host's settings that was looked into.
	parsed sync.Map
	// stateDirs holds the real paths of our state and runtime directories.
	stateDirs   []string
	findOurDirs sync.Once
}

// New plans the view, and prepares the private HOME if that is wanted.
func New(r Request) (*View, error) {
	v := newView(r)
	if err := v.open(); err != nil {
		_ = v.Close() // nothing has run, so there is no login to write back
		return nil, err
	}
	return v, nil
}

func newView(r Request) *View {
	v := &View{Request: r, home: realOrSame(r.Settings.Home), changeable: slices.Clone(r.Roots), catalog: catalog.New(r.Settings.OwnPresets)}
	v.intake, v.secrets = sync.OnceValues(v.gather), sync.OnceValue(secretNames)
	return v
}

func (v *View) open() (err error) {
	if v.host, err = disk.Open("/"); err != nil {
		return err
	}
	for _, name := range v.Settings.Presets {
		presets, err := v.catalog.Named(name.Text)
		if err != nil {
			return err
		}
		v.chosen = append(v.chosen, presets...)
	}
	if v.devices, err = parseDevices(v.Devices); err != nil {
		return err
	}
	if v.Exposures, err = v.parseExposures(); err != nil {
		return err
	}
	for _, e := range v.Exposures {
		if e.IsDir {
			v.Windows = append(v.Windows, Window{Dir: e.Path, Mode: e.Mode, exposed: true})
		}
	}
	exposures := slices.Concat(v.Exposures, v.addGitDir())
	isPrivate := v.Home && v.canBePrivate()
	for _, e := range exposures {
		if err := v.exposeFile(e, isPrivate); err != nil {
			return err
		}
	}
	if isPrivate {
		if err := v.openHome(); err != nil {
			return err
		}
	}
	v.showWhatIsMounted()
	return v.guardAgentsOnTheHost()
}

// Close writes back a login that was refreshed.
func (v *View) Close() (err error) {
	if v.private != nil {
		err = v.private.Close()
	}
	if v.host != nil {
		v.host.Close()
	}
	return err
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
	if withinAny(v.prefixes(), dir) {
		return true
	}
	if dir == "/tmp" || slices.Contains(confine.SystemDirs(), dir) || Reserved(dir) {
		return false
	}
	v.Windows = append(v.Windows, Window{Dir: dir, Mode: mounts.Exec})
	v.hide(dir, "it lies outside the workspace")
	return true
}

func (v *View) hide(name, reason string) {
	v.narrow = append(v.narrow, name)
	v.rule(rules.PathRule{Effect: rules.Hide, Reason: reason, Source: Source}, name)
}

// Reserved reports whether a mount at dir would cover what every sandbox needs of its own.
func Reserved(dir string) bool {
	return dir == "/" || slices.Contains(confine.OwnDirs(), dir) || posix.Holds("/proc", dir) || posix.Holds(dir, CacheDir)
}

// prefixes lists the mounts, but for the private /tmp and the parts of HOME.
func (v *View) prefixes() []string {
	prefixes := slices.Clone(v.Taken)
	for _, w := range v.Windows {
		prefixes = append(prefixes, w.Dir)
	}
	return prefixes
}

// mounted reports whether a path is shown as the host has it, since it lies in the project or was exposed.
func (v *View) mounted(name string) bool {
	isTaken := slices.ContainsFunc(v.Taken, func(prefix string) bool { return prefix != "/" && posix.Holds(prefix, name) })
	return isTaken || slices.ContainsFunc(v.Windows, func(w Window) bool {
		return posix.Holds(w.Dir, name) && !slices.Contains(v.narrow, w.Dir)
	})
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

// beneath makes one rule like model for each pattern of a list, in a directory.
func beneath(dir, patterns string, model rules.PathRule) []rules.PathRule {
	var list []rules.PathRule
	for pattern := range strings.FieldsSeq(patterns) {
		model.Pattern = ruleset.Escape(dir) + "/" + pattern
		list = append(list, model)
	}
	return list
}

// showWhatIsMounted opens the way, through the narrow directories, to what is mounted beneath them.
func (v *View) showWhatIsMounted() {
	prefixes := v.prefixes()
	for _, part := range v.Parts {
		prefixes = append(prefixes, part.Path)
	}
	for _, prefix := range prefixes {
		if withinAny(v.narrow, prefix) && !slices.Contains(v.narrow, prefix) {
			v.rule(rules.PathRule{Effect: rules.Show, Source: Source}, prefix)
		}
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

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))[:32] }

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
