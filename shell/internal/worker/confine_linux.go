package worker

import (
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/seccomp"
)

// dropAccess leaves every thread only the system calls that compute and use open descriptors. None
// of them takes a path, an address or another process, so this needs no Landlock or namespace.
func dropAccess() error {
	filter, err := seccomp.Filter(seccomp.Forbid,
		seccomp.Among(seccomp.Allow,
			unix.SYS_READ, unix.SYS_WRITE, unix.SYS_FUTEX, unix.SYS_EPOLL_PWAIT, unix.SYS_RECVMSG, unix.SYS_NANOSLEEP,
			unix.SYS_PREAD64, unix.SYS_LSEEK, unix.SYS_FSTAT, unix.SYS_CLOSE, unix.SYS_SHUTDOWN,
			unix.SYS_EPOLL_CREATE1, unix.SYS_EPOLL_CTL, unix.SYS_EVENTFD2,
			unix.SYS_MMAP, unix.SYS_MUNMAP, unix.SYS_MPROTECT, unix.SYS_MADVISE,
			unix.SYS_RT_SIGACTION, unix.SYS_RT_SIGPROCMASK, unix.SYS_RT_SIGRETURN, unix.SYS_SIGALTSTACK, unix.SYS_RESTART_SYSCALL,
			unix.SYS_SCHED_YIELD, unix.SYS_GETPID, unix.SYS_GETPPID, unix.SYS_GETTID, unix.SYS_EXIT, unix.SYS_EXIT_GROUP,
			unix.SYS_CLOCK_GETTIME, unix.SYS_GETTIMEOFDAY, unix.SYS_GETRANDOM, unix.SYS_GETRUSAGE,
			// The C library's, in a program that was built with cgo.
			unix.SYS_BRK, unix.SYS_RSEQ, unix.SYS_SET_ROBUST_LIST, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_SCHED_GETAFFINITY),
		seccomp.OnCall(unix.SYS_FCNTL, seccomp.Arg1, seccomp.Among(seccomp.Allow, unix.F_GETFD, unix.F_GETFL, unix.F_SETFL)),
		seccomp.OnCall(unix.SYS_TGKILL, seccomp.Arg0, seccomp.Among(seccomp.Allow, uint32(os.Getpid()))),
		seccomp.OnCall(unix.SYS_PRLIMIT64, seccomp.Arg0, seccomp.Among(seccomp.Allow, 0)),
		seccomp.OnCall(unix.SYS_CLONE, seccomp.Arg0, seccomp.WithBit(seccomp.Allow, unix.CLONE_THREAD)),
		// A filter cannot see its flags. The C library falls back to clone.
		seccomp.Among(seccomp.Lack, unix.SYS_CLONE3),
	)
	if err != nil {
		return err
	}
	runtime.LockOSThread() // the filter spreads from the thread that gave up new privileges
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("cannot give up new privileges: %w", err)
	}
	unbound, err := seccomp.Install(filter, unix.SECCOMP_FILTER_FLAG_TSYNC)
	if err != nil {
		return fmt.Errorf("cannot install a seccomp filter: %w: use a kernel, container or emulator that has them", err)
	}
	if unbound != 0 {
		return fmt.Errorf("thread %d has a seccomp filter of its own", unbound)
	}
	return nil
}
