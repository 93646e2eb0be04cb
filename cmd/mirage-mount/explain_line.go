package main

import (
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/policy/permission"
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
	return withSession(lookingOptions(c), func(_ *assembly.Workspace, session *assembly.Session) error {
		e, err := session.Shell().Explain(c.Context, shell.Line{Text: text, Runtime: c.String("runtime")})
		if err != nil {
			return err
		}
		v := session.ExplainTool(permission.Call{Tool: permission.Bash, Resource: text, Dir: session.Dir()})
		if c.Bool("json") {
			return printJSON(struct {
				shell.Explanation
				Permissions *checker.Verdict `json:"permissions,omitempty"`
			}{e, v})
		}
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
	})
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
