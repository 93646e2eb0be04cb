package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
)

func init() { register("check", checkCommand) }

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:  "check",
		Usage: "validate the configuration, and show what each rule matches now",
		Description: describe("Every profile is validated. A directory that matches counts once, with all that it holds.",
			"mirage-mount check --profile reviewer --hide '*.pem'"),
		Flags: workspaceFlags(jsonFlag()),
		Action: noOperands(func(c *cli.Context) error {
			return withSession(lookingOptions(c), func(ws *assembly.Workspace, session *assembly.Session) error {
				return check(ws, session, c.Bool("json"))
			})
		}),
	}
}

func check(ws *assembly.Workspace, session *assembly.Session, asJSON bool) error {
	report, err := session.Check()
	if err != nil {
		return err
	}
	if asJSON {
		return printJSON(report)
	}

	say("workspace  %s", report.Name)
	say("file       %s", cmp.Or(report.File, "none"))
	if report.Profile != "" {
		say("profile    %s", report.Profile)
	}
	say("presets    %s", cmp.Or(strings.Join(report.Presets, ", "), "none"))
	if p := ws.Settings().Permissions; p != nil {
		say("tools      mode %s, %d rules", session.Permissions().Mode(), len(p.Rules))
	}
	for _, m := range report.Mounts {
		say("mount      %s (%s, %s)", m.Prefix, m.Backend, m.Mode)
	}
	for _, rule := range report.Paths {
		say("")
		say("%s (%s): %s", rule.Text, rule.Source, countMatches(rule.Count))
		for _, name := range rule.Matches {
			say("  %s", shortPath(ws.Root(), name))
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
