package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("runs", runsCommand) }

func runsCommand() *cli.Command {
	return &cli.Command{
		Name:        "runs",
		Usage:       "list the project's runs, or the checkpoints of one",
		ArgsUsage:   "[RUN]",
		Description: describe(`Each run, sh, mcp and mount is a run. RUN is an ID, or "last".`, "mirage-mount runs", "mirage-mount runs last"),
		Flags:       identityFlags(jsonFlag()),
		Action: func(c *cli.Context) error {
			if c.Args().Present() {
				return onRun(c, printCheckpoints)
			}
			return listRuns(c)
		},
	}
}

// onRun takes the command's operand for a run's ID.
func onRun(c *cli.Context, use func(*cli.Context, *config.Settings, *runs.Past) error) error {
	if c.NArg() > 1 {
		return usageError(c, "give the ID of one run")
	}
	return withRun(c, cmp.Or(c.Args().First(), runs.Last), use)
}

func withRun(c *cli.Context, id string, use func(*cli.Context, *config.Settings, *runs.Past) error) error {
	settings, err := identity(c).Settings()
	if err != nil {
		return err
	}
	run, err := assembly.HistoryOf(settings).Find(id)
	if err != nil {
		return err
	}
	past, err := run.Open()
	if err != nil {
		return err
	}
	defer past.Close()
	return use(c, settings, past)
}

func listRuns(c *cli.Context) error {
	settings, err := identity(c).Settings()
	if err != nil {
		return err
	}
	list, err := assembly.HistoryOf(settings).List()
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(list)
	case len(list) == 0:
		warn("the workspace %s has had no run yet", settings.ID)
		return nil
	}
	rows := [][]string{{"ID", "STARTED", "STATUS", "FILES", "REFUSED", "COMMAND"}}
	for _, r := range list {
		files := strconv.Itoa(r.Changed)
		if r.Staged {
			files = "staged"
		} else if r.GitChanged {
			files += "+git"
		}
		if r.ReviewChanged {
			files += "+review"
		}
		rows = append(rows, []string{r.ID, r.Started.Local().Format(time.DateTime), statusOf(r), files, strconv.Itoa(len(noteworthy(r))), commandOf(r, 60)})
	}
	err = printTable(rows)
	for _, r := range list {
		warnOfLost(settings.Project, r)
	}
	return err
}

func statusOf(r *runs.Run) string {
	if r.State == runs.Ended {
		return strconv.Itoa(r.Status)
	}
	return string(r.State)
}

func commandOf(r *runs.Run, width int) string {
	return ansi.Truncate(safetext.Line(safetext.Join(r.Command)), width, "...")
}

func noteworthy(r *runs.Run) []runs.Refusal {
	return slices.DeleteFunc(slices.Clone(r.Refusals), func(refusal runs.Refusal) bool { return refusal.Routine })
}

func warnOfLost(project string, r *runs.Run) {
	warnList("run "+r.ID+" cannot be rolled back at these files, since their old content could not be kept:", project, runs.Strings(r.Lost))
}

// tellOfChanges ends a run.
func tellOfChanges(ws *assembly.Workspace, opts assembly.Options, r *runs.Run) {
	if err := ws.Unsaved(); err != nil {
		warnAll(err)
	}
	if r == nil {
		return
	}
	warnOfLost(ws.Root(), r)
	warnList("these files hold a stand-in for a secret, which works only inside:", ws.Root(), ws.HoldingStandIns(r))
	if (r.Changed > 0 || r.GitChanged) && term.IsTerminal(unix.Stderr) {
		warn(`changed %s: see "%s diff%s --run %s", or take it back with "%[2]s rollback%[3]s --run %[4]s"`,
			whatChanged(r), program, identityArgs(opts), r.ID)
	}
}

func whatChanged(r *runs.Run) string {
	var parts []string
	if r.Changed > 0 || !r.HasChanges() {
		parts = append(parts, staging.Count(r.Changed, "file"))
	}
	if r.GitChanged {
		parts = append(parts, "git's state")
	}
	return cmp.Or(strings.Join(parts, " and "), "what awaits review")
}

func printCheckpoints(c *cli.Context, settings *config.Settings, past *runs.Past) error {
	const named = 3
	list := past.Checkpoints()
	if c.Bool("json") {
		return printJSON(list)
	}
	if len(list) == 0 {
		warn("run %s has no checkpoint: there is one at each pause in its changes", past.ID)
		return nil
	}
	rows := [][]string{{"ID", "TIME", "CHANGED SINCE THE ONE BEFORE"}}
	for _, point := range list {
		var names []string
		for _, name := range point.Files[:min(len(point.Files), named)] {
			names = append(names, shortPath(settings.Project, string(name)))
		}
		if len(point.Files) > named {
			names = append(names, fmt.Sprint(len(point.Files)-named, " more"))
		}
		if point.GitChanged {
			names = append(names, "git's state")
		}
		rows = append(rows, []string{point.ID, point.Time.Local().Format(time.DateTime), strings.Join(names, ", ")})
	}
	return printTable(rows)
}
