package main

import (
	"errors"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/vfs"
)

func init() { register("unmount", unmountCommand) }

// exitWait bounds the wait for a daemon, which lives on while a container still has its mount.
const exitWait = 10 * time.Second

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
	mountpoint, err := symlink.Real(name)
	if err != nil {
		return err
	}
	dirs, err := state.Find()
	if err != nil {
		return err
	}
	// A state directory that is full must not keep a mount from going.
	if endTurn, err := dirs.TakeTurnAt(mountpoint); err == nil {
		defer endTurn()
	}
	instance, known, err := dirs.InstanceAt(mountpoint)
	if err != nil {
		return err
	}
	// A restart of the machine leaves the record of a dead mount, and nothing to unmount.
	err = vfs.Unmount(mountpoint)
	if onlyRecord := errors.Is(err, vfs.ErrNotMounted) && known && instance.State == state.Dead; !known || err != nil && !onlyRecord {
		return err
	}

	for deadline := time.Now().Add(exitWait); isRunning(dirs, instance); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			warn("unmounted, but process %d is still at work: if a container has the mount too, end that", instance.PID)
			return nil
		}
	}
	if messages, err := os.ReadFile(dirs.Messages(instance)); err == nil {
		os.Stderr.Write(messages)
	}
	return dirs.Forget(instance)
}

func isRunning(dirs state.Dirs, instance state.Instance) bool {
	now, known, _ := dirs.InstanceAt(instance.Mountpoint)
	return known && now.PID == instance.PID && now.State == state.Running
}
