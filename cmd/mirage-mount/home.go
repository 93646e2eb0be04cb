package main

import (
	"fmt"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/home"
)

func init() { register("home", homeCommand) }

func homeCommand() *cli.Command {
	return &cli.Command{
		Name:  "home",
		Usage: "show where a workspace's private HOME and caches are, and how large",
		Description: describe("Programs inside have a HOME of their own, which lasts from run to run.",
			"mirage-mount home", "mirage-mount home --export && claude --continue"),
		Flags: identityFlags(jsonFlag(),
			switchFlag("drop", "empty them, but for transcripts and memory"),
			switchFlag("export", "copy this project's transcripts and memory to the agents on the host"),
		),
		Action: noOperands(manageHome),
	}
}

func manageHome(c *cli.Context) error {
	places, err := identity(c).Home()
	if err != nil {
		return err
	}
	if c.Bool("export") {
		err := exportTranscripts(c)
		if err != nil || !c.Bool("drop") {
			return err
		}
	}
	if c.Bool("drop") {
		if err := places.Drop(); err != nil {
			return err
		}
	}
	if c.Bool("export") {
		return nil
	}
	if c.Bool("json") {
		return printJSON(places.Usage())
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	for _, u := range places.Usage() {
		if u.Kind != "" && u.Kind != home.MainKind {
			u.What += " (" + u.Kind + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", safetext.Line(u.What), humanize.IBytes(uint64(u.Bytes)), safetext.Line(u.Path))
	}
	return table.Flush()
}

func exportTranscripts(c *cli.Context) error {
	done, err := identity(c).ExportTranscripts()
	switch {
	case err != nil:
		return err
	case c.Bool("json"):
		return printJSON(done)
	}
	say("copied %s to the host", staging.Count(len(done.Copied), "file"))
	warnList("these stay as they are on the host, which has changed them too:", "/", done.Skipped)
	return nil
}
