package testenv

import (
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// NeedSandbox requires what a sandbox needs of the machine. It tries that without our own code,
// so that a fault there fails a test and does not skip it.
func NeedSandbox(t testing.TB) {
	t.Helper()
	if reason := whyNoSandbox(); reason != "" {
		Missing(t, "%s", reason)
	}
}

var whyNoSandbox = sync.OnceValue(func() string {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 || version < 2 {
		return "the kernel lacks Landlock 2"
	}
	trial := exec.Command("sh", "-c", "exec 3<>/dev/fuse; mount -t proc proc /proc")
	trial.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	if output, err := trial.CombinedOutput(); err != nil {
		return "user namespaces with FUSE are not available: " + err.Error() + " " + string(output)
	}
	return ""
})
