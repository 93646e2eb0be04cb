package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("rollback", rollbackCommand) }

func rollbackCommand() *cli.Command {
	return &cli.Command{
		Name:      "rollback",
		Usage:     "take back what a run changed",
		ArgsUsage: "[PATH...]",
		Description: describe("By default that is the last run that changed anything. Your own later work is kept. If it\n"+
			"cannot be merged, nothing is done. A rollback is a run too, so it can be rolled back.",
			"mirage-mount rollback", "mirage-mount rollback --run 12 src/", "mirage-mount rollback --to 12.3"),
		Flags: identityFlags(jsonFlag(),
			&cli.StringFlag{Name: "run", Usage: "take back the run with this `ID`"},
			&cli.StringFlag{Name: "to", Usage: "go back to the checkpoint with this `ID`"},
			switchFlag("force", "also restore files that cannot be merged"),
		),
		Action: chooseRollback,
	}
}

func chooseRollback(c *cli.Context) error {
	id, _, isPoint := strings.Cut(c.String("to"), ".")
	switch {
	case c.IsSet("to") && !isPoint:
		return usageError(c, `a checkpoint's ID is like 12.3: "%s runs last" lists them`, program)
	case c.IsSet("to") && c.IsSet("run"):
		return usageError(c, "a checkpoint's ID names its run, so leave out --run")
	case c.IsSet("to"):
		return withRun(c, id, rollBack)
	case c.IsSet("run"):
		return withRun(c, c.String("run"), rollBack)
	}
	settings, err := identity(c).Settings()
	if err != nil {
		return err
	}
	last, err := assembly.HistoryOf(settings).LastWithChanges()
	if err != nil {
		return err
	} else if last == nil {
		return errors.New(`no run that is kept has changed anything: for a staged one, use "` + program + ` discard" or "` + program + ` undo"`)
	}
	return withRun(c, last.ID, rollBack)
}

// hostPaths resolves the links that lead to what a person has named, but not that itself.
func hostPaths(settings *config.Settings, names []string) (paths []string, err error) {
	for _, name := range names {
		if name == "" {
			return nil, errors.New("a path is empty")
		}
		if name = filepath.Clean(name); !filepath.IsAbs(name) {
			name = filepath.Join(settings.WorkDir, name)
		}
		dir, _ := symlink.Real(filepath.Dir(name)) // what is missing resolves to itself
		paths = append(paths, filepath.Join(dir, filepath.Base(name)))
	}
	return paths, nil
}

func rollBack(c *cli.Context, settings *config.Settings, past *runs.Past) (err error) {
	opts := runs.Rollback{Force: c.Bool("force"), Command: []string{"rollback", "--run", past.ID}}
	if _, point, isPoint := strings.Cut(c.String("to"), "."); isPoint {
		if opts.Since, err = past.TimeOf(point); err != nil {
			return err
		}
		opts.To = past.ID + "." + point
		opts.Command = []string{"rollback", "--to", opts.To}
	}
	if opts.Paths, err = hostPaths(settings, c.Args().Slice()); err != nil {
		return err
	}
	progress, clearBar := progressBar()
	opts.Command, opts.Progress = append(opts.Command, c.Args().Slice()...), progress
	done, err := assembly.RollBack(c.Context, workspaceOptions(c), control.FindStages, past, opts)
	clearBar()
	if conflict, ok := errors.AsType[*staging.ConflictError](err); ok {
		warnList("these files have changed since, and cannot be merged:", settings.Project, conflict.Paths)
	}
	if err != nil {
		return err
	}
	warnList("what awaits review at these is as it was before:", settings.Project, done.Reviewed)
	warnList(`these no longer await review, so they stay: "`+program+` undo" takes back the last apply:`, settings.Project, done.Applied)
	warnList("these are not restored, since their old content was not kept:", settings.Project, done.Lost)
	warnList("the run could also have changed these, of which nothing is kept:", settings.Project, runs.Strings(past.Unrecorded))
	switch {
	case c.Bool("json"):
		err = printJSON(struct {
			RolledBack string    `json:"rolled_back"`
			Run        *runs.Run `json:"run"`
			Lost       []string  `json:"not_kept"`
		}{past.ID, done.Run, append([]string{}, done.Lost...)})
	case done.Run == nil:
		say("nothing of run %s is left to take back", past.ID)
	default:
		warnOfLost(settings.Project, done.Run)
		say(`restored %s from run %s ("%s rollback%s --run %s" reverses that)`,
			whatChanged(done.Run), past.ID, program, identityArgs(workspaceOptions(c)), done.Run.ID)
	}
	if len(done.Lost) > 0 && err == nil {
		return exitWith(exitFailure)
	}
	return err
}
