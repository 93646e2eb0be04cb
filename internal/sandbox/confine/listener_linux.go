package confine

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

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

// maxWaiting bounds the calls of one program that wait for an answer at a time.
const maxWaiting = 256

// listen answers the calls that a program's filter reports, until its last process has gone.
func (b *Box) listen(fd int, judge Judge, launching <-chan struct{}) {
	listener := os.NewFile(uintptr(fd), "seccomp")
	defer listener.Close()
	_ = unix.IoctlSetInt(fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) // Before Linux 6.6 it is only slower.
	slots := make(chan struct{}, maxWaiting)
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
		decide := func() unix.Errno { return b.decide(n, listener, judge, launching) }
		if n.call != unix.SYS_EXECVE && n.call != unix.SYS_EXECVEAT {
			decide = b.vacation(n)
		}
		if decide == nil {
			n.answer(listener, 0)
			continue
		}
		slots <- struct{}{}
		go func() {
			n.answer(listener, decide())
			<-slots
		}()
	}
}

// answer lets the call go ahead, unless there is an error.
func (n *notification) answer(listener *os.File, errno unix.Errno) {
	reply := response{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	if errno != 0 {
		reply = response{id: n.id, errno: -int32(errno)}
	}
	_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // It may have died.
}

func (n *notification) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", n.pid, name) }

// absolute returns a name that the caller gave beside a descriptor, with its links unresolved.
func (n *notification) absolute(dir int32, name string) string {
	if path.IsAbs(name) {
		return name
	}
	link := "cwd"
	if dir != unix.AT_FDCWD {
		link = "fd/" + strconv.Itoa(int(dir))
	}
	base, _ := os.Readlink(n.proc(link)) // then the call fails by itself
	if name == "" {
		return base
	}
	return base + "/" + name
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
