package stdio

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// maxBuffered is more than a pipe or terminal holds. It ends a flush that a writer keeps feeding.
const maxBuffered = 2 << 20

// An output copies from our end of a pipe or terminal, until its last writer has gone.
type output struct {
	from *os.File

	mu     *sync.Mutex // held from a read to the end of its write; guards the fields below
	to     io.Writer
	buffer []byte
	closed bool
}

func copyOut(from *os.File, to io.Writer, mu *sync.Mutex) *output {
	o := &output{from: from, to: to, mu: mu, buffer: make([]byte, 32<<10)}
	go func() {
		if raw, err := from.SyscallConn(); err == nil {
			_ = raw.Read(func(uintptr) (done bool) {
				for {
					if _, err := o.step(); err != nil {
						return !errors.Is(err, unix.EAGAIN)
					}
				}
			})
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.closed = true
		from.Close() // If it was our write that failed, the program's next one now fails too.
	}()
	return o
}

// step copies what one read gives, and never waits for more.
func (o *output) step() (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return 0, os.ErrClosed
	}
	switch n, err := unix.Read(descriptor(o.from), o.buffer); {
	case errors.Is(err, unix.EINTR):
		return 0, nil
	case err != nil:
		return 0, err
	case n == 0:
		return 0, io.EOF
	default:
		return o.to.Write(o.buffer[:n])
	}
}

// flush copies all that has been written so far.
func (o *output) flush() {
	for copied := 0; copied < maxBuffered; {
		n, err := o.step()
		if err != nil {
			return
		}
		copied += n
	}
}

func (o *output) finish() {
	o.flush()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.to = io.Discard
}
