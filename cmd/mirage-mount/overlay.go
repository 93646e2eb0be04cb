package main

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/screen"
)

// withOverlay brings the approval screen up over whatever use runs, if that has a terminal.
func withOverlay[T any](ws *assembly.Workspace, use func() (T, error)) (T, error) {
	if !onTerminal() {
		return use()
	}
	stop := screen.Overlay(ws.Asks(), func(show func(screen.Options) error) error {
		group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
		if err == nil && group != unix.Getpgrp() {
			return errors.New("this job is in the background")
		}
		giveBack := borrowTerminal()
		defer giveBack()
		return show(screen.Options{Input: os.Stdin, Output: os.Stdout, Root: ws.Root()})
	})
	defer func() {
		if err := stop(); err != nil {
			warn("asks were refused as pending, since the approval screen could not come up: %v", err)
		}
	}()
	return use()
}
