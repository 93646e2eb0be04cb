package confine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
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

// notification is struct seccomp_notif.
type notification struct {
	id         uint64
	pid, flags uint32
	call       int32
	arch       uint32
	ip         uint64
	args       [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

const (
	maxArgvBytes = 6 << 20 // the most that Linux takes
	// maxJudgments bounds the calls that one program has before its judge at a time.
	maxJudgments = 256
	livenessPoll = 100 * time.Millisecond
)

// serveExecs answers a listener until its last process has gone.
func (b *Box) serveExecs(fd int, judge Judge, launching <-chan struct{}) {
	listener := os.NewFile(uintptr(fd), "seccomp")
	defer listener.Close()
	slots := make(chan struct{}, maxJudgments)
	for {
		ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&unix.POLLHUP != 0 {
			return
		}
		n := new(notification)
		if err := ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(n)); err != nil {
			continue // The caller was interrupted before we got to it.
		}
		slots <- struct{}{}
		go func() {
			defer func() { <-slots }()
			reply := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
			if errno := b.decide(n, listener, judge, launching); errno != 0 {
				reply = response{id: n.id, errno: -int32(errno)}
			}
			_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // It may have died.
		}()
	}
}

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	errno := unix.EINTR
	for errno == unix.EINTR && err == nil {
		err = raw.Control(func(fd uintptr) { _, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)) })
	}
	if err == nil && errno != 0 {
		return errno
	}
	return err
}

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

func (n *notification) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", n.pid, name) }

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
	base, args := e.Dir, n.args[:]
	if n.call == unix.SYS_EXECVEAT {
		if dirfd := int(int32(args[0])); dirfd != unix.AT_FDCWD {
			base, _ = os.Readlink(n.proc("fd/" + strconv.Itoa(dirfd)))
		}
		args = args[1:]
	}
	m := &memory{pid: e.PID, budget: maxArgvBytes}
	if e.Path, err = m.text(args[0]); err != nil {
		return e, err
	}
	if e.Path == "" {
		e.Path = base
	} else if !path.IsAbs(e.Path) {
		e.Path = base + "/" + e.Path
	}
	e.Argv, err = m.texts(args[1])
	return e, err
}
