package lanes

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// cargoTarget is a lane only beside a manifest. Others keep their results there.
const cargoTarget, cargoManifest = "target", "Cargo.toml"

// Names are those of the directories that can be lanes unasked.
func Names() []string { return []string{"node_modules", ".venv", cargoTarget} }

// Options describes a project to its lanes. Its paths are the host's, which are those of the workspace too.
type Options struct {
	Project *disk.FS
	// Direct has the directories that the configuration names. They need not qualify.
	Direct []string
	// Off says why no other directory is a lane, if none is.
	Off string
	// Notes is the directory in which surveys are remembered.
	Notes string
	// Guarded says why a directory may hold review paths beyond those of the rules, if it may.
	Guarded func(dir string) string
	// Opening precedes each bind.
	Opening func(dir string)
}

// Rules is one session's policy.
type Rules struct {
	View *dispatcher.View
	// Own compiles the rules and masks that the user wrote.
	Own func() (*ruleset.Set, error)
	// ID differs if what is hidden may.
	ID func() string
}

// A Judge decides which directories of a project are lanes. A nil one has none.
type Judge struct {
	opts    Options
	ignorer ignorer

	mu sync.Mutex
	// decided has the objection that each directory met at its last use, or "" if it was bound.
	decided map[string]string
	// used has those that have been bound at some time.
	used map[string]bool
}

// NewJudge notes what the project ignores now. It looks at nothing else yet.
func NewJudge(opts Options) *Judge {
	return &Judge{opts: opts, ignorer: newIgnorer(opts.Project), decided: map[string]string{}, used: map[string]bool{}}
}

// Project returns the directory in which the lanes lie, or "" if there can be none.
func (j *Judge) Project() string {
	if j == nil || j.opts.Off != "" && len(j.opts.Direct) == 0 {
		return ""
	}
	return j.opts.Project.Root()
}

// Around returns the outermost directory on the way to a path, or at it, that has the name of a lane. It returns "" if there is none.
func (j *Judge) Around(name string) string {
	if j == nil {
		return ""
	}
	inner, _ := posix.Within(j.opts.Project.Root(), name)
	for end := len(name) - len(inner); end < len(name) && inner != "/"; {
		base, _, _ := strings.Cut(name[end+1:], "/")
		if end += 1 + len(base); slices.Contains(Names(), base) || slices.Contains(j.opts.Direct, name[:end]) {
			return name[:end]
		}
	}
	return ""
}

// MayHaveRepository reports whether a repository at a path could be of a program's making, and not judged.
func (j *Judge) MayHaveRepository(name string) bool {
	dir := j.Around(name)
	if dir == "" {
		return false
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.isRebuilt(dir) || j.used[dir] || j.exists(path.Join(name, ".git"))
}

func (j *Judge) isDirect(dir string) bool { return slices.Contains(j.opts.Direct, dir) }

func (j *Judge) isCandidate(dir string) bool {
	return j.isDirect(dir) || slices.Contains(Names(), path.Base(dir)) && j.Around(dir) == dir
}

func (j *Judge) isRebuilt(dir string) bool {
	return path.Base(dir) != cargoTarget || j.isDirect(dir) || j.exists(path.Join(path.Dir(dir), cargoManifest))
}

func (j *Judge) inner(name string) string {
	inner, _ := posix.Within(j.opts.Project.Root(), name)
	return inner
}

func (j *Judge) exists(name string) bool {
	_, err := j.opts.Project.Stat(j.inner(name))
	return err == nil
}

// objection says why a directory cannot be a lane, whatever it holds. It returns "" if it can.
func (j *Judge) objection(r Rules, dir string) string {
	switch {
	case j.isDirect(dir):
		return textOf(CheckDirect(r.View, dir))
	case j.opts.Off != "":
		return j.opts.Off
	case !j.isRebuilt(dir):
		return "there is no " + cargoManifest + " beside it"
	case !j.ignorer.ignores(j.inner(dir)):
		return "the .gitignore did not ignore it at the start"
	}
	if why := r.objection(j.opts.Project.Root(), dir); why != "" {
		return why
	}
	if why := j.opts.Guarded(dir); why != "" {
		return why
	}
	return trackedIn(dir)
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// objection is that of the policy alone.
func (r Rules) objection(project, dir string) string {
	if err := CheckDirect(r.View, dir); err != nil {
		return err.Error()
	}
	for _, call := range policy.Calls() {
		if name, taken := r.View.Policy().Hooks.Taker(call); taken {
			return fmt.Sprintf("the policy %s takes %s calls", name, call)
		}
	}
	own, err := r.Own()
	if err != nil {
		return err.Error()
	}
	isInvolved := func(m dispatcher.Mount) bool {
		return posix.Holds(dir, m.Prefix) || posix.Holds(m.Prefix, dir) && len(m.Prefix) > len(project)
	}
	switch rule := own.Reaching(dir); {
	case rule != nil:
		return fmt.Sprintf("the rule %s could apply in it", rule)
	case r.View.MayIgnoreCase(dir):
		return "its names may ignore case"
	case slices.ContainsFunc(r.View.Mounts(), isInvolved):
		return "another mount lies in it, or holds it"
	case modeAt(r.View, dir) < mounts.Write:
		return "the project is read-only"
	}
	return ""
}

func modeAt(view *dispatcher.View, dir string) mounts.Mode {
	e, _ := view.Explain(dir, false) // without one, nothing can be written
	return e.Mode
}

// CheckDirect fails if a rule names a path in a directory. Those that go by names alone do not count.
func CheckDirect(view *dispatcher.View, dir string) error {
	set, query := view.Policy().Paths, ruleset.Query{Path: dir, Dir: true}
	d := set.Judge(query)
	for _, rule := range append([]*rules.PathRule{d.Hidden, d.Write.Deny, set.Beneath(query).Deny, set.Review(dir, true).Rule}, d.Write.Asks...) {
		if rule != nil {
			return fmt.Errorf("the rule %s could not hold there", rule)
		}
	}
	return nil
}

// trackedIn says what the nearest repository has to do with a directory.
func trackedIn(dir string) string {
	if strings.Contains(dir, ".git/") {
		return "it lies in a git directory"
	}
	repo, ok := gitindex.Find(afero.NewOsFs(), path.Dir(dir))
	if !ok {
		return ""
	}
	index, err := repo.Index()
	if err != nil {
		return "git's index cannot be read"
	}
	if inner, _ := posix.Within(repo.WorkTree, dir); index.HasBeneath(inner[1:]) || len(index.Lookup(inner[1:])) > 0 {
		return "git tracks something in it"
	}
	return ""
}

func (j *Judge) note(dir, objection string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.decided[dir], j.used[dir] = objection, j.used[dir] || objection == ""
}

func (j *Judge) forget(dir string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	delete(j.decided, dir)
}

func (j *Judge) forgetObjections() {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.DeleteFunc(j.decided, func(_, objection string) bool { return objection != "" })
}
