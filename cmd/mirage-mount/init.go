package main

import (
	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/front/starter"
)

func init() { register("init", initCommand) }

func initCommand() *cli.Command {
	return &cli.Command{
		Name:  "init",
		Usage: "write a starter mirage.yaml, and trust it",
		Description: describe("The file goes at the top of the project. It hides any untracked keys that the\n"+
			"secrets preset would miss, and allows the registries of the project's toolchains.\nAn existing file is never replaced.",
			"mirage-mount init && mirage-mount check"),
		Flags: locationFlags(&cli.BoolFlag{
			Name: "import-claude", Usage: "take over the permissions and sandbox rules in the project's Claude Code settings", DisableDefaultText: true,
		}),
		Action: noOperands(writeStarter),
	}
}

func writeStarter(c *cli.Context) error {
	written, err := starter.Write(c.Context, starter.Request{Dir: c.String("C"), File: c.String("f"), ImportClaude: c.Bool("import-claude")})
	if err != nil {
		return err
	}
	say("wrote %s", written.Path)
	for _, note := range written.Notes {
		say("  %s", note)
	}
	for _, warning := range written.Warnings {
		warn("%s", warning)
	}
	return nil
}
