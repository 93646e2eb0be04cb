package main

import (
	"errors"
	"flag"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/config"
)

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

func TestEachCommandIsRegisteredUnderItsName(t *testing.T) {
	for name, newCommand := range commands {
		if made := newCommand(); made.Name != name {
			t.Errorf("%s is registered as %s", made.Name, name)
		}
	}
}

func TestTheHelpListsEachCommandOnce(t *testing.T) {
	list := listCommands(newApp(slices.Collect(maps.Values(commands))))
	for name, newCommand := range commands {
		if n := strings.Count(list, "\n   "+name+" "); n != 1 && !newCommand().Hidden {
			t.Errorf("%s is listed %d times", name, n)
		}
	}
}
