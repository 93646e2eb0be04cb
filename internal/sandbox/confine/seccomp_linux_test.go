package confine

import (
	"encoding/binary"
	"runtime"
	"testing"

	machine "golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/seccomp"
)

// Without capabilities the kernel refuses many of these calls itself, and another ABI cannot be
// called from Go. So the filter is run here, in an interpreter.
func TestFilter(t *testing.T) {
	code, err := filter(watching{}, false)
	if err != nil {
		t.Skip(err)
	}
	var program []machine.Instruction
	for _, in := range code {
		program = append(program, machine.RawInstruction{Op: in.Code, Jt: in.Jt, Jf: in.Jf, K: in.K}.Disassemble())
	}
	vm, err := machine.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(want, arch, call, arg0, arg1 uint32) {
		t.Helper()
		data := make([]byte, 64)
		for offset, word := range map[int]uint32{seccomp.Arch: arch, seccomp.Call: call, seccomp.Arg0: arg0, seccomp.Arg1: arg1} {
			binary.BigEndian.PutUint32(data[offset:], word) // the interpreter's order
		}
		if got, err := vm.Run(data); uint32(got) != want || err != nil {
			t.Errorf("call %d(%#x, %#x) of the ABI %#x gets %#x, %v; want %#x", call, arg0, arg1, arch, got, err, want)
		}
	}

	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	expect(seccomp.Allow, native, unix.SYS_READ, 0, 0)
	expect(seccomp.Terminate, unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, 0)
	expect(seccomp.Terminate, unix.AUDIT_ARCH_ARM, unix.SYS_READ, 0, 0)
	expect(seccomp.Lack, native, seccomp.X32|unix.SYS_READ, 0, 0)
	expect(seccomp.Forbid, native, unix.SYS_IOCTL, 0, unix.TIOCLINUX)
	expect(seccomp.Allow, native, unix.SYS_CLONE, unix.CLONE_VM|unix.CLONE_THREAD, 0)
	expect(seccomp.Allow, native, unix.SYS_SOCKET, unix.AF_INET, 0)
	for _, call := range []uint32{
		unix.SYS_MOUNT, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN, unix.SYS_FSPICK,
		unix.SYS_FSMOUNT, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_SYSLOG, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	} {
		expect(seccomp.Forbid, native, call, 0, 0)
	}
}
