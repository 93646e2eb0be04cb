package confine

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/seccomp"
)

// watching says which calls wait for the supervisor.
type watching struct{ execs, removals bool }

// filter returns the seccomp program for this machine.
func filter(watch watching, pinned bool) (seccomp.Code, error) {
	var execs, removals, moves seccomp.Code
	if watch.removals {
		removals = removalCalls()
	}
	if watch.execs {
		execs = seccomp.Among(unix.SECCOMP_RET_USER_NOTIF, unix.SYS_EXECVE, unix.SYS_EXECVEAT)
	}
	if pinned { // The call succeeds and does nothing, since some programs insist on placing their threads.
		moves = seccomp.Among(unix.SECCOMP_RET_ERRNO, unix.SYS_SCHED_SETAFFINITY)
	}
	return seccomp.Filter(seccomp.Allow,
		execs, removals, moves,
		seccomp.Among(seccomp.Forbid,
			// Namespaces and mounts.
			unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_FSMOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
			// What namespaces do not divide: the user's keyrings and the kernel's log.
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
			// Large parts of the kernel that builds do not need.
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD),
		// A filter cannot see what these do. Their callers fall back to older calls.
		seccomp.Among(seccomp.Lack, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP),
		seccomp.OnCall(unix.SYS_CLONE, seccomp.Arg0, seccomp.WithBit(seccomp.Forbid, unix.CLONE_NEWUSER)),
		seccomp.OnCall(unix.SYS_UNSHARE, seccomp.Arg0, seccomp.WithBit(seccomp.Forbid, unix.CLONE_NEWUSER)),
		// These type into a terminal.
		seccomp.OnCall(unix.SYS_IOCTL, seccomp.Arg1, seccomp.Among(seccomp.Forbid, unix.TIOCSTI, unix.TIOCLINUX)),
		// This family leads out of a virtual machine, whatever the network namespace.
		seccomp.OnCall(unix.SYS_SOCKET, seccomp.Arg0, seccomp.Among(seccomp.Forbid, unix.AF_VSOCK)),
	)
}

// installFilter binds the calling thread. If any call is watched, it returns the listener.
func installFilter(watch watching, pinned bool) (listener int, err error) {
	code, err := filter(watch, pinned)
	if err != nil {
		return -1, err
	}
	var flags uintptr
	if watch != (watching{}) {
		// A harmless signal must not fail a call that is being asked about.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	listener, err = seccomp.Install(code, flags)
	if errors.Is(err, unix.EBUSY) {
		return -1, errors.New("another supervisor already listens to this process's calls, so command rules cannot")
	}
	return listener, err
}

// tryListening fails if no filter can have a listener. It tries on a thread that then ends.
func tryListening() error {
	if mode, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); mode == 0 && err == nil {
		return nil
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		listener, err := installFilter(watching{removals: true}, false)
		if err == nil {
			unix.Close(listener)
		}
		result <- err
	}()
	return <-result
}
