package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
)

func init() { register("reload", reloadCommand) }

func reloadCommand() *cli.Command {
	return &cli.Command{
		Name:  "reload",
		Usage: "give the live workspace the configuration as it is now",
		Description: describe("The status is 1 if a part has to wait for the next start. A bad file changes nothing.",
			"$EDITOR mirage.local.yaml && mirage-mount reload"),
		Flags: identityFlags(),
		Action: noOperands(func(c *cli.Context) error {
			if _, err := identity(c).Settings(); err != nil {
				return err
			}
			reloaded, whole, err := reloadLive(c, identity(c))
			switch {
			case err != nil:
				return err
			case reloaded == 0:
				return errors.New("no workspace of this project is live: the next one reads the configuration as it starts")
			case !whole:
				return exitWith(exitFailure)
			}
			return nil
		}),
	}
}

func reloadLive(c *cli.Context, id assembly.Identity) (reloaded int, whole bool, failures error) {
	all, failures := control.FindLive(id)
	whole = true
	for _, live := range all {
		unapplied, err := live.Reload(c.Context)
		if errors.Is(err, control.ErrEnded) {
			continue
		}
		if reloaded++; err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s keeps its old policy: %w", live, err))
			continue
		}
		say("reloaded %s", live)
		for _, what := range unapplied {
			whole = false
			warn("this needs a new start: %s", what)
		}
	}
	return reloaded, whole, failures
}
