package worker

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

const maxStack = 256 << 20

func confine() error {
	if err := syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}); err != nil {
		return fmt.Errorf("cannot switch off core dumps: %w", err)
	}
	closeInherited()
	if err := dropAccess(); err != nil {
		return fmt.Errorf("it runs no line unconfined: %w", err)
	}
	return nil
}

// limitMemory lets the process use so much memory beyond what it had at the start.
func limitMemory(baseline uint64, memory int64) error {
	debug.SetMaxStack(maxStack)
	// Collect seldom while there is room, and hard before the cap is reached.
	debug.SetGCPercent(200)
	debug.SetMemoryLimit(memory / 2)
	if err := capMemory(baseline + uint64(memory)); err != nil {
		return fmt.Errorf("cannot cap memory: %w", err)
	}
	return nil
}

// closeInherited closes what the parent's own parent left open, which the filter would let it use.
// Whatever Go has opened here is close-on-exec.
func closeInherited() {
	open, _ := os.ReadDir("/dev/fd") // without it there is no way to know
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if fd > reexec.WorkerSocket && err == nil && flags&unix.FD_CLOEXEC == 0 {
			unix.Close(fd)
		}
	}
}
