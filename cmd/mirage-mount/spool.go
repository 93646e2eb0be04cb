package main

import (
	"errors"
	"path"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

func init() { register("spool", spoolCommand) }

func spoolCommand() *cli.Command {
	return &cli.Command{
		Name:        "spool",
		Usage:       "list, send or drop what a remote mount could not send",
		Description: describe("All workspaces share one spool.", "mirage-mount spool send"),
		Action:      func(c *cli.Context) error { return chooseFrom(c, c.Command.VisibleCommands()) },
		Subcommands: build([]func() *cli.Command{spoolListCommand, spoolSendCommand, spoolDropCommand}),
	}
}

func spoolListCommand() *cli.Command {
	return &cli.Command{
		Name:        "list",
		Usage:       "list the files, and why each was not sent",
		Description: describe("A file that is still open is left out.", "mirage-mount spool list --json"),
		Flags:       []cli.Flag{jsonFlag()},
		Action: noOperands(func(c *cli.Context) error {
			unsent, err := assembly.Unsent()
			switch {
			case err != nil:
				return err
			case c.Bool("json"):
				return printJSON(unsent)
			case len(unsent) == 0:
				say("the spool is empty")
			}
			sayUnsent(unsent)
			return nil
		}),
	}
}

func sayUnsent(unsent []remote.Unsent) {
	for _, u := range unsent {
		name := u.File
		if u.To != nil {
			name = path.Join(u.To.Prefix, u.To.Name)
		}
		say("unsent %s: %s (%d bytes, %s)", u.ID, name, u.Size, u.Modified.Local().Format(time.DateTime))
		say("  %s", u.Why)
	}
	if len(unsent) > 0 {
		say(`deal with them by "%[1]s spool send [ID]" or "%[1]s spool drop ID"`, program)
	}
}

func spoolSendCommand() *cli.Command {
	return &cli.Command{
		Name:        "send",
		Usage:       "send these files, or all, through their mounts",
		ArgsUsage:   "[ID...]",
		Description: describe("A file stays in the spool if somebody else has changed the stored one.", "mirage-mount spool send --force 1729"),
		Flags:       []cli.Flag{switchFlag("force", "replace what somebody else has stored since")},
		Action: func(c *cli.Context) error {
			if c.Bool("force") && !c.Args().Present() {
				return usageError(c, "--force needs the id of each file")
			}
			return eachUnsent(c, "sent", func(id string) error { return assembly.SendUnsent(id, c.Bool("force")) })
		},
	}
}

func spoolDropCommand() *cli.Command {
	return &cli.Command{
		Name:        "drop",
		Usage:       "delete these files",
		ArgsUsage:   "ID...",
		Description: describe("The spool has the only copy of what was written to them.", "mirage-mount spool drop 1729"),
		Flags:       []cli.Flag{switchFlag("all", "delete every file")},
		Action: func(c *cli.Context) error {
			if c.Bool("all") == c.Args().Present() {
				return usageError(c, "give either ids or --all")
			}
			return eachUnsent(c, "dropped", assembly.DropUnsent)
		},
	}
}

// eachUnsent deals with the files that the arguments name, or else with all.
func eachUnsent(c *cli.Context, done string, deal func(id string) error) (failures error) {
	ids := c.Args().Slice()
	if len(ids) == 0 {
		unsent, err := assembly.Unsent()
		if err != nil {
			return err
		}
		if len(unsent) == 0 {
			say("the spool is empty")
		}
		for _, u := range unsent {
			ids = append(ids, u.ID)
		}
	}
	for _, id := range ids {
		err := deal(id)
		if failures = errors.Join(failures, err); err == nil {
			say("%s %s", done, id)
		}
	}
	return failures
}
