package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/limits"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// Probe makes an empty sandbox and runs a program in it, to see whether this machine can.
func Probe() (found string, err error) {
	if err := probe(tryProgram); err != nil {
		return "", diagnose(err)
	}
	version, err := confine.LandlockVersion()
	return fmt.Sprintf("namespaces, FUSE, seccomp and Landlock %d work without root", version), err
}

// ProbeLimits says which limits a sandbox gets by default, and what holds them.
func ProbeLimits() (found string, err error) {
	dirs, err := state.Find()
	if err != nil {
		return "", err
	}
	made := false
	err = probe(func(box *confine.Box, proc *os.Root) (err error) {
		made = true
		found, err = limits.Survey(limits.Sandbox{Box: box, Proc: proc, Written: []string{dirs.State}})
		return err
	})
	if !made {
		return "", errors.New("there is no sandbox to limit")
	}
	return found, err
}

func probe(try func(box *confine.Box, proc *os.Root) error) error {
	box := confine.Start()
	defer box.Close()
	table, err := mounttable.New(mounts.Mount{Prefix: "/tmp", FS: ram.New(0), Mode: mounts.Write})
	if err != nil {
		return err
	}
	device, proc, err := box.Device()
	if err != nil {
		return err
	}
	defer proc.Close()
	server, err := vfs.Serve(dispatcher.New(table, nil).View(dispatcher.Session{}), device, vfs.Options{})
	if err != nil {
		return err
	}
	defer server.Unmount() //nolint:errcheck // It has no mountpoint, and so cannot fail.
	defer box.Close()
	if err := box.Build([]confine.Entry{{Kind: confine.Served, Path: "/tmp", Writable: true}}); err != nil {
		return err
	}
	return try(box, proc)
}

func tryProgram(box *confine.Box, _ *os.Root) error {
	process, err := box.Run(confine.Program{Args: []string{"/bin/sh", "-c", "echo >probe"}, Dir: "/tmp"})
	if err != nil {
		return err
	}
	status, err := await(context.Background(), process)
	if err == nil && status != 0 {
		err = fmt.Errorf("/bin/sh could not write a file in the sandbox, and ended with status %d", status)
	}
	return err
}
