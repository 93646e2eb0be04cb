package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/front/screen"
)

func init() { register("approve", approveCommand) }

func approveCommand() *cli.Command {
	return &cli.Command{
		Name:  "approve",
		Usage: "answer asks on a full screen, with the diff of each",
		Description: describe("While it is open, calls are held for your answer instead of refused.\n"+whichWorkspaces,
			"mirage-mount approve"),
		Flags:  identityFlags(),
		Action: noOperands(approve),
	}
}

func onTerminal() bool { return term.IsTerminal(unix.Stdin) && term.IsTerminal(unix.Stdout) }

func approve(c *cli.Context) error {
	if !onTerminal() {
		return usageError(c, "the screen needs a terminal: without one, use asks, allow and reject")
	}
	live, err := control.NewLookout(identity(c))
	if err != nil {
		return err
	}
	opts := screen.Options{Input: os.Stdin, Output: os.Stdout}
	if settings, err := identity(c).Settings(); err == nil {
		opts.Root = settings.Project
	}
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	withdraw, err := live.Announce()
	if err != nil {
		return err
	}
	defer withdraw()
	return screen.Approve(ctx, &control.Desk{Find: live.Find}, opts)
}
