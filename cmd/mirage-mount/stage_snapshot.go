package main

import (
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() {
	register("snapshot", snapshotCommand)
	register("restore", restoreCommand)
}

func snapshotCommand() *cli.Command {
	return &cli.Command{
		Name:        "snapshot",
		Usage:       "keep a checkpoint of the staged changes, or list the checkpoints",
		ArgsUsage:   "[NAME]",
		Description: describe("It copies nothing, and works while the workspace is in use.", "mirage-mount snapshot before-refactor"),
		Flags:       workspaceFlags(jsonFlag(), switchFlag("delete", "delete the checkpoint")),
		Action: func(c *cli.Context) error {
			switch {
			case c.Bool("delete"):
				return onSnapshot(c, staging.ActionDeleteSnapshot, "deleted")
			case c.Args().Present():
				return onSnapshot(c, staging.ActionSnapshot, "kept")
			}
			return onStage(listSnapshots)(c)
		},
	}
}

func restoreCommand() *cli.Command {
	return &cli.Command{
		Name:        "restore",
		Usage:       "replace the staged changes by those of a checkpoint",
		ArgsUsage:   "NAME",
		Description: describe("What was staged since is lost, unless another checkpoint has it.", "mirage-mount restore before-refactor"),
		Flags:       workspaceFlags(),
		Action:      func(c *cli.Context) error { return onSnapshot(c, staging.ActionRestore, "restored") },
	}
}

func onSnapshot(c *cli.Context, action staging.Action, done string) error {
	if c.NArg() != 1 {
		return usageError(c, "give the name of one snapshot")
	}
	return onStage(func(s stages) error {
		if action != staging.ActionDeleteSnapshot && s.desk.IsForUnstaged(c.Bool("stage")) {
			return staging.ErrNotStaged
		}
		_, err := s.ask(staging.Request{Action: action, Name: c.Args().First()})
		if err == nil {
			say("%s the snapshot %s", done, c.Args().First())
		}
		return err
	})(c)
}

func listSnapshots(s stages) error {
	reply, err := s.ask(staging.Request{Action: staging.ActionSnapshots})
	switch {
	case err != nil:
		return err
	case s.c.Bool("json"):
		return printJSON(reply.Snapshots)
	case len(reply.Snapshots) == 0:
		warn("there is no snapshot yet")
	}
	for _, snapshot := range reply.Snapshots {
		say("%s  %s", snapshot.Time.Local().Format(time.DateTime), snapshot.Name)
	}
	return nil
}
