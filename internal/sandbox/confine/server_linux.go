package confine

import (
	"os"

	"golang.org/x/sys/unix"
)

// These are for the server of the FUSE filesystem.

// OpenServed returns the root of that filesystem, which no path inside leads to.
func (b *Box) OpenServed() (*os.File, error) {
	reply, err := b.call(message{Op: opOpenServed}, nil)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(reply.fds[0]), servedAt), nil
}

func (k *keeper) openServed() ([]int, error) {
	fd, err := unix.FcntlInt(uintptr(k.served), unix.F_DUPFD_CLOEXEC, 0)
	return []int{fd}, failed("open the served files", err)
}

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
