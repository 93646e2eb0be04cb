package disk

import (
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// A descriptor is closed only once no call is using it, so that no call can reach another
// file through a reused number. Unlike an os.File it costs no system call to set up.
type descriptor struct {
	fd    int
	state atomic.Int64            // the number of users, and closedBit
	host  atomic.Pointer[os.File] // owns fd, if set
}

const closedBit = 1 << 62

// use calls do with the number, again if a signal interrupts it.
func (d *descriptor) use(do func(fd int) error) error {
	if !d.join(1) {
		return fs.ErrClosed
	}
	err := uninterrupted(func() error { return do(d.fd) })
	_ = d.leave() // whoever closed it meanwhile has had an answer
	return err
}

func (d *descriptor) close() error {
	if !d.join(closedBit + 1) {
		return fs.ErrClosed
	}
	return d.leave()
}

func (d *descriptor) join(delta int64) bool {
	for {
		state := d.state.Load()
		if state&closedBit != 0 {
			return false
		}
		if d.state.CompareAndSwap(state, state+delta) {
			return true
		}
	}
}

func (d *descriptor) leave() error {
	if d.state.Add(-1) != closedBit {
		return nil
	}
	if host := d.host.Load(); host != nil {
		return host.Close()
	}
	return unix.Close(d.fd)
}

// closeFD closes a descriptor that nothing was written through.
func closeFD(fd int) { _ = unix.Close(fd) }

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func retry(call func() (int, error)) (n int, err error) {
	err = uninterrupted(func() (err error) {
		n, err = call()
		return err
	})
	return n, err
}
