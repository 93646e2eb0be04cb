package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { register("status", statusCommand) }

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "list the live workspaces, with their modes, limits and lanes",
		Description: describe("With -C, -f or --name, only that workspace is listed.",
			"mirage-mount status --json"),
		Flags:  identityFlags(jsonFlag()),
		Action: noOperands(printStatus),
	}
}

func printStatus(c *cli.Context) error {
	instances, err := identity(c).Instances()
	if err != nil {
		return err
	}
	control.AddLanes(c.Context, instances)
	unsent, err := assembly.Unsent()
	if err != nil {
		return err
	}
	if c.Bool("json") {
		if len(unsent) > 0 {
			warn(`files could not be sent: "%s spool list --json" lists them`, program)
		}
		return printJSON(instances)
	}
	defer sayUnsent(unsent)
	if len(instances) == 0 {
		say("no workspace is live")
	}
	defer sayNextLanes(c, instances)
	for _, i := range instances {
		say("%s: %s (%s, pid %d, started %s)", i.Name, i.State, i.Command, i.PID, i.Started.Local().Format(time.DateTime))
		say("  project     %s", i.Project)
		if i.Mountpoint != "" {
			say("  mountpoint  %s", i.Mountpoint)
		}
		if i.Mode != "" {
			say("  mode        %s: %s", i.Mode, i.Why)
		}
		for _, limit := range i.Limits {
			say("  limit       %s", limit)
		}
		sayLanes(i.Lanes)
		if i.State == state.Dead && i.Mountpoint != "" {
			say("  mount it again, or clear it with: mirage-mount unmount %s", i.Mountpoint)
		}
	}
	return nil
}

func sayLanes(list []state.Lane) {
	for _, lane := range list {
		if lane.Native {
			say("  lane        %s", lane.Path)
		} else {
			say("  no lane     %s: %s", lane.Path, lane.Why)
		}
	}
}

// sayNextLanes says nothing of a directory that has no .gitignore, and may be no project at all.
func sayNextLanes(c *cli.Context, live []state.Instance) {
	settings, err := identity(c).Settings()
	if err != nil || c.String("name") != "" || slices.ContainsFunc(live, func(i state.Instance) bool { return i.Project == settings.Project }) {
		return
	}
	if _, err := os.Lstat(filepath.Join(settings.Project, ".gitignore")); err != nil {
		return
	}
	_ = withSession(lookingOptions(c), func(_ *assembly.Workspace, s *assembly.Session) error { // "check" tells of a failure
		if list := s.Lanes(); len(list) > 0 {
			say("a run in %s would have:", settings.Project)
			sayLanes(list)
		}
		return nil
	})
}

func instanceOf(c *cli.Context, ws *assembly.Workspace) state.Instance {
	return state.Instance{Name: ws.Name(), Project: ws.Settings().Project, Command: c.Command.Name, Started: time.Now()}
}

// listIfPossible lists a command that can do its work where nothing can be recorded.
func listIfPossible(c *cli.Context, ws *assembly.Workspace) (withdraw func()) {
	unlist, err := ws.Settings().Dirs.Announce(instanceOf(c, ws))
	if err != nil {
		return func() {}
	}
	return func() { _ = unlist() } // What stays is listed as dead, until the next process clears it.
}
