package main

import (
	"os"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
)

func init() { register("unmount", unmountCommand) }

func unmountCommand() *cli.Command {
	return &cli.Command{
		Name:      "unmount",
		Usage:     "remove a mount, also one whose process is dead",
		ArgsUsage: "MOUNTPOINT",
		Description: describe("It returns once the audit log is complete, and prints what the daemon had to say.",
			"mirage-mount unmount /tmp/ws"),
		Action: unmount,
	}
}

func unmount(c *cli.Context) error {
	name, err := operand(c)
	if err != nil {
		return err
	}
	left, err := assembly.Unmount(name)
	if left.Lingering != 0 {
		warn("unmounted, but process %d is still at work: if a container has the mount too, end that", left.Lingering)
	}
	os.Stderr.Write(left.Messages)
	return err
}
