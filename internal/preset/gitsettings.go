package preset

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/git/gitconfig"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy"
)

// settingsWaiver lets git go about its ordinary business with its settings, and with the
// files that point a working tree at them.
type settingsWaiver struct {
	ownWork
	// commonDir is the git directory of the repository that holds the project, or "".
	commonDir string
}

var _ ruleset.Waiver = (*settingsWaiver)(nil)

func (w *settingsWaiver) Waives(q ruleset.Query) bool {
	name := path.Base(q.Path)
	switch {
	case q.Call == policy.CallUnlink:
		return path.Dir(q.Path) != w.commonDir && path.Dir(q.Path) != w.site.Project
	case name == ".git" || name == "commondir":
		return w.isNewPointer(q.Path)
	case name != "config" && name != "config.worktree":
		return false
	case q.Call == policy.CallSetAttr: // git init tries whether modes are kept
		return true
	}
	return q.From != "" && w.isHarmless(q.From, q.Path)
}

// isNewPointer passes the pointers of a worktree or submodule that is being made. Git
// writes them in place, so their content cannot be judged first; they are listed at exit.
func (w *settingsWaiver) isNewPointer(name string) bool {
	if path.Dir(name) == w.site.Project || path.Base(name) == "commondir" && path.Base(path.Dir(path.Dir(name))) != "worktrees" {
		return false
	}
	attr, err := w.site.look(name)
	return errors.Is(err, fs.ErrNotExist) || err == nil && w.made(name, attr)
}

// isHarmless judges the file that is to replace a configuration. With a second link its
// content could be changed afterwards.
func (w *settingsWaiver) isHarmless(source, name string) bool {
	if attr, err := w.site.look(source); err != nil || !attr.Mode.IsRegular() || attr.Nlink != 1 {
		return false
	}
	after, err := w.settings(source)
	if err != nil {
		return false
	}
	before, _ := w.settings(name) // without them, every setting counts as new
	return !slices.ContainsFunc(gitconfig.Risky(before, after), func(key gitconfig.Key) bool {
		return key != gitconfig.Key{Section: "core", Name: "worktree"} ||
			!isSubmoduleTree(path.Dir(name), gitconfig.Last(after, "core", "worktree"))
	})
}

func (w *settingsWaiver) settings(name string) ([]gitconfig.Setting, error) {
	data, err := gitindex.ReadFile(w.site.Files, name, gitconfig.MaxSize)
	if err != nil {
		return nil, err
	}
	return gitconfig.Parse(data)
}

// isSubmoduleTree reports whether core.worktree is what git gives a submodule: a directory
// of its superproject. Any other would let a checkout on the host write elsewhere.
func isSubmoduleTree(gitDir, workTree string) bool {
	super, _, isSubmodule := strings.Cut(gitDir, "/.git/modules/")
	inner, inside := posix.Within(super, path.Join(gitDir, workTree))
	return isSubmodule && inside && inner != "/" && !path.IsAbs(workTree) && path.Clean(workTree) == workTree &&
		!slices.ContainsFunc(strings.Split(inner, "/"), func(name string) bool { return strings.HasPrefix(name, ".") })
}
