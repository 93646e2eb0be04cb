package main

import (
	"cmp"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { register("stages", stagesCommand) }

func stagesCommand() *cli.Command {
	return &cli.Command{
		Name:        "stages",
		Usage:       "list the stages of all projects",
		Description: describe("A stage belongs to its project's path. If you have moved a project, move it back to apply.", "mirage-mount stages --prune"),
		Flags:       []cli.Flag{jsonFlag(), switchFlag("prune", "drop those whose project is gone")},
		Action:      noOperands(listStages),
	}
}

// hintAtOtherStages is for a person who has left out --name, or has moved the project.
func hintAtOtherStages() {
	if dirs, err := state.Find(); err == nil && assembly.HasKeptStages(dirs) {
		warn(`"%s stages" lists those of other names and places`, program)
	}
}

func listStages(c *cli.Context) error {
	dirs, err := state.Find()
	if err != nil {
		return err
	}
	list := assembly.KeptStages(dirs)
	if c.Bool("prune") {
		list = slices.DeleteFunc(list, func(k assembly.KeptStage) bool { return !k.Gone || k.InUse })
		for _, k := range list {
			if err := k.Drop(); err != nil {
				return err
			}
		}
	}
	switch {
	case c.Bool("json"):
		return printJSON(list)
	case len(list) == 0 && c.Bool("prune"):
		say("no stage has lost its project")
		return nil
	case len(list) == 0:
		say("nothing is staged in any project")
		return nil
	}
	rows := [][]string{{"NAME", "SIZE", "CHANGED", "PROJECT"}}
	for _, k := range list {
		project := cmp.Or(k.Project, "not known")
		switch {
		case c.Bool("prune"):
			project += " (dropped)"
		case k.Gone:
			project += " (gone)"
		case k.InUse:
			project += " (in use)"
		}
		rows = append(rows, []string{k.Name, humanize.IBytes(uint64(k.Size)), humanize.Time(k.Changed), project})
	}
	return printTable(rows)
}
