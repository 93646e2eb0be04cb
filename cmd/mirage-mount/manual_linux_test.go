package main

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
)

func everyCommand(commands []*cli.Command) (all []*cli.Command) {
	for _, command := range commands {
		all = slices.Concat(all, []*cli.Command{command}, everyCommand(command.Subcommands))
	}
	return all
}

// parseOnly takes a command line as main does, but runs no command.
func parseOnly(args []string) error {
	app := newApp(slices.Collect(maps.Values(commands)))
	for _, command := range everyCommand(app.Commands) {
		if len(command.Subcommands) == 0 {
			command.Action = func(*cli.Context) error { return nil }
		}
	}
	return app.Run(flagsFirst(app, args))
}

// checkCalls checks the command and the flags of each call of ours in a script.
func checkCalls(t *testing.T, place, script string) {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), place)
	if err != nil {
		t.Fatal(err)
	}
	for node := range syntax.Preorder(file) {
		call, isCall := node.(*syntax.CallExpr)
		if !isCall {
			continue
		}
		if at := slices.IndexFunc(call.Args, func(word *syntax.Word) bool { return word.Lit() == program }); at >= 0 {
			args, err := expand.Fields(nil, call.Args[at:]...)
			if err == nil {
				err = parseOnly(args)
			}
			if err != nil {
				t.Errorf("%s: %q: %v", place, args, err)
			}
		}
	}
}

func TestEveryHelpHasAnExampleThatParses(t *testing.T) {
	app := newApp(slices.Collect(maps.Values(commands)))
	for _, command := range append(everyCommand(app.Commands), &cli.Command{Name: app.Name, Usage: app.Usage, Description: app.Description}) {
		_, example, _ := strings.Cut(command.Description, "Example:")
		if !command.Hidden && (command.Usage == "" || !strings.Contains(example, program)) {
			t.Errorf("%s lacks a summary or an example", command.Name)
		}
		checkCalls(t, command.Name+" --help", example)
	}
	if parseOnly([]string{program, "explain", "read", "--hid", "x"}) == nil {
		t.Error("a mistyped flag passes")
	}
}

// These are the examples that need an agent, a container or a CI service, and so cannot be run.
func TestRecipesInTheManualParse(t *testing.T) {
	for _, block := range manual.Blocks(t, "../..", "sh") {
		checkCalls(t, block.Place, block.Text)
	}
	for _, workflow := range manual.Blocks(t, "../..", "yml") {
		for _, step := range regexp.MustCompile(` run: (.*)`).FindAllStringSubmatch(workflow.Text, -1) {
			checkCalls(t, workflow.Place, step[1])
		}
	}
}

func TestTheManualNamesEveryCommandAndFlag(t *testing.T) {
	pages := manual.Pages(t, "../..")
	all := strings.Join(slices.Collect(maps.Values(pages)), "\n")
	for _, command := range newApp(slices.Collect(maps.Values(commands))).VisibleCommands() {
		if !strings.Contains(pages["docs/cli.md"], "`"+command.Name) {
			t.Errorf("docs/cli.md lacks %s", command.Name)
		}
	}
	for _, command := range everyCommand(newApp(slices.Collect(maps.Values(commands))).Commands) {
		for _, flag := range command.VisibleFlags() {
			if name := dashed(flag.Names()[0]); !regexp.MustCompile(name + `[^\w-]`).MatchString(all) {
				t.Errorf("the manual lacks %s %s", command.Name, name)
			}
		}
	}
}
