package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/preset/survey"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/vfs"
)

func init() {
	register("mount", mountCommand)
	registerCheck("FUSE", checkFUSE)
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
	mountpoint, err := symlink.Real(name)
	if err != nil {
		return err
	}

	dirs, err := state.Find()
	if err != nil {
		return err
	}
	endTurn, err := dirs.TakeTurnAt(mountpoint)
	if err != nil {
		return err
	}
	endTurn = sync.OnceFunc(endTurn)
	defer endTurn()

	// From here on a signal unmounts, even one that comes while the mount is being made.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, endingSignals()...)
	outliveClosedPipes()

	m := &liveMount{mountpoint: mountpoint, parent: parent, endTurn: endTurn, withdraw: func() error { return nil }}
	err = withSession(workspaceOptions(c), func(ws *assembly.Workspace, session *assembly.Session) error {
		return m.serve(ws, session, stop)
	})
	// Unmount waits for the record to go, so that comes after the audit log and our last words.
	status := report(err)
	if err := m.withdraw(); err != nil {
		return err
	}
	return exitWith(status)
}

// A liveMount is the mount that this process serves.
type liveMount struct {
	mountpoint string
	// parent is set in a daemon.
	parent *os.File
	// endTurn lets others mount and unmount there, once they can see that we have.
	endTurn  func()
	withdraw func() error
}

func (m *liveMount) serve(ws *assembly.Workspace, session *assembly.Session, stop <-chan os.Signal) error {
	if err := m.checkOutsideSources(ws); err != nil {
		return err
	}
	server, err := vfs.Mount(session.View(), m.mountpoint, vfs.Options{Root: ws.Root(), Checked: ws.Settings().File.Checked})
	if err != nil {
		return err
	}
	if err := m.announce(ws, session, server); err != nil {
		return errors.Join(err, server.Unmount())
	}
	m.endTurn()
	gone := make(chan struct{})
	go func() {
		server.Wait()
		close(gone)
	}()
	select {
	case <-gone:
		return nil
	case <-stop:
		return server.Unmount()
	}
}

// checkOutsideSources refuses a mount that would show itself, and so wait on itself.
func (m *liveMount) checkOutsideSources(ws *assembly.Workspace) error {
	for _, source := range ws.Backends() {
		backend, ok := source.FS.(interface{ Root() string })
		if !ok {
			continue
		}
		if _, inside := posix.Within(backend.Root(), m.mountpoint); inside {
			return &exitError{exitUsage, fmt.Errorf("the mountpoint %s is inside %s, which the mount would show: choose a directory outside it",
				m.mountpoint, backend.Root())}
		}
	}
	return nil
}

// announce tells the person, status and a waiting parent that the mount is usable.
func (m *liveMount) announce(ws *assembly.Workspace, session *assembly.Session, server *vfs.Server) error {
	settings := ws.Settings()
	instance := state.Instance{
		Name: ws.Name(), Project: settings.Project, Command: "mount", Mountpoint: m.mountpoint, Started: time.Now(),
	}
	instance.Mode, instance.Why = server.Mode()
	withdraw, err := settings.Dirs.Announce(instance)
	if err != nil {
		return err
	}
	m.withdraw = withdraw

	if !settings.WholeTree {
		hidden, spared := survey.Tracked(settings.Project, session.View().Policy().Paths)
		warnList("git will take these files for deleted; "+survey.HiddenButTracked, ws.Root(), hidden)
		warnList(survey.SparedAsTracked, ws.Root(), spared)
	}
	say("mounted %s at %s (%s)", ws.Name(), m.mountpoint, instance.Mode)
	if m.parent == nil {
		return nil
	}
	return leaveParent(m.parent, settings.Dirs.Messages(instance))
}

// checkFUSE makes a real mount, which is the only test that covers every cause.
func checkFUSE() (found string, err error) {
	dir, err := os.MkdirTemp("", program+"-doctor-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	source, mountpoint := filepath.Join(dir, "source"), filepath.Join(dir, "mount")
	if err := errors.Join(os.Mkdir(source, 0o700), os.Mkdir(mountpoint, 0o700)); err != nil {
		return "", err
	}
	backend, err := disk.Open(source)
	if err != nil {
		return "", err
	}
	defer backend.Close()
	opts := assembly.Options{Dir: dir, OnlyMounts: true, Mounts: []mounts.Mount{{Prefix: "/", FS: backend, Mode: mounts.Read}}}
	return "a trial mount works", withSession(opts, func(_ *assembly.Workspace, session *assembly.Session) error {
		server, err := vfs.Mount(session.View(), mountpoint, vfs.Options{})
		if err != nil {
			return err
		}
		_, err = os.ReadDir(mountpoint)
		return errors.Join(err, server.Unmount())
	})
}
