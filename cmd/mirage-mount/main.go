// Command mirage-mount gives AI agents one workspace in which every file call, command and
// connection is judged.
//
// This package holds flags and printing only. Each subcommand has a file of its own, which
// calls register from its init function.
package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	_ "github.com/mirage-mount/mirage-mount/internal/base/reexec/early"
	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
)

const program = "mirage-mount"

// version is set by the linker for a release.
var version string

// commands holds the functions that make the subcommands, since making all takes a millisecond.
var commands = map[string]func() *cli.Command{}

func register(name string, command func() *cli.Command) { commands[name] = command }

func main() {
	collectLessOften()
	keepASpareThread()
	needed := slices.Collect(maps.Values(commands))
	if len(os.Args) > 1 && os.Args[1] != "completion" && commands[os.Args[1]] != nil {
		needed = []func() *cli.Command{commands[os.Args[1]]}
	}
	if called, err := helpGit(os.Args); called {
		os.Exit(report(err))
	}
	if len(os.Args) > 1 && belongsOutside(os.Args[1]) {
		os.Exit(report(fmt.Errorf("this is the sandbox, from which its workspace cannot be managed: run %q outside", program+" "+os.Args[1])))
	}
	app := newApp(needed)
	err := app.Run(flagsFirst(app, os.Args))
	os.Exit(report(cmp.Or(err, stdout.failure)))
}

// belongsOutside spares a person the empty answer that the sandbox's own state directory would give.
func belongsOutside(command string) bool {
	managing := strings.Fields("allow apply approve asks diff discard exec home log reject reload report review rollback runs stages status suggest trust undo")
	if !slices.Contains(managing, command) {
		return false
	}
	ours, err := os.Stat(hostview.OwnProgram)
	self, _ := os.Stat("/proc/self/exe") // nil is the same as no file
	return err == nil && os.SameFile(ours, self)
}

func newApp(makers []func() *cli.Command) *cli.App {
	app := &cli.App{
		Name:    program,
		Usage:   "a workspace for AI agents in which every file call, command and connection is judged",
		Version: buildVersion(),
		Description: describe(`Start in a project's directory. Run "mirage-mount COMMAND --help" for the flags of a command.`,
			"mirage-mount run -- claude", "mirage-mount report", "mirage-mount rollback"),
		Writer:                    stdout,
		Commands:                  build(makers),
		DisableSliceFlagSeparator: true, // a comma belongs to the pattern {a,b}
		ExitErrHandler:            func(*cli.Context, error) {},
		OnUsageError:              flagError,
	}
	app.CustomAppHelpTemplate, app.ExtraInfo = overview, func() map[string]string { return map[string]string{"commands": listCommands(app)} }
	app.Action = func(c *cli.Context) error { return chooseFrom(c, app.VisibleCommands()) }
	return app
}

// build makes commands and gives them what all have in common.
func build(makers []func() *cli.Command) []*cli.Command {
	var list []*cli.Command
	for _, newCommand := range makers {
		command := newCommand()
		command.HideHelpCommand = true // "help" may be the name of a file
		if command.OnUsageError == nil {
			command.OnUsageError = flagError
		}
		list = append(list, command)
	}
	slices.SortFunc(list, func(a, b *cli.Command) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

// chooseFrom is the action of a command that needs one of its subcommands.
func chooseFrom(c *cli.Context, choices []*cli.Command) error {
	var names []string
	for _, choice := range choices {
		names = append(names, choice.Name)
	}
	if !c.Args().Present() {
		return usageError(c, "a command is missing: %s", suggest.Fix("", names))
	}
	return usageError(c, "unknown command %q: %s", c.Args().First(), suggest.Fix(c.Args().First(), names))
}

// describe makes the description of a command, which always ends in an example.
func describe(text string, examples ...string) string {
	text += "\n\nExample:"
	for _, example := range examples {
		text += "\n  " + example
	}
	return text
}

func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return cmp.Or(version, "(devel)")
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(version, info.Main.Version, "(devel)"), info.GoVersion)
}
