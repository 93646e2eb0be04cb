package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/shell"
)

func init() { registerExplain(explainLineCommand) }

func explainLineCommand() *cli.Command {
	return &cli.Command{
		Name:      "line",
		Usage:     "say what a shell line would meet",
		ArgsUsage: "LINE",
		Description: describe("Each command is judged as far as its words are known before it runs.",
			"mirage-mount explain line 'git add . && git push --force'"),
		Flags:  workspaceFlags(jsonFlag(), runtimeFlag()),
		Action: explainLine,
	}
}

func explainLine(c *cli.Context) error {
	text, err := operand(c)
	if err != nil {
		return err
	}
	line := shell.Line{Text: text, Runtime: c.String("runtime")}
	q := control.Query{Line: text, Runtime: line.Runtime, Dir: workDir(c)}
	e, err := consult(c, q, func(s *assembly.Session) (assembly.LineVerdict, error) { return s.ExplainLine(c.Context, line) })
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(e)
	}
	v := e.Permissions
	say("%s: %s", e.Outcome, text)
	sayWhy("  ", e.Ruling)
	sayPermission(v)
	if len(e.Commands) == 1 && !e.Commands[0].Partial {
		return nil
	}
	if v == nil {
		say("  commands:")
	} else {
		say("  commands, by the other rules:")
	}
	for _, command := range e.Commands {
		later := ""
		if command.Partial {
			later = "  (judged again once it is expanded)"
		}
		say("    %s: %s%s", command.Outcome, strings.Join(command.Argv, " "), later)
		if command.Ruling != e.Ruling {
			sayWhy("      ", command.Ruling)
		}
	}
	return nil
}

func sayWhy(indent string, r shell.Ruling) {
	if r.Rule != "" {
		say("%srule:   %s", indent, r.Rule)
	} else if r.Policy != "" {
		say("%spolicy: %s", indent, r.Policy)
	}
	if r.Reason != "" {
		say("%sreason: %s", indent, r.Reason)
	}
}
