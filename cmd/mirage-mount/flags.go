package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

const workspaceCategory = "Workspace:"

var ruleFlags = []struct {
	effect rules.Effect
	usage  string
}{
	{rules.Hide, "make what matches `PATTERN` not exist"},
	{rules.Deny, "refuse to read or change what matches `PATTERN`"},
	{rules.DenyWrite, "refuse to change what matches `PATTERN`"},
	{rules.Ask, "ask before reading or changing what matches `PATTERN`"},
	{rules.AskWrite, "ask before changing what matches `PATTERN`"},
	{rules.Review, "keep changes to what matches `PATTERN` inside until they are applied"},
}

func ruleFlagName(effect rules.Effect) string { return strings.ReplaceAll(effect.String(), "_", "-") }

func jsonFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Usage: "print JSON", DisableDefaultText: true}
}

// locationFlags returns the flags that find a configuration, after a command's own.
func locationFlags(own ...cli.Flag) []cli.Flag {
	return append(own,
		&cli.StringFlag{Name: "C", Usage: "start in `DIR`", Category: workspaceCategory, TakesFile: true},
		&cli.StringFlag{Name: "f", Usage: "use `FILE` as the configuration", Category: workspaceCategory, TakesFile: true},
	)
}

// workspaceFlags returns the flags that describe a workspace, after a command's own.
func workspaceFlags(own ...cli.Flag) []cli.Flag {
	flags := append(locationFlags(own...),
		&cli.StringFlag{Name: "profile", Usage: "use the profile `NAME`", Category: workspaceCategory},
		&cli.StringFlag{Name: "name", Usage: "call the workspace `NAME` (default: from the project's path)", Category: workspaceCategory},
		&cli.DurationFlag{
			Name: "ask-wait", Usage: "hold an ask for `DURATION` even if nobody is attached", Category: workspaceCategory, DefaultText: "none",
		},
		&cli.BoolFlag{Name: "stage", Usage: "keep every change aside until it is applied", Category: workspaceCategory, DisableDefaultText: true},
		&cli.StringSliceFlag{Name: "allow-net", Usage: "allow connections to `HOST`, or HOST:PORT", Category: workspaceCategory},
		&cli.StringSliceFlag{Name: "limit", Usage: "limit a sandbox's memory, processes, cpu, disk or time, as `KEY=VALUE`", Category: workspaceCategory},
		&cli.StringSliceFlag{Name: "mask", Usage: "show the dotenv files that match `PATTERN` with stand-ins for their values", Category: workspaceCategory, KeepSpace: true},
		&cli.StringSliceFlag{Name: "credential", Usage: "give a variable a stand-in that works at one host: `NAME@HOST`", Category: workspaceCategory},
		&cli.StringSliceFlag{Name: "preset", Usage: "add the preset `NAME`", Category: workspaceCategory},
		&cli.BoolFlag{
			Name: "no-presets", Usage: "drop the default presets, and the file's", Category: workspaceCategory, DisableDefaultText: true,
		},
	)
	for _, flag := range ruleFlags {
		flags = append(flags, &cli.StringSliceFlag{
			Name: ruleFlagName(flag.effect), Usage: flag.usage, Category: workspaceCategory, KeepSpace: true,
		})
	}
	return append(flags, permissionFlags()...)
}

// identityFlags is for a command that only needs to find a workspace. It takes all of
// workspaceFlags, so that one set can be given to every command, but its help leaves out the idle ones.
func identityFlags(own ...cli.Flag) []cli.Flag {
	flags := workspaceFlags(own...)
	for i, flag := range flags {
		if i >= len(own) && !slices.Contains([]string{"C", "f", "name"}, flag.Names()[0]) {
			flags[i] = unlisted{flag.(cli.DocGenerationFlag)}
		}
	}
	return flags
}

// An unlisted flag is not in the help, since the library lists only a cli.VisibleFlag.
type unlisted struct{ cli.DocGenerationFlag }

// The library spells a repeatable flag "--hide PATTERN [ --hide PATTERN ]", which doubles the width of the help.
func init() {
	spell := cli.FlagStringer
	cli.FlagStringer = func(flag cli.Flag) string {
		names, usage, _ := strings.Cut(spell(flag), "\t")
		names, _, repeats := strings.Cut(names, " [ ")
		if _, isList := flag.(*cli.GenericFlag); repeats || isList {
			usage += " (repeatable)"
		}
		return names + "\t" + usage
	}
}

// workspaceOptions reads workspaceFlags.
func workspaceOptions(c *cli.Context) assembly.Options {
	opts := assembly.Options{
		Dir: c.String("C"), File: c.String("f"), Profile: c.String("profile"), Name: c.String("name"), Stage: c.Bool("stage"),
		Presets: c.StringSlice("preset"), NoPresets: c.Bool("no-presets"), AllowNet: c.StringSlice("allow-net"), AskWait: c.Duration("ask-wait"),
	}
	opts.Limits, opts.NoStage = c.StringSlice("limit"), c.IsSet("stage") && !opts.Stage
	opts.Credentials, opts.Masks = c.StringSlice("credential"), c.StringSlice("mask")
	opts.PermissionMode, opts.PermissionRules = permission.Mode(c.String("permission-mode")), permissionRules(c)
	for _, flag := range ruleFlags {
		name := ruleFlagName(flag.effect)
		for _, pattern := range c.StringSlice(name) {
			opts.Rules = append(opts.Rules, rules.PathRule{Effect: flag.effect, Pattern: pattern, Source: "--" + name})
		}
	}
	return opts
}

// workingOptions is workspaceOptions for a command that runs lines, and so needs a HOME.
func workingOptions(c *cli.Context) assembly.Options {
	opts := workspaceOptions(c)
	opts.Home, opts.Command = true, typed(c)
	return opts
}

// typed returns a command as a list of runs shows it. The flags are left out, since one may set a secret.
func typed(c *cli.Context) []string {
	words := []string{c.Command.Name}
	if c.IsSet("c") {
		words = append(words, "-c", c.String("c"))
	}
	return append(words, c.Args().Slice()...)
}

// lookingOptions is workspaceOptions for a command that changes nothing.
func lookingOptions(c *cli.Context) assembly.Options { return workspaceOptions(c).Looking() }

// identity reads identityFlags.
func identity(c *cli.Context) assembly.Identity {
	return assembly.Identity{Dir: c.String("C"), File: c.String("f"), Name: c.String("name")}
}
