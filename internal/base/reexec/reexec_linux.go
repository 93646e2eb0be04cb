package reexec

import (
	"os"
	"syscall"
)

// From <linux/capability.h>. x/sys has them too, but would be initialised too late.
const capSetPCap, capNetAdmin, capSysAdmin = 8, 12, 21

// self stays right if the binary is replaced or removed while it runs.
const self = "/proc/self/exe"

func executable() (string, error) { return self, nil }

// forkInit starts the first process of new user, mount, PID, IPC and network namespaces.
func forkInit(socket int) (pid int, err error) {
	uid, gid := os.Geteuid(), os.Getegid()
	return syscall.ForkExec(self, []string{string(SandboxInit)}, &syscall.ProcAttr{
		Dir:   "/",
		Env:   []string{"GOMAXPROCS=4"},
		Files: []uintptr{InitSocket: uintptr(socket), 1: uintptr(syscall.Stderr), 2: uintptr(syscall.Stderr)},
		Sys: &syscall.SysProcAttr{
			Setsid:      true,
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWIPC | syscall.CLONE_NEWNET,
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
			AmbientCaps: []uintptr{capSysAdmin, capNetAdmin, capSetPCap},
		},
	})
}
