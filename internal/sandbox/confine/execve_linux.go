package confine

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

// An Exec is a process's attempt to execute a file. The process could change its memory
// after we have read it, so a judgment on this guides a program and does not bind one.
type Exec struct {
	// Path is absolute in the sandbox, with links unresolved.
	Path string
	Argv []string
	Dir  string
	// PID is the calling thread as the supervisor's namespace numbers it.
	PID int
}

// A Judge reports whether an execve may go ahead; if not, it fails with EACCES. It is called
// concurrently, and only for files that exist. The context ends if the process dies.
type Judge func(context.Context, Exec) bool

const (
	maxArgvBytes = 6 << 20 // the most that Linux takes
	livenessPoll = 100 * time.Millisecond
)

func (b *Box) decide(n *notification, listener *os.File, judge Judge, launching <-chan struct{}) unix.Errno {
	select {
	case <-launching:
	default:
		if n.fromInit() {
			return 0
		}
	}
	attempt, err := n.read()
	waiting := func() bool { return ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)) == nil }
	if err != nil {
		return unix.EACCES
	}
	if !waiting() { // If it is not waiting, the id may be another process's by now.
		return unix.EACCES
	}
	if n.call == unix.SYS_EXECVE && b.isMissing(attempt.Path) {
		return unix.ENOENT
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	watch := time.AfterFunc(livenessPoll, func() {
		for ctx.Err() == nil && waiting() {
			time.Sleep(livenessPoll)
		}
		cancel()
	})
	defer watch.Stop()
	if !judge(ctx, attempt) {
		return unix.EACCES
	}
	return 0
}

// fromInit reports whether this is the init's own fork, starting the program that the
// supervisor asked for.
func (n *notification) fromInit() bool {
	commandLine, err := os.ReadFile(n.proc("cmdline"))
	return err == nil && string(commandLine) == string(reexec.SandboxInit)+"\x00"
}

// isMissing spares the judge the misses of a search along PATH. The init looks, since this
// process serves the FUSE mount and must never wait for it.
func (b *Box) isMissing(name string) bool {
	if strings.HasPrefix(name, "/proc/") || strings.HasPrefix(name, "/dev/") {
		return false // These lead elsewhere for each process.
	}
	_, err := b.LookPath(name, "", "/")
	return errors.Is(err, unix.ENOENT)
}

func (n *notification) read() (e Exec, err error) {
	e.PID = int(n.pid)
	if e.Dir, err = os.Readlink(n.proc("cwd")); err != nil {
		return e, err
	}
	dir, args := int32(unix.AT_FDCWD), n.args[:]
	if n.call == unix.SYS_EXECVEAT {
		dir, args = int32(args[0]), args[1:]
	}
	m := &memory{pid: e.PID, budget: maxArgvBytes}
	if e.Path, err = m.text(args[0]); err != nil {
		return e, err
	}
	e.Path = n.absolute(dir, e.Path)
	e.Argv, err = m.texts(args[1])
	return e, err
}
