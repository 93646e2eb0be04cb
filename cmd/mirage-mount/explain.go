package main

import (
	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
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
		Description: describe("Nothing is run, asked or logged. The status is 0 whatever the verdict.\nA live workspace answers, unless you give flags that describe another.",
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
		Description: describe("The path need not exist.", example),
		Flags:       workspaceFlags(jsonFlag()),
		Action:      explainPath,
	}
}

func explainPath(c *cli.Context) error {
	name, err := operand(c)
	if err != nil {
		return err
	}
	q := control.Query{Path: name, Write: c.Command.Name == "write", Dir: workDir(c)}
	v, err := consult(c, q, func(s *assembly.Session) (assembly.PathVerdict, error) { return s.ExplainPath("", name, q.Write) })
	if err != nil {
		return err
	}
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
}
