package wire

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Pair returns the two ends of a new connection.
func Pair() (near, far *os.File, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	unix.CloseOnExec(fds[0])
	unix.CloseOnExec(fds[1])
	near, nearErr := Adopt(fds[0])
	far, farErr := Adopt(fds[1])
	if err := errors.Join(nearErr, farErr); err != nil {
		near.Close()
		far.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// Adopt takes over a socket so that closing it interrupts whoever waits on it.
func Adopt(fd int) (*os.File, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("fcntl", err)
	}
	return os.NewFile(uintptr(fd), "shell socket"), nil
}

// sendWithFile writes data, with a copy of the file's descriptor on its first byte.
func sendWithFile(socket *os.File, data []byte, file *os.File) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	rights := unix.UnixRights(int(file.Fd()))
	var sent int
	var sendErr error
	if err := raw.Write(func(fd uintptr) bool {
		for sendErr = unix.EINTR; errors.Is(sendErr, unix.EINTR); {
			sent, sendErr = unix.SendmsgN(int(fd), data, rights, nil, 0)
		}
		return !errors.Is(sendErr, unix.EAGAIN)
	}); err != nil {
		return err
	}
	if sendErr != nil || sent == len(data) {
		return sendErr
	}
	_, err = socket.Write(data[sent:])
	return err
}

// A fileReceiver reads a socket and keeps the descriptors that come with the bytes.
type fileReceiver struct {
	socket  *os.File
	control [64]byte
	fds     []int
}

func (r *fileReceiver) Read(p []byte) (n int, err error) {
	raw, err := r.socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	var controlSize, flags int
	if waitErr := raw.Read(func(fd uintptr) bool {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, controlSize, flags, _, err = unix.Recvmsg(int(fd), p, r.control[:], 0)
		}
		return !errors.Is(err, unix.EAGAIN)
	}); waitErr != nil {
		return 0, waitErr
	}
	switch {
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	case flags&unix.MSG_CTRUNC != 0:
		return 0, unix.EMFILE
	}
	return n, r.keep(r.control[:controlSize])
}

func (r *fileReceiver) keep(control []byte) error {
	messages, err := unix.ParseSocketControlMessage(control)
	for i := 0; err == nil && i < len(messages); i++ {
		var fds []int
		fds, err = unix.ParseUnixRights(&messages[i])
		r.fds = append(r.fds, fds...)
	}
	return err
}

// next returns the oldest descriptor that has not been claimed, or nil.
func (r *fileReceiver) next() *os.File {
	if len(r.fds) == 0 {
		return nil
	}
	fd := r.fds[0]
	r.fds = r.fds[1:]
	return os.NewFile(uintptr(fd), "")
}
