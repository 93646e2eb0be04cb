package main

import (
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

func TestEveryHelpHasAnExample(t *testing.T) {
	var check func(commands []*cli.Command)
	check = func(commands []*cli.Command) {
		for _, command := range commands {
			_, example, _ := strings.Cut(command.Description, "Example:")
			if !command.Hidden && (command.Usage == "" || !strings.Contains(example, program)) {
				t.Errorf("%s lacks a summary or an example", command.Name)
			}
			check(command.Subcommands)
		}
	}
	check(newApp().Commands)
}

func TestAWrappingCommandKeepsItsFailuresApartFromTheChilds(t *testing.T) {
	for err, want := range map[error]int{
		nil:                         exitOK,
		exitWith(2):                 2,
		errors.New("its own"):       exitOwnFailure,
		config.Errorf("f:1", "bad"): exitOwnFailure,
	} {
		command := wrapping(&cli.Command{Name: "wrapper", Action: func(*cli.Context) error { return err }})
		if got := report(command.Action(cli.NewContext(nil, &flag.FlagSet{}, nil))); got != want {
			t.Errorf("%v: status %d, want %d", err, got, want)
		}
	}
}
