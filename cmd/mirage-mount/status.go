package main

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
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

func instanceOf(c *cli.Context, ws *assembly.Workspace) state.Instance {
	return state.Instance{Name: ws.Name(), Project: ws.Settings().Project, Command: c.Command.Name, Started: time.Now()}
}

// announce puts this process on the status list. It takes off the killed ones that left no mount
// to clear, if they had this workspace or one whose project is gone.
func announce(dirs state.Dirs, own state.Instance) (withdraw func() error, err error) {
	all, _ := dirs.Instances() // The status command reports a list that cannot be read.
	for _, other := range all {
		if other.State == state.Dead && other.Mountpoint == "" && (other.Name == own.Name || isGone(other.Project)) {
			_ = dirs.Forget(other) // The next process tries again.
		}
	}
	return dirs.Announce(own)
}

func isGone(dir string) bool {
	_, err := os.Lstat(dir)
	return errors.Is(err, fs.ErrNotExist)
}

// listIfPossible is announce for a command that can do its work where nothing can be recorded.
func listIfPossible(c *cli.Context, ws *assembly.Workspace) (withdraw func()) {
	unlist, err := announce(ws.Settings().Dirs, instanceOf(c, ws))
	if err != nil {
		return func() {}
	}
	return func() { _ = unlist() } // What stays is listed as dead, until the next process clears it.
}
