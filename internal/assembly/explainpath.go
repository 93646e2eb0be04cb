package assembly

import (
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const (
	// outside is the outcome for a path that no mount holds.
	outside dispatcher.Outcome = "outside"
	// reviewed is the outcome for a write that succeeds inside, and awaits review.
	reviewed dispatcher.Outcome = "review"
)

// A PathVerdict is what a read or a write would meet.
type PathVerdict struct {
	Outcome dispatcher.Outcome `json:"outcome"`
	Access  string             `json:"access"`
	Path    string             `json:"path"`
	Rule    string             `json:"rule,omitempty"`
	Source  string             `json:"source,omitempty"`
	Reason  string             `json:"reason,omitempty"`
	Mount   string             `json:"mount,omitempty"`
	Mode    string             `json:"mode,omitempty"`
	// Permissions is the word on a file tool, which the checker adds to that of the path rules.
	Permissions *checker.Verdict `json:"permissions,omitempty"`
}

// ExplainPath judges a path as a person types it on the host, in dir or else the session's own directory. It need not exist.
func (s *Session) ExplainPath(dir, typed string, write bool) (PathVerdict, error) {
	access, tool := "read", permission.Read
	if write {
		access, tool = "write", permission.Edit
	}
	name := s.workspacePath(dir, typed)
	e, err := s.view.Explain(name, write)
	if err != nil {
		return PathVerdict{}, err
	}
	v := verdictOf(e, access)
	if write && v.Outcome == dispatcher.Allowed {
		v.addReview(s.workspace.WhyReviewed(e.Path))
	}
	if direct, ok := s.directAround(v.Path); ok && v.Rule != "" {
		v.passBy(direct, write && e.Mode < mounts.Write)
	}
	v.Permissions = s.ExplainTool(permission.Call{Tool: tool, Resource: name})
	return v, nil
}

// passBy gives the verdict for real programs, which no rule stops in a direct directory.
func (v *PathVerdict) passBy(direct config.Entry, readOnly bool) {
	v.Reason = fmt.Sprintf("real programs under run and sh are not judged there; all others meet %s (%s)", v.Rule, v.Source)
	v.Outcome, v.Rule, v.Source = dispatcher.Allowed, "direct "+direct.Text, direct.Source
	if readOnly {
		v.Outcome = dispatcher.ReadOnly
	}
}

func (v *PathVerdict) addReview(why border.Reason) {
	if why.Text != "" {
		v.Outcome, v.Reason = reviewed, why.Text
	}
	if why.Rule != nil {
		v.Rule, v.Source = why.Rule.Effect.String()+" "+why.Rule.Pattern, why.Rule.Source
	}
}

func verdictOf(e dispatcher.Explanation, access string) PathVerdict {
	v := PathVerdict{Outcome: e.Outcome, Access: access, Path: e.Path, Reason: e.Reason}
	if e.Prefix != "" {
		v.Mount, v.Mode = e.Prefix, e.Mode.String()
	}
	switch {
	case e.Rule != nil:
		v.Rule, v.Source = e.Rule.Effect.String()+" "+e.Rule.Pattern, e.Rule.Source
	case e.Policy != "":
		v.Rule, v.Source = "a hook", "policy "+e.Policy
	case e.Prefix == "":
		v.Outcome, v.Reason = outside, "no mount holds this path, so it is not part of the workspace"
	case e.Waived && e.Outcome == dispatcher.Allowed:
		v.Reason = "a preset covers this name, but spares the file as it is now"
	}
	return v
}

// workspacePath returns the workspace's name for a path that a person typed on the host,
// where it may lead through a link to the project or through a mount of it.
func (s *Session) workspacePath(dir, name string) string {
	ws := s.workspace
	if !path.IsAbs(name) {
		if ws.settings.WholeTree || dir == "" || !posix.Holds(ws.Root(), dir) {
			dir = s.Dir()
		}
		return strings.TrimSuffix(dir, "/") + "/" + name
	}
	settings, clean := ws.Settings(), path.Clean(name)
	instances, _ := settings.Dirs.Instances() // without them the path is taken as it stands
	for _, i := range instances {
		if inner, ok := posix.Within(i.Mountpoint, clean); ok && i.Mountpoint != "" && i.Project == settings.Project {
			return path.Join(ws.Root(), inner)
		}
	}
	if _, ok := posix.Within(ws.Root(), clean); ok {
		return name
	}
	for dir := path.Dir(clean); dir != "/"; dir = path.Dir(dir) {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil && resolved == ws.Root() {
			return ws.Root() + clean[len(dir):]
		}
	}
	return name
}
