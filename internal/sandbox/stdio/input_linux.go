package stdio

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// backgroundPoll is how often, in milliseconds, a job in the background looks whether it has
// been brought forward. A shell sends no signal for that.
const backgroundPoll = 100

// A sink is what the copying of input needs to know of its two ends.
type sink interface {
	// ready reports whether the source may be read now.
	ready() bool
	// passing is shown what is about to be passed on.
	passing(input []byte)
	// ended passes on the end of the input, and reports whether more can follow.
	ended() (more bool)
	// stopped says that copying is over, and how many bytes were read but not delivered.
	stopped(undelivered int)
}

// An input copies a file that must not be left with a read in progress. A nil one copies nothing.
type input struct {
	source  int
	to      *os.File
	sink    sink
	catchUp func()
	wake    int        // an eventfd that ends the copying
	reading sync.Mutex // held to read, and while paused
	done    chan struct{}
}

func (s *Streams) copyIn(from, to *os.File, sink sink) (*input, error) {
	wake, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	in := &input{source: descriptor(from), to: to, sink: sink, catchUp: s.catchUp, wake: wake, done: make(chan struct{})}
	if in.catchUp == nil {
		in.catchUp = func() {}
	}
	pass := in.copy
	if isPipe(from) {
		pass = in.relayPipe
	}
	go func() {
		defer close(in.done)
		sink.stopped(pass())
	}()
	return in, nil
}

func (in *input) copy() (undelivered int) {
	buffer := make([]byte, 32<<10)
	for in.await() {
		n, err := in.read(buffer)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
			continue
		}
		switch in.catchUp(); {
		case n > 0:
			in.sink.passing(buffer[:n])
			if written, err := in.to.Write(buffer[:n]); err != nil {
				return n - written
			}
		case !in.sink.ended():
			return 0
		}
	}
	return 0
}

// await returns when there may be input, or false when copying is to end.
func (in *input) await() bool {
	in.reading.Lock()
	ready := in.sink.ready()
	in.reading.Unlock()
	fds, timeout := []unix.PollFd{{Fd: int32(in.wake), Events: unix.POLLIN}}, backgroundPoll
	if ready {
		fds, timeout = append(fds, unix.PollFd{Fd: int32(in.source), Events: unix.POLLIN}), -1
	}
	_, _ = unix.Poll(fds, timeout)
	return fds[0].Revents == 0
}

// read looks again first: whoever had the terminal during a pause may have taken the input.
func (in *input) read(buffer []byte) (int, error) {
	in.reading.Lock()
	defer in.reading.Unlock()
	n, _ := unix.Poll([]unix.PollFd{{Fd: int32(in.source), Events: unix.POLLIN}}, 0)
	if n <= 0 || !in.sink.ready() {
		return 0, unix.EAGAIN
	}
	return unix.Read(in.source, buffer)
}

func (in *input) pause() {
	if in != nil {
		in.reading.Lock()
	}
}

func (in *input) resume() {
	if in != nil {
		in.reading.Unlock()
	}
}

func (in *input) stop() {
	if in == nil {
		return
	}
	_, _ = unix.Write(in.wake, []byte{1, 0, 0, 0, 0, 0, 0, 0})
	_ = in.to.SetWriteDeadline(time.Unix(1, 0))
	<-in.done
	unix.Close(in.wake)
	if pipe, ok := in.sink.(*pipeSink); ok {
		pipe.giveBack()
	}
}

// A pipeSink feeds the program a file or socket through a pipe.
type pipeSink struct {
	source, theirs, ours *os.File
	undelivered          int
}

func (*pipeSink) ready() bool { return true }

func (*pipeSink) passing([]byte) {}

func (*pipeSink) ended() bool { return false }

func (p *pipeSink) stopped(undelivered int) {
	p.undelivered = undelivered
	p.ours.Close()
}

// giveBack winds the source back over what the program left unread, for the next reader.
func (p *pipeSink) giveBack() {
	unread := unreadIn(descriptor(p.theirs))
	_, _ = p.source.Seek(-int64(unread)-int64(p.undelivered), io.SeekCurrent) // Only a file can.
	p.theirs.Close()
}
