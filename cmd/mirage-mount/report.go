package main

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("report", reportCommand) }

func reportCommand() *cli.Command {
	return &cli.Command{
		Name:        "report",
		Usage:       "tell what a run changed, reached and was refused",
		ArgsUsage:   "[RUN]",
		Description: describe("Without an ID it tells of the last.", "mirage-mount report"),
		Flags:       identityFlags(jsonFlag(), switchFlag("all", "list the files that git ignores too")),
		Action:      func(c *cli.Context) error { return onRun(c, printReport) },
	}
}

// A runReport is all that is told of one run.
type runReport struct {
	*runs.Run
	Changes staging.Report `json:"changes"`
	// Waiting has what awaited review when the run ended. Only its own report has it.
	Waiting []string `json:"awaiting_review,omitempty"`

	project string
	// hasStage is set if the changes are those that its stage then held.
	hasStage bool
}

func printReport(c *cli.Context, settings *config.Settings, past *runs.Past) error {
	changes, err := past.Changes(settings.Project).Report(c.Context, staging.Scope{All: c.Bool("all")})
	if err != nil {
		return err
	}
	r := runReport{Run: past.Run, Changes: changes.WithoutExact(), project: settings.Project}
	if c.Bool("json") {
		return printJSON(r)
	}
	for i, s := range r.sections() {
		if i > 0 {
			say("")
		}
		indent := ""
		if i > 1 {
			indent = "  "
			say("%s:", s.heading)
		}
		for _, line := range s.lines {
			say("%s%s", indent, line)
		}
	}
	return nil
}

type section struct {
	heading string
	lines   []string
}

// sections starts with the run itself and its files, and leaves out those that are empty.
func (r runReport) sections() []section {
	outcome := string(r.State)
	if r.State == runs.Ended {
		outcome = fmt.Sprintf("took %s, status %d", r.Ended.Sub(r.Started).Round(time.Second/10), r.Status)
	}
	var files strings.Builder
	if r.Staged && !r.hasStage {
		printLine(&files, "its changes went to the stage")
	} else {
		printStat(&files, r.Changes, "no file changed")
	}
	var commits, refusals []string
	for _, repository := range r.Changes.Repositories {
		commits = append(commits, repository.Commits...)
	}
	for _, each := range noteworthy(r.Run) {
		refusals = append(refusals, fmt.Sprintf("%s %s: %s [%s]", each.Verb, shortPath(r.project, each.Subject), each.Reason, cmp.Or(each.Rule, each.Policy)))
	}
	return slices.DeleteFunc([]section{
		{"run", []string{"run " + r.ID + ": " + commandOf(r.Run, 1<<10), "started " + r.Started.Local().Format(time.DateTime) + ", " + outcome}},
		{"files", strings.Split(strings.TrimSuffix(files.String(), "\n"), "\n")},
		{"awaiting review", r.Waiting}, {"commits", commits}, {"hosts", tallied(r.Hosts)}, {"commands", tallied(r.Commands)},
		{"refused", refusals}, {"answers", tallied(r.Answers)},
		{"not kept", runs.Strings(r.Lost)}, {"not recorded", runs.Strings(r.Unrecorded)},
	}, func(s section) bool { return len(s.lines) == 0 })
}

func tallied(list []runs.Tally) (lines []string) {
	for _, t := range list {
		if t.Times > 1 {
			t.What += fmt.Sprintf(" (%d times)", t.Times)
		}
		lines = append(lines, t.What)
	}
	return lines
}

// markdown puts all that a program could have chosen in code blocks, where it stays text.
func (r runReport) markdown() []byte {
	var page bytes.Buffer
	fmt.Fprintf(&page, "# %s\n", program)
	for _, s := range r.sections() {
		fmt.Fprintf(&page, "\n## %s\n\n", strings.ToUpper(s.heading[:1])+s.heading[1:])
		for _, line := range s.lines {
			printLine(&page, "    %s", line)
		}
	}
	return page.Bytes()
}
