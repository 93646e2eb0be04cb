package confine

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"sync"

	"golang.org/x/sys/unix"
)

type operation uint8

const (
	opDevice operation = iota
	opBuild
	opSocket
	opTerminal
	opLookPath
	opRun
	opWait
	opSignal
	opClear
	opGreet
	opOpenProcess
	opOpenServed
	opCap
	opExtend
	opOpenLane
	opSeal
	opUnbind
	opCanListen
	opRealPath
	opWarm
	opEndWarming
)

// A message is a request to the init, or its reply with the same ID.
type message struct {
	ID uint64
	Op operation
	// Files counts the descriptors that come with it.
	Files int

	Entries      []Entry
	Launch       *launch
	Caps         *Caps
	Errands      []Errand
	Family, Type int
	PID, Signal  int
	Threads      []int
	Inode        uint64

	// Interim marks a reply that another will follow.
	Interim bool
	Failure *Error
	Path    string
	Status  unix.WaitStatus

	fds []int
}

// maxFiles is the most descriptors that one message carries.
const maxFiles = 32

// A wire carries messages and descriptors over a stream socket. Gob keeps arguments and
// names byte for byte.
type wire struct {
	fd      int
	decoder *gob.Decoder
	arrived []int // descriptors whose message is not decoded yet

	hangingUp sync.Once

	mu      sync.Mutex // guards the fields below, and sending
	encoder *gob.Encoder
	pending bytes.Buffer
	closed  bool
}

func newWire(fd int) *wire {
	w := &wire{fd: fd}
	w.encoder, w.decoder = gob.NewEncoder(&w.pending), gob.NewDecoder(w)
	return w
}

// send leaves the message's descriptors open.
func (w *wire) send(m message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return io.ErrClosedPipe
	}
	m.Files = len(m.fds)
	if err := w.encoder.Encode(&m); err != nil {
		return err
	}
	var rights []byte
	if m.Files > 0 {
		rights = unix.UnixRights(m.fds...)
	}
	for w.pending.Len() > 0 {
		n, err := unix.SendmsgN(w.fd, w.pending.Bytes(), rights, nil, unix.MSG_NOSIGNAL)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			return err
		}
		w.pending.Next(n)
		rights = nil
	}
	return nil
}

// receive must be called from one goroutine.
func (w *wire) receive() (message, error) {
	var m message
	if err := w.decoder.Decode(&m); err != nil {
		return m, err
	}
	if m.Files < 0 || m.Files > len(w.arrived) {
		return m, errors.New("a descriptor was lost: too many files are open")
	}
	m.fds, w.arrived = w.arrived[:m.Files:m.Files], w.arrived[m.Files:]
	return m, nil
}

// Read feeds the decoder, and sets aside the descriptors that come with the bytes.
func (w *wire) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	for {
		n, controlLen, _, _, err := unix.Recvmsg(w.fd, p, control, unix.MSG_CMSG_CLOEXEC)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		}
		parts, err := unix.ParseSocketControlMessage(control[:controlLen])
		for i := range parts {
			fds, _ := unix.ParseUnixRights(&parts[i])
			w.arrived = append(w.arrived, fds...)
		}
		return n, err
	}
}

// hangUp makes receive fail at both ends.
func (w *wire) hangUp() { w.hangingUp.Do(func() { _ = unix.Shutdown(w.fd, unix.SHUT_RDWR) }) }

// close must follow the last receive.
func (w *wire) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	closeAll(append(w.arrived, w.fd))
}

func closeAll(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
