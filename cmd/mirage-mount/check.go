package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
)

func init() { register("check", checkCommand) }

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "validate the configuration, and show what each rule matches now",
		Description: describe("Every profile is validated. A directory that matches counts once, with all that it holds.",
			"mirage-mount check --profile reviewer --hide '*.pem'"),
		Flags:  workspaceFlags(jsonFlag()),
		Action: noOperands(check),
	}
}

func check(c *cli.Context) error {
	// The files are validated even if a live workspace then answers.
	var report *survey.Report
	_, isLive := liveWorkspace(c)
	err := withSession(lookingOptions(c), func(_ *assembly.Workspace, s *assembly.Session) (err error) {
		if isLive {
			return s.Validate()
		}
		report, err = s.Check()
		return err
	})
	if err == nil && isLive {
		report, err = consult(c, control.Query{Check: true}, (*assembly.Session).Check)
	}
	if err != nil {
		return err
	}
	if c.Bool("json") {
		return printJSON(report)
	}
	say("workspace  %s", report.Name)
	say("file       %s", cmp.Or(report.File, "none"))
	if report.Profile != "" {
		say("profile    %s", report.Profile)
	}
	say("presets    %s", cmp.Or(strings.Join(report.Presets, ", "), "none"))
	if report.Tools != "" {
		say("tools      %s", report.Tools)
	}
	for _, m := range report.Mounts {
		say("mount      %s (%s, %s)", m.Prefix, m.Backend, m.Mode)
	}
	for _, rule := range report.Paths {
		say("")
		say("%s (%s): %s", rule.Text, rule.Source, countMatches(rule.Count))
		for _, name := range rule.Matches {
			say("  %s", shortPath(report.Root, name))
		}
		if rule.Count > len(rule.Matches) {
			say("  and %d more", rule.Count-len(rule.Matches))
		}
	}
	if len(report.Others) > 0 {
		say("")
	}
	for _, rule := range report.Others {
		say("%s (%s)", rule.Text, rule.Source)
	}
	for _, note := range report.Notes {
		say("")
		say("note: %s", note)
	}
	return nil
}

func countMatches(n int) string {
	switch n {
	case 0:
		return "matches nothing now"
	case 1:
		return "1 match"
	}
	return fmt.Sprintf("%d matches", n)
}
