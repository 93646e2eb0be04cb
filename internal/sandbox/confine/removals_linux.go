package confine

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/oldcall"
	"github.com/mirage-mount/mirage-mount/internal/base/seccomp"
)

// The kernel neither moves nor removes a mount point, and the FUSE server hears nothing of the attempt. So those calls wait
// for the supervisor, which can first take the bind away. No verdict rests on this: the call goes on to the FUSE server.

// A Landlord has directories bound that programs may move or remove.
type Landlord interface {
	// HasOneCalled reports whether one of them has this last name. It is asked at each such call.
	HasOneCalled(base string) bool
	// Vacate precedes a call that takes the name from a directory, and with toRemove destroys that. The call fails with the result.
	Vacate(dir string, toRemove bool) unix.Errno
}

// ReportRemovalsTo applies to the programs that are started from now on, if [Box.CanListen].
func (b *Box) ReportRemovalsTo(l Landlord) { b.landlord = l }

// CanListen is false where another supervisor already listens to system calls, as on WSL2.
func (b *Box) CanListen() bool {
	_, err := b.call(message{Op: opCanListen}, nil)
	return err == nil
}

func removalCalls() seccomp.Code {
	const notify = unix.SECCOMP_RET_USER_NOTIF
	return slices.Concat(
		seccomp.Among(notify, oldcall.Rmdir, oldcall.Rename, unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2),
		seccomp.OnCall(unix.SYS_UNLINKAT, seccomp.Arg2, seccomp.WithBit(notify, unix.AT_REMOVEDIR)),
	)
}

// An operand is a name that a call takes from its directory.
type operand struct {
	dir      int32
	address  uint64
	toRemove bool
}

func (n *notification) operands() []operand {
	const here = unix.AT_FDCWD
	a := n.args
	switch n.call {
	case oldcall.Rmdir:
		return []operand{{here, a[0], true}}
	case unix.SYS_UNLINKAT:
		return []operand{{int32(a[0]), a[1], true}}
	case oldcall.Rename:
		return []operand{{here, a[1], true}, {here, a[0], false}}
	case unix.SYS_RENAMEAT:
		a[4] = 0
	}
	from := operand{int32(a[0]), a[1], false}
	if a[4]&unix.RENAME_NOREPLACE != 0 {
		return []operand{from}
	}
	return []operand{{int32(a[2]), a[3], a[4]&unix.RENAME_EXCHANGE == 0}, from}
}

// vacation returns what has to precede a call, or nil for nearly all of them.
func (b *Box) vacation(n *notification) func() unix.Errno {
	var steps []func() unix.Errno
	m := &memory{pid: int(n.pid), budget: 3 * unix.PathMax}
	for _, o := range n.operands() {
		name, _ := m.text(o.address) // then the call fails by itself
		if dir, base := path.Split(strings.TrimRight(name, "/")); b.landlord.HasOneCalled(base) {
			steps = append(steps, func() unix.Errno {
				reply, _ := b.call(message{Op: opRealPath, Path: n.absolute(o.dir, dir)}, nil) // likewise
				return b.landlord.Vacate(path.Join(reply.Path, base), o.toRemove)
			})
		}
	}
	if steps == nil {
		return nil
	}
	return func() (errno unix.Errno) {
		for i := 0; i < len(steps) && errno == 0; i++ {
			errno = steps[i]()
		}
		return errno
	}
}
