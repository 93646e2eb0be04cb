package main

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/review/border"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// explainCommands holds the functions that make the subcommands of explain.
var explainCommands []func() *cli.Command

func registerExplain(command func() *cli.Command) { explainCommands = append(explainCommands, command) }

func init() {
	register("explain", explainCommand)
	registerExplain(func() *cli.Command { return explainPathCommand("read", "mirage-mount explain read .env") })
	registerExplain(func() *cli.Command {
		return explainPathCommand("write", "mirage-mount explain write --deny-write go.sum go.sum")
	})
}

func explainCommand() *cli.Command {
	return &cli.Command{
		Name:  "explain",
		Usage: "give the verdict on an access and the rule behind it",
		Description: describe("Nothing is run, asked or logged. The status is 0 whatever the verdict.",
			"mirage-mount explain write .git/hooks/pre-commit"),
		Subcommands: build(explainCommands),
		Action:      func(c *cli.Context) error { return chooseFrom(c, c.Command.VisibleCommands()) },
	}
}

func explainPathCommand(access, example string) *cli.Command {
	return &cli.Command{
		Name:        access,
		Usage:       "say what a " + access + " of a path would meet",
		ArgsUsage:   "PATH",
		Description: describe("The path need not exist. Give the same workspace flags as to the command in question.", example),
		Flags:       workspaceFlags(jsonFlag()),
		Action:      explainPath,
	}
}

// outside is the outcome for a path that no mount holds.
const outside dispatcher.Outcome = "outside"

type pathVerdict struct {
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

func explainPath(c *cli.Context) error {
	name, err := operand(c)
	if err != nil {
		return err
	}
	return withSession(lookingOptions(c), func(ws *assembly.Workspace, session *assembly.Session) error {
		e, err := session.View().Explain(workspacePath(ws, session, name), c.Command.Name == "write")
		if err != nil {
			return err
		}
		v := verdictOf(e, c.Command.Name)
		if v.Access == "write" && v.Outcome == dispatcher.Allowed {
			v.addReview(ws.WhyReviewed(e.Path))
		}
		tool := map[string]string{"read": permission.Read, "write": permission.Edit}[v.Access]
		v.Permissions = session.ExplainTool(permission.Call{Tool: tool, Resource: workspacePath(ws, session, name)})
		if c.Bool("json") {
			return printJSON(v)
		}
		say("%s: %s %s", v.Outcome, v.Access, v.Path)
		if v.Rule != "" {
			say("  rule:   %s (%s)", v.Rule, v.Source)
		}
		if v.Reason != "" {
			say("  reason: %s", v.Reason)
		}
		if v.Mount != "" {
			say("  mount:  %s (%s)", v.Mount, v.Mode)
		}
		sayPermission(v.Permissions)
		return nil
	})
}

// reviewed is the outcome for a write that succeeds inside, and awaits review.
const reviewed dispatcher.Outcome = "review"

func (v *pathVerdict) addReview(why border.Reason) {
	if why.Text != "" {
		v.Outcome, v.Reason = reviewed, why.Text
	}
	if why.Rule != nil {
		v.Rule, v.Source = why.Rule.Effect.String()+" "+why.Rule.Pattern, why.Rule.Source
	}
}

func verdictOf(e dispatcher.Explanation, access string) pathVerdict {
	v := pathVerdict{Outcome: e.Outcome, Access: access, Path: e.Path, Reason: e.Reason}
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
func workspacePath(ws *assembly.Workspace, session *assembly.Session, name string) string {
	if !path.IsAbs(name) {
		return strings.TrimSuffix(session.Dir(), "/") + "/" + name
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
