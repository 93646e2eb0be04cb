package main

import (
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/stdio"
)

// borrowTerminal keeps the keys that were meant for a program from the screen, and the other way round.
func borrowTerminal() (giveBack func()) {
	discardTyped := func() { _ = unix.IoctlSetInt(unix.Stdin, unix.TCFLSH, unix.TCIFLUSH) } // the screen also waits for a pause
	resume := stdio.Borrow()
	discardTyped()
	return func() {
		discardTyped()
		resume()
	}
}
