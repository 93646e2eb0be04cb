package disk

import (
	"testing"

	"golang.org/x/sys/unix"
)

// A pipe stands in for the inotify instance, since its other end tells of the last close.
func TestAFileLeftToTheKernelIsClosed(t *testing.T) {
	unawaited.Store(0)
	for range maxUnawaited + 1 {
		var pipe [2]int
		if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
			t.Fatal(err)
		}
		if err := closeWithoutWaiting(&descriptor{fd: pipe[1]}); err != nil {
			t.Fatal(err)
		}
		reader := []unix.PollFd{{Fd: int32(pipe[0])}}
		_, err := retry(func() (int, error) { return unix.Poll(reader, 30_000) })
		if closeFD(pipe[0]); err != nil || reader[0].Revents&unix.POLLHUP == 0 {
			t.Fatalf("the file is still open (%v)", err)
		}
	}
}
