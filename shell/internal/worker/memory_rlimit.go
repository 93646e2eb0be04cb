//go:build linux && !race

package worker

import (
	"fmt"
	"os"
	"syscall"
)

func capMemory(memory uint64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	capped := min(limit.Cur, memory)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: capped, Max: capped})
}

// reservedMemory returns what already counts against the limit: mostly address space that Go has
// set aside and will never touch.
func reservedMemory() uint64 {
	var other, pages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &other, &other, &other, &other, &other, &pages); err != nil {
		return 0
	}
	return pages * uint64(os.Getpagesize())
}
