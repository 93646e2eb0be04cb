package vfs

import (
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	maxTransfer = 1 << 20
	bufferSize  = maxTransfer + 8192 // room for the headers

	// When every reader has been busy for this long, another is started.
	stallTime = time.Millisecond
	// So many requests in a row that were already waiting mean that one reader is too few.
	backlog = 16
)

// A connection reads the kernel's requests and writes the answers.
//
// A reader answers what it reads itself, with no hand-over, and one is usually enough. More are
// started while requests queue up or handlers block, and leave once they find nothing to do.
type connection struct {
	fd       int
	protocol *fuse.ProtocolServer

	readers  sync.WaitGroup
	running  atomic.Int32 // readers alive
	waiting  atomic.Int32 // readers without a request
	sleeping atomic.Int32 // of those, the ones that have stopped polling
	taken    atomic.Uint64
	awake    chan struct{}

	byOpcode    [64]atomic.Uint64
	kernelMinor atomic.Uint32
	// counted is how many requests threads other than the discounted ones have made.
	counted    atomic.Uint64
	discounted atomic.Pointer[[]int]

	// wake is an eventfd that becomes readable when the connection stops.
	wake     int
	stopped  chan struct{}
	stopOnce sync.Once

	// open keeps the descriptors from being closed under a notification.
	open   sync.RWMutex
	closed bool
}

type buffers struct{ request, reply [bufferSize]byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

func newConnection(fd int, protocol *fuse.ProtocolServer) (*connection, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		unix.Close(fd)
		return nil, os.NewSyscallError("eventfd", err)
	}
	c := &connection{fd: fd, protocol: protocol, wake: wake, awake: make(chan struct{}, 1), stopped: make(chan struct{})}
	if err := unix.SetNonblock(fd, true); err != nil {
		c.close()
		return nil, os.NewSyscallError("fcntl", err)
	}
	return c, nil
}

// serve answers requests until the mount is gone or stop is called. It then calls interrupt, to
// end the calls that are held, and waits for them.
func (c *connection) serve(interrupt func()) {
	c.addReader()
	c.supervise()
	interrupt()
	c.readers.Wait()
	c.close()
}

func (c *connection) stop() {
	c.stopOnce.Do(func() {
		_, _ = unix.Write(c.wake, binary.NativeEndian.AppendUint64(nil, 1)) // an eventfd takes this once
		close(c.stopped)
	})
}

// close refuses what the kernel still asks until no notification is waiting behind a request.
func (c *connection) close() {
	buf := bufferPool.Get().(*buffers)
	defer bufferPool.Put(buf)
	for !c.open.TryLock() {
		if n, err := unix.Read(c.fd, buf.request[:]); err == nil {
			c.refuse(buf.request[:n])
		} else {
			time.Sleep(stallTime)
		}
	}
	defer c.open.Unlock()
	c.closed = true
	unix.Close(c.fd)
	unix.Close(c.wake)
}

// supervise starts a reader when all are stuck in their handlers. It sleeps while one does.
func (c *connection) supervise() {
	tick := time.NewTimer(stallTime)
	defer tick.Stop()
	for {
		if c.sleeping.Load() > 0 {
			select {
			case <-c.awake:
			case <-c.stopped:
				return
			}
		}
		before := c.taken.Load()
		tick.Reset(stallTime)
		select {
		case <-tick.C:
		case <-c.stopped:
			return
		}
		if c.waiting.Load() == 0 && c.taken.Load() == before {
			c.addReader()
		}
	}
}

func (c *connection) addReader() {
	c.running.Add(1)
	c.waiting.Add(1)
	c.readers.Go(c.read)
}

func (c *connection) read() {
	defer c.running.Add(-1)
	buf := bufferPool.Get().(*buffers)
	defer bufferPool.Put(buf)

	in, out := make([][]byte, 1), [][]byte{buf.reply[:]}
	var p poller
	queued := 0
	for {
		n, wasQueued := c.next(buf.request[:], &p)
		if n == 0 {
			return
		}
		c.taken.Add(1)
		c.note(buf.request[:n])
		if queued++; !wasQueued {
			queued = 0
		}
		if queued%backlog == backlog-1 && int(c.running.Load()) < runtime.GOMAXPROCS(0)/2 {
			c.addReader()
		}

		in[0] = buf.request[:n]
		switch size, status := c.protocol.HandleRequest(in, out); {
		case !status.Ok():
			c.refuse(in[0])
		case size > 0:
			_, _ = unix.Write(c.fd, buf.reply[:size]) // it fails only if the caller is gone
		}
		c.waiting.Add(1)
	}
}

// next waits for a request, and takes the reader out of the count of those waiting. It returns
// 0 if the reader should leave.
func (c *connection) next(buf []byte, p *poller) (n int, wasQueued bool) {
	for wasQueued = true; ; {
		select {
		case <-c.stopped:
			return 0, false
		default:
		}
		n, err := unix.Read(c.fd, buf)
		switch {
		case err == nil && n > 0:
			c.waiting.Add(-1)
			p.arrived()
			return n, wasQueued
		case errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT): // ENOENT: withdrawn as we read it
		case !errors.Is(err, unix.EAGAIN):
			c.stop()
		case p.keepsPolling():
			wasQueued = false
		default:
			if others := c.waiting.Load() - 1; others > 0 {
				if c.waiting.CompareAndSwap(others+1, others) {
					return 0, false
				}
			}
			wasQueued = false
			c.sleep()
		}
	}
}

func (c *connection) sleep() {
	c.sleeping.Add(1)
	fds := []unix.PollFd{{Fd: int32(c.fd), Events: unix.POLLIN}, {Fd: int32(c.wake), Events: unix.POLLIN}}
	_, _ = unix.Poll(fds, -1) // the next read reports whatever went wrong
	c.sleeping.Add(-1)
	select {
	case c.awake <- struct{}{}:
	default:
	}
}
