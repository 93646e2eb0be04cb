// Package seccomp assembles and installs filters on system calls.
package seccomp

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. An argument's is that of its low half on a little-endian machine.
const (
	Call = 0
	Arch = 4
	Arg0 = 16
	Arg1 = 24
	Arg2 = 32
)

// X32 is set in the number of each call of the x32 ABI.
const X32 = 0x40000000

// The answers to a call.
const (
	Allow     = unix.SECCOMP_RET_ALLOW
	Forbid    = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	Lack      = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	Terminate = unix.SECCOMP_RET_KILL_PROCESS
)

// Code is a filter, or a part of one.
type Code = []unix.SockFilter

// Filter returns the program that puts each call to the tests in turn, and gives the fallback to one
// that none of them answers.
func Filter(fallback uint32, tests ...Code) (Code, error) {
	var arch uint32
	switch runtime.GOARCH {
	case "amd64":
		arch = unix.AUDIT_ARCH_X86_64
	case "arm64":
		arch = unix.AUDIT_ARCH_AARCH64
	default:
		return nil, fmt.Errorf("there is no filter for %s, only for amd64 and arm64", runtime.GOARCH)
	}
	return slices.Concat(
		// The calls of another ABI have other numbers, and would pass unseen.
		Code{load(Arch), jump(unix.BPF_JEQ, arch, 1, 0), answer(Terminate)},
		Code{load(Call), jump(unix.BPF_JGE, X32, 0, 1), answer(Lack)},
		slices.Concat(tests...), Code{answer(fallback)},
	), nil
}

// Among answers with action if the call, or within [OnCall] the argument, is one of the values.
func Among(action uint32, values ...uint32) Code {
	var code Code
	for i, value := range values {
		code = append(code, jump(unix.BPF_JEQ, value, len(values)-1-i, 0))
	}
	code[len(code)-1].Jf = 1
	return append(code, answer(action))
}

// WithBit answers with action if the argument has the bit.
func WithBit(action, bit uint32) Code { return Code{jump(unix.BPF_JSET, bit, 0, 1), answer(action)} }

// OnCall puts one argument of a call to a test. If that gives no answer, the call goes on to the next.
func OnCall(call, argument uint32, test Code) Code {
	return slices.Concat(Code{jump(unix.BPF_JEQ, call, 0, len(test)+2), load(argument)}, test, Code{load(Call)})
}

// Install binds the calling thread, or what the flags say. Its result is that of seccomp(2).
func Install(code Code, flags uintptr) (int, error) {
	program := &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(program)))
	if errno != 0 {
		return -1, errno
	}
	return int(result), nil
}

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func answer(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// jump skips one number of instructions if the test holds, and another if not.
func jump(test uint16, value uint32, ifSo, ifNot int) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jt: uint8(ifSo), Jf: uint8(ifNot)}
}
