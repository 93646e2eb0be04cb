package main

import (
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { register("status", statusCommand) }

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "list the live workspaces, and how each mount caches",
		Description: describe("With -C, -f or --name, only that workspace is listed.",
			"mirage-mount status --json"),
		Flags:  identityFlags(jsonFlag()),
		Action: noOperands(printStatus),
	}
}

func printStatus(c *cli.Context) error {
	instances, err := chosenInstances(c)
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(instances)
	}
	if len(instances) == 0 {
		say("no workspace is live")
	}
	for _, i := range instances {
		say("%s: %s (%s, pid %d, started %s)", i.Name, i.State, i.Command, i.PID, i.Started.Local().Format(time.DateTime))
		say("  project     %s", i.Project)
		if i.Mountpoint != "" {
			say("  mountpoint  %s", i.Mountpoint)
		}
		if i.Mode != "" {
			say("  mode        %s: %s", i.Mode, i.Why)
		}
		if i.State == state.Dead && i.Mountpoint != "" {
			say("  mount it again, or clear it with: mirage-mount unmount %s", i.Mountpoint)
		}
	}
	return nil
}

func chosenInstances(c *cli.Context) ([]state.Instance, error) {
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	instances, err := dirs.Instances()
	if err != nil || !slices.ContainsFunc([]string{"C", "f", "name"}, c.IsSet) {
		return instances, err
	}
	settings, err := identify(c)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(instances, func(i state.Instance) bool {
		return i.Name != settings.ID && (c.IsSet("name") || i.Project != settings.Project)
	}), nil
}
