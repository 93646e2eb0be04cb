package main

import (
	"os"
	"os/signal"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() {
	register("mount", mountCommand)
	registerCheck("FUSE", assembly.ProbeFUSE)
}

func mountCommand() *cli.Command {
	return &cli.Command{
		Name:      "mount",
		Usage:     "show the workspace at an empty directory, for any program to use",
		ArgsUsage: "MOUNTPOINT",
		Description: describe("It runs until it is unmounted or interrupted. A mount is a filtered view, not a\n"+
			"sandbox: a process can still name the original directory.",
			`mkdir /tmp/ws && mirage-mount mount --daemon --hide '.env*' --deny-write go.sum /tmp/ws`),
		Flags: workspaceFlags(&cli.BoolFlag{
			Name: "daemon", Usage: "go on in the background, and return once the mount is usable", DisableDefaultText: true,
		}),
		Action: mount,
	}
}

func mount(c *cli.Context) error {
	name, err := operand(c)
	if err != nil {
		return err
	}
	parent := waitingParent()
	if c.Bool("daemon") && parent == nil {
		return startDaemon()
	}
	at, err := assembly.Reserve(name)
	if err != nil {
		return err
	}
	// From here on a signal unmounts, even one that comes while the mount is being made.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, endingSignals()...)
	outliveClosedPipes()

	opts := workspaceOptions(c)
	opts.Command = typed(c)
	status := report(withSession(opts, func(ws *assembly.Workspace, session *assembly.Session) error {
		return at.Serve(session, stop, func() error { return sayMounted(ws, session, at.Instance, parent) })
	}))
	if err := at.Close(); err != nil {
		return err
	}
	return exitWith(status)
}

// sayMounted tells the person, and a daemon's waiting parent, that the mount is usable.
func sayMounted(ws *assembly.Workspace, session *assembly.Session, instance state.Instance, parent *os.File) error {
	settings := ws.Settings()
	warnOfTrackedSecrets(ws, session)
	say("mounted %s at %s (%s)", ws.Name(), instance.Mountpoint, instance.Mode)
	if parent == nil {
		return nil
	}
	return leaveParent(parent, settings.Dirs.Messages(instance))
}
