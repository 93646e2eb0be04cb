package confine

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's is that of its low half on a little-endian machine.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArg0 = 16
	offsetArg1 = 24
)

const (
	x32Calls = 0x40000000

	allow     = unix.SECCOMP_RET_ALLOW
	forbid    = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	lack      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	terminate = unix.SECCOMP_RET_KILL_PROCESS
)

type bpf = []unix.SockFilter

// filter returns the seccomp program for this machine.
func filter(judged bool) (bpf, error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return nil, fmt.Errorf("there is no filter for %s, only for amd64 and arm64", runtime.GOARCH)
	}
	var execs bpf
	if judged {
		execs = among(unix.SECCOMP_RET_USER_NOTIF, unix.SYS_EXECVE, unix.SYS_EXECVEAT)
	}
	return slices.Concat(
		// The calls of another ABI have other numbers, and would pass unseen.
		load(offsetArch), bpf{jump(unix.BPF_JEQ, arch, 1, 0), answer(terminate)},
		load(offsetCall), bpf{jump(unix.BPF_JGE, x32Calls, 0, 1), answer(lack)},
		execs,
		among(forbid,
			// Namespaces and mounts.
			unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
			unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_FSMOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT,
			// What namespaces do not divide: the user's keyrings and the kernel's log.
			unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
			// Large parts of the kernel that builds do not need.
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD),
		// A filter cannot see what these do. Their callers fall back to older calls.
		among(lack, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP),
		onCall(unix.SYS_CLONE, offsetArg0, withBit(forbid, unix.CLONE_NEWUSER)),
		onCall(unix.SYS_UNSHARE, offsetArg0, withBit(forbid, unix.CLONE_NEWUSER)),
		// These type into a terminal.
		onCall(unix.SYS_IOCTL, offsetArg1, among(forbid, unix.TIOCSTI, unix.TIOCLINUX)),
		// This family leads out of a virtual machine, whatever the network namespace.
		onCall(unix.SYS_SOCKET, offsetArg0, among(forbid, unix.AF_VSOCK)),
		bpf{answer(allow)},
	), nil
}

func load(offset uint32) bpf { return bpf{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}} }

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// jump skips one number of instructions if the test holds, and another if not.
func jump(test uint16, value uint32, ifSo, ifNot int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifSo), Jf: uint8(ifNot)}
}

// among answers with action if the loaded word is one of the values.
func among(action uint32, values ...uint32) bpf {
	var code bpf
	for i, value := range values {
		code = append(code, jump(unix.BPF_JEQ, value, len(values)-1-i, 0))
	}
	code[len(code)-1].Jf = 1
	return append(code, answer(action))
}

// withBit answers with action if the loaded word has the bit.
func withBit(action, bit uint32) bpf { return bpf{jump(unix.BPF_JSET, bit, 0, 1), answer(action)} }

// onCall puts one argument of a call to a test, and allows the call if that gives no answer.
func onCall(call, argument uint32, test bpf) bpf {
	return slices.Concat(bpf{jump(unix.BPF_JEQ, call, 0, len(test)+2)}, load(argument), test, bpf{answer(allow)})
}

// installFilter binds the calling thread. If judged, it returns the listener for execve.
func installFilter(judged bool) (listener int, err error) {
	code, err := filter(judged)
	if err != nil {
		return -1, err
	}
	program := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	var flags uintptr
	if judged {
		// A harmless signal must not fail an execve that is being asked about.
		flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	switch errno {
	case 0:
		return int(fd), nil
	case unix.EBUSY:
		return -1, errors.New("another supervisor already listens to this process's calls, so command rules cannot")
	}
	return -1, errno
}
