//go:build linux && !race

package worker

import "syscall"

func capMemory(memory int64) error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	capped := min(limit.Cur, uint64(memory))
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: capped, Max: capped})
}
