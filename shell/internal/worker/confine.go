package worker

import (
	"fmt"
	"runtime/debug"
	"syscall"
)

const maxStack = 256 << 20

func confine(memory int64) error {
	debug.SetMaxStack(maxStack)
	// Collect seldom while there is room, and hard before the cap is reached.
	debug.SetGCPercent(400)
	debug.SetMemoryLimit(memory / 2)
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return fmt.Errorf("cannot switch off core dumps: %w", err)
	}
	if err := capMemory(memory); err != nil {
		return fmt.Errorf("cannot cap memory: %w", err)
	}
	return dropAccess()
}
