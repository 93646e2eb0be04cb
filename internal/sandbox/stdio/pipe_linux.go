package stdio

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// What a program leaves in a pipe is the next reader's, as in a loop over lines. So a pipe's bytes are
// first shown to the program, a page at a time, and taken out of the source once it has read them.

const (
	// exactBytes is how much is passed on in that way. A program that has read more is taken to want it all.
	exactBytes   = 4 << 20
	bulkPipeSize = 64 << 10
)

func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && info.Mode().Type() == fs.ModeNamedPipe
}

func unreadIn(pipe int) int {
	n, _ := unix.IoctlGetUint32(pipe, unix.TIOCINQ) // 0 for what is no pipe
	return int(n)
}

// relayPipe is copy for a source that is a pipe.
func (in *input) relayPipe() (undelivered int) {
	to, page := descriptor(in.to), make([]byte, os.Getpagesize())
	// With room for one page, the pipe can be written exactly when it is empty.
	if _, err := unix.FcntlInt(uintptr(to), unix.F_SETPIPE_SZ, len(page)); err != nil {
		return in.copy()
	}
	for total := 0; total < exactBytes; {
		if !in.await() {
			return 0
		}
		waiting := min(unreadIn(in.source), len(page))
		in.catchUp()
		if waiting == 0 && in.hasEnded() {
			return 0
		}
		shown, err := unix.Tee(in.source, to, waiting, unix.SPLICE_F_NONBLOCK)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return 0
		}
		emptied := in.awaitEmpty(to)
		if taken := int(shown) - unreadIn(to); taken > 0 {
			_, _ = in.read(page[:taken]) // it fails only if another reader has had them too
		}
		if !emptied {
			return 0
		}
		total += int(shown)
	}
	_, _ = unix.FcntlInt(uintptr(to), unix.F_SETPIPE_SZ, bulkPipeSize) // or else it is only slower
	return in.copy()
}

func (in *input) hasEnded() bool {
	fds := []unix.PollFd{{Fd: int32(in.source), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, 0)
	return fds[0].Revents != 0 && fds[0].Revents&unix.POLLIN == 0
}

// awaitEmpty returns false when copying is to end.
func (in *input) awaitEmpty(pipe int) bool {
	fds := []unix.PollFd{{Fd: int32(in.wake), Events: unix.POLLIN}, {Fd: int32(pipe), Events: unix.POLLOUT}}
	for fds[0].Revents == 0 && fds[1].Revents == 0 {
		_, _ = unix.Poll(fds, -1)
	}
	return fds[0].Revents == 0
}
