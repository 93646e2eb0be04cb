package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("diff", diffCommand) }

func diffCommand() *cli.Command {
	return &cli.Command{
		Name:      "diff",
		Usage:     "show the staged changes, or those of a run, as a patch that git apply takes",
		ArgsUsage: "[PATH...]",
		Description: describe("Files that can run outside the workspace come first. What git ignores, and .git itself,\nare summed up.",
			"mirage-mount diff --stat", "mirage-mount diff --run last src/"),
		Flags: workspaceFlags(jsonFlag(),
			switchFlag("stat", "print a line for each file"),
			switchFlag("all", "show the files that git ignores too"),
			&cli.StringFlag{Name: "run", Usage: "show what the run with this `ID` changed"},
		),
		Action: func(c *cli.Context) error {
			if c.IsSet("run") {
				return withRun(c, c.String("run"), printDiffOfRun)
			}
			return onStage(func(s stages) error { return printDiff(c, s.desk, s.operands(), "nothing is staged") })(c)
		},
	}
}

func printDiffOfRun(c *cli.Context, settings *config.Settings, past *runs.Past) error {
	names, err := hostPaths(settings, c.Args().Slice())
	if err != nil {
		return err
	}
	var paths [][]byte
	for _, name := range names {
		paths = append(paths, []byte(name))
	}
	return printDiff(c, past.Changes(settings.Project), paths, "no file changed")
}

func printDiff(c *cli.Context, desk staging.Desk, paths [][]byte, none string) error {
	request := staging.Request{Action: staging.ActionPatch, All: c.Bool("all"), Paths: paths}
	if c.Bool("stat") || c.Bool("json") {
		request.Action = staging.ActionReport
	}
	reply, err := desk.Do(c.Context, request, nil)
	out := bufio.NewWriter(os.Stdout)
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(reply.Report.WithoutExact())
	case c.Bool("stat"):
		printStat(out, reply.Report, none)
	case term.IsTerminal(unix.Stdout):
		showPatch(out, string(reply.Patch), os.Getenv("NO_COLOR") == "")
	default:
		_, err = os.Stdout.Write(reply.Patch)
		return err
	}
	return out.Flush()
}

func printStat(out io.Writer, r staging.Report, none string) {
	const maxWidth = 60
	var width, insertions, deletions int
	for _, f := range r.Files {
		width = min(max(width, len(safetext.Line(f.Path))), maxWidth)
	}
	for _, f := range r.Files {
		amount := fmt.Sprintf("+%d -%d", f.Insertions, f.Deletions)
		if f.Binary {
			amount = "binary"
		}
		if warning := f.Warning(); warning != "" {
			amount += "  ! " + warning
		}
		printLine(out, "%s %-*s  %s", f.Kind, width, safetext.Line(f.Path), amount)
		insertions, deletions = insertions+f.Insertions, deletions+f.Deletions
	}
	notes := r.Notes()
	if len(r.Files) > 0 {
		notes = append(notes, fmt.Sprintf("%s, +%d -%d", staging.Count(len(r.Files), "file"), insertions, deletions))
	} else if len(notes) == 0 {
		notes = append(notes, none)
	}
	for _, note := range notes {
		printLine(out, "%s", note)
	}
}

// showPatch prints a patch for a person, so that nothing in it can act on the terminal.
func showPatch(out *bufio.Writer, patch string, colour bool) {
	const bold, red, green, yellow, cyan = 1, 31, 32, 33, 36
	inHeader, inBinary := false, false
	for line := range strings.Lines(patch) {
		line = strings.TrimSuffix(line, "\n")
		if inBinary || line == "" {
			inBinary = line != ""
			continue
		}
		inBinary = line == staging.BinaryPatch
		inHeader = strings.HasPrefix(line, "diff ") || inHeader && line[0] != '@'
		style := map[byte]int{'#': yellow, '@': cyan, '+': green, '-': red}[line[0]]
		if inHeader {
			style = bold
		}
		cells := strings.Split(line, "\t")
		for i, cell := range cells {
			cells[i] = safetext.Line(cell)
		}
		if line = strings.Join(cells, "\t"); colour && style != 0 {
			line = fmt.Sprintf("\x1b[%dm%s\x1b[m", style, line)
		}
		fmt.Fprintln(out, line)
	}
}
