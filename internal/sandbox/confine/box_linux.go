package confine

import (
	"errors"
	"os"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

// ErrClosed is the error of every call on a sandbox that has ended.
var ErrClosed = errors.New("the sandbox has ended")

// A Box is the supervisor's handle on one sandbox. It is safe for concurrent use.
type Box struct {
	started  chan struct{} // closed once wire or failure is set
	wire     *wire
	pid      int
	failure  error
	hungUp   chan struct{} // closed once no more replies can come
	gone     chan struct{} // closed once the init has been reaped
	closing  sync.Once
	landlord Landlord

	mu     sync.Mutex
	lastID uint64
	calls  map[uint64]chan message
}

// Start begins to make a sandbox and returns at once, so that the caller can do its own
// work meanwhile. A failure shows in the first call. The Box must be closed.
func Start() *Box {
	b := &Box{
		started: make(chan struct{}), hungUp: make(chan struct{}), gone: make(chan struct{}),
		calls: map[uint64]chan message{},
	}
	go b.supervise()
	return b
}

func (b *Box) supervise() {
	defer close(b.gone)
	child, err := reexec.SandboxInit.Start()
	if err != nil {
		b.failure = failed(StepNamespaces, err)
		close(b.started)
		return
	}
	b.wire, b.pid = newWire(child.Socket), child.PID
	close(b.started)
	// The first message each way takes gob a millisecond, which is best spent while nobody waits.
	go func() { _, _ = b.call(message{Op: opGreet}, nil) }()
	b.deliverReplies()
	close(b.hungUp)
	_ = unix.Kill(child.PID, unix.SIGKILL)
	for {
		if _, err := unix.Wait4(child.PID, nil, 0, nil); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

func (b *Box) deliverReplies() {
	for {
		reply, err := b.wire.receive()
		if err != nil {
			return
		}
		b.mu.Lock()
		caller := b.calls[reply.ID]
		if !reply.Interim {
			delete(b.calls, reply.ID)
		}
		b.mu.Unlock()
		caller <- reply
	}
}

// call sends a request and waits for its last reply.
func (b *Box) call(request message, interim func(message)) (message, error) {
	if <-b.started; b.failure != nil {
		return message{}, b.failure
	}
	replies := make(chan message, 2)
	b.mu.Lock()
	b.lastID++
	request.ID = b.lastID
	b.calls[request.ID] = replies
	b.mu.Unlock()
	if err := b.wire.send(request); err != nil {
		return message{}, ErrClosed
	}
	for {
		var reply message
		select {
		case reply = <-replies:
		case <-b.hungUp:
			if len(replies) == 0 {
				return message{}, ErrClosed
			}
			continue
		}
		switch {
		case reply.Failure != nil:
			return reply, reply.Failure
		case !reply.Interim:
			return reply, nil
		}
		interim(reply)
	}
}

// Device returns the descriptor of the sandbox's FUSE mount, and the procfs in which its
// callers are numbered. They can be had once.
func (b *Box) Device() (fd int, proc *os.Root, err error) {
	reply, err := b.call(message{Op: opDevice}, nil)
	if err != nil {
		return -1, nil, err
	}
	defer unix.Close(reply.fds[1])
	if proc, err = os.OpenRoot("/proc/self/fd/" + strconv.Itoa(reply.fds[1])); err != nil {
		unix.Close(reply.fds[0])
		return -1, nil, err
	}
	return reply.fds[0], proc, nil
}

// Build adds the entries, outer ones first, and cuts the sandbox off from the host's
// files. The device must be served by now. No program runs before it has succeeded.
func (b *Box) Build(entries []Entry) error {
	_, err := b.call(message{Op: opBuild, Entries: entries}, nil)
	return err
}

// Socket returns a new socket of the sandbox's network. The supervisor may bind it to any port.
func (b *Box) Socket(family, kind int) (fd int, err error) {
	reply, err := b.call(message{Op: opSocket, Family: family, Type: kind}, nil)
	if err != nil {
		return -1, err
	}
	return reply.fds[0], nil
}

// OpenTerminal returns the two ends of a new terminal in the sandbox's /dev/pts.
func (b *Box) OpenTerminal() (master, slave *os.File, err error) {
	reply, err := b.call(message{Op: opTerminal}, nil)
	if err != nil {
		return nil, nil, err
	}
	return os.NewFile(uintptr(reply.fds[0]), "/dev/ptmx"), os.NewFile(uintptr(reply.fds[1]), "/dev/tty"), nil
}

// LookPath returns the file that a program's name would run in the sandbox.
func (b *Box) LookPath(name, searchPath, dir string) (string, error) {
	query := &launch{Args: []string{name}, Env: []string{"PATH=" + searchPath}, Dir: dir}
	reply, err := b.call(message{Op: opLookPath, Launch: query}, nil)
	return reply.Path, err
}

// Clear kills every program in the sandbox, and returns once they are gone.
func (b *Box) Clear() error {
	_, err := b.call(message{Op: opClear}, nil)
	return err
}

// Ended reports whether the sandbox has been closed, or its init killed.
func (b *Box) Ended() bool {
	select {
	case <-b.hungUp:
		return true
	default:
		return false
	}
}

// HangUp is Close without the wait for the init to be gone. Close must still be called.
func (b *Box) HangUp() {
	if <-b.started; b.failure == nil {
		b.wire.hangUp()
	}
}

// Close ends the sandbox and all that runs in it. While a program is left, keep serving the device.
func (b *Box) Close() {
	b.closing.Do(func() {
		if <-b.started; b.failure != nil {
			return
		}
		b.wire.hangUp()
		<-b.gone
		b.wire.close()
	})
}
