package confine

import (
	"os"

	"golang.org/x/sys/unix"
)

// OpenProcess returns a pidfd for the process that has the given id inside.
func (b *Box) OpenProcess(pid int) (*os.File, error) {
	reply, err := b.call(message{Op: opOpenProcess, PID: pid}, nil)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(reply.fds[0]), "pidfd"), nil
}

func openProcess(pid int) ([]int, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	return []int{fd}, failed("open a process", err)
}
