package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

func init() { register("suggest", suggestCommand) }

func suggestCommand() *cli.Command {
	return &cli.Command{
		Name:        "suggest",
		Usage:       "print the rules that would have let a run's refused calls pass",
		ArgsUsage:   "[RUN]",
		Description: describe("Without an ID it looks at the last run. Risky ones are commented out, and are not saved.", "mirage-mount suggest --save"),
		Flags:       identityFlags(jsonFlag(), switchFlag("save", "add them to "+config.LocalFileName)),
		Action:      func(c *cli.Context) error { return onRun(c, suggestRules) },
	}
}

func suggestRules(c *cli.Context, settings *config.Settings, past *runs.Past) error {
	list := assembly.Suggest(settings, past.Run)
	switch {
	case c.Bool("json"):
		if err := printJSON(list); err != nil {
			return err
		}
	case len(list) == 0:
		warn("run %s was refused nothing", past.ID)
	default:
		printSuggestions(list)
	}
	var harmless []config.Addition
	for _, s := range list {
		if s.Risk == "" {
			harmless = append(harmless, s.Addition)
		}
	}
	if !c.Bool("save") || len(harmless) == 0 {
		return nil
	}
	if err := settings.Save(harmless...); err != nil {
		return err
	}
	warn("saved %s to %s", staging.Count(len(harmless), "rule"), config.LocalFileName)
	_, _, err := reloadLive(c, identity(c))
	return err
}

// printSuggestions prints YAML that can be pasted.
func printSuggestions(list []assembly.Suggestion) {
	slices.SortStableFunc(list, func(a, b assembly.Suggestion) int { return slices.Compare(a.Keys[:], b.Keys[:]) })
	var open [2]string
	for _, s := range list {
		for depth, key := range s.Keys {
			if !slices.Equal(open[:depth+1], s.Keys[:depth+1]) {
				say("%s%s:", strings.Repeat("  ", depth), key)
			}
		}
		switch open = s.Keys; {
		case s.Entry == "":
			say("# %s", s.Risk)
		case s.Risk != "":
			say("    # - %s  # %s", s.Quoted(), s.Risk)
		default:
			say("    - %s", s.Quoted())
		}
	}
}
