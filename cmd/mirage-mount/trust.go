package main

import (
	"bufio"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

func init() { register("trust", trustCommand) }

func trustCommand() *cli.Command {
	return &cli.Command{
		Name:  "trust",
		Usage: "let mirage.yaml and mirage.local.yaml, as they stand, do more than hide, deny and ask",
		Description: describe("A file that was found may come from a stranger's repository, so read it first.\n"+
			"Any change to the file ends the trust. A live workspace is reloaded.",
			"less mirage.yaml && mirage-mount trust"),
		Flags:  locationFlags(),
		Action: noOperands(trust),
	}
}

func trust(c *cli.Context) error {
	files, err := config.Trust(c.String("C"), c.String("f"))
	if err != nil {
		return err
	}
	for _, file := range files {
		say("trusted %s", file.Path)
		for _, key := range file.Widening {
			say("  %s: %s", key.Source, key.Text)
		}
		if file.Changes != "" {
			say("changes since it was last trusted:")
			out := bufio.NewWriter(stdout)
			showPatch(out, file.Changes, onTerminal() && os.Getenv("NO_COLOR") == "")
			out.Flush()
		}
	}
	_, _, err = reloadLive(c, identity(c))
	return err
}
