package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"syscall"
)

const (
	// MaxFrame bounds one message.
	MaxFrame = 64 << 20
	// MaxChunk bounds the bytes that one read or write moves.
	MaxChunk = 256 << 10

	maxCalls     = 4096
	maxCallBytes = 4 * MaxFrame
	headerSize   = 10 // length (4), kind, op, call id (4)
	bufferSize   = 64 << 10
)

// ErrTooLarge says that a message, or the reply to it, does not fit in a frame.
var ErrTooLarge error = syscall.E2BIG

// ErrClosed says that the connection has ended.
var ErrClosed = errors.New("the connection to the worker has ended")

type kind uint8

const (
	kindNotice kind = iota
	kindCall
	kindCancel
	kindReply
	kindReplyWithFile
	kindNoReply
)

// A Frame is a notice or a call from the other side.
type Frame struct {
	Op   Op
	kind kind
	id   uint32
	data []byte
	file *os.File
}

// Decode reads the frame's message.
func (f Frame) Decode(m Message) error { return decode(f.data, f.file, m) }

// A Task answers one call, on a goroutine of its own.
type Task struct {
	// Ctx is the parent of Run's context, which also ends if the caller gives up.
	Ctx context.Context
	Run func(ctx context.Context, reply func(Message))
}

// A Handler is given each frame in order. It returns the task for a call, or nil for a
// notice. An error ends the connection.
type Handler func(Frame) (*Task, error)

// A Conn is one end of the connection. It is safe for concurrent use.
type Conn struct {
	socket *os.File

	sending sync.Mutex
	out     Codec // holds the frames that are queued

	mu           sync.Mutex
	closed       bool
	lastID       uint32
	waiting      map[uint32]chan Frame
	serving      map[uint32]context.CancelFunc
	servingBytes int
}

// NewConn returns a connection, on which nothing arrives until [Conn.Serve] is called.
func NewConn(socket *os.File) *Conn {
	return &Conn{socket: socket, waiting: map[uint32]chan Frame{}, serving: map[uint32]context.CancelFunc{}}
}

// Close ends the connection.
func (c *Conn) Close() error { return c.socket.Close() }

// Notify sends a message that has no reply.
func (c *Conn) Notify(op Op, m Message) error { return c.send(kindNotice, op, 0, m, true) }

// Queue is Notify for a message that can wait to travel with the next.
func (c *Conn) Queue(op Op, m Message) error { return c.send(kindNotice, op, 0, m, false) }

// Call sends a request and waits for the reply. If ctx ends it tells the other side so,
// and still waits, so that nothing that was done goes unreported.
func (c *Conn) Call(ctx context.Context, op Op, request, reply Message) error {
	answer := make(chan Frame, 1)
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return ErrClosed
	}
	c.lastID++
	id := c.lastID
	c.waiting[id] = answer
	c.mu.Unlock()

	if err := c.send(kindCall, op, id, request, true); err != nil {
		c.claim(id)
		return err
	}
	var f Frame
	var ok bool
	select {
	case f, ok = <-answer:
	case <-ctx.Done():
		_ = c.send(kindCancel, op, id, Nothing{}, true) // if this fails, so does the wait
		f, ok = <-answer
	}
	switch {
	case !ok:
		return ErrClosed
	case f.kind == kindNoReply:
		return ErrTooLarge
	}
	return f.Decode(reply)
}

func (c *Conn) claim(id uint32) chan Frame {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer := c.waiting[id]
	delete(c.waiting, id)
	return answer
}

func (c *Conn) send(k kind, op Op, id uint32, m Message, flush bool) (err error) {
	c.sending.Lock()
	defer c.sending.Unlock()
	start := len(c.out.data)
	c.out = Codec{data: append(c.out.data, make([]byte, headerSize)...)}
	m.Code(&c.out)
	size := len(c.out.data) - start - headerSize
	if size > MaxFrame || c.out.items > maxItems {
		c.out.data = append([]byte(nil), c.out.data[:start]...)
		return ErrTooLarge
	}
	if c.out.file != nil {
		k = kindReplyWithFile
	}
	header := c.out.data[start:]
	binary.LittleEndian.PutUint32(header, uint32(size))
	header[4], header[5] = byte(k), byte(op)
	binary.LittleEndian.PutUint32(header[6:], id)

	switch {
	case c.out.file != nil:
		err = sendWithFile(c.socket, c.out.data, c.out.file)
	case flush || len(c.out.data) > bufferSize:
		_, err = c.socket.Write(c.out.data)
	default:
		return nil
	}
	if c.out.data = c.out.data[:0]; cap(c.out.data) > 8*MaxChunk {
		c.out.data = nil
	}
	if err != nil {
		// Part of a frame may have gone. What has arrived can still be read.
		c.hangUp()
		return ErrClosed
	}
	return nil
}

func (c *Conn) hangUp() {
	if raw, err := c.socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	}
}

// Serve reads frames until the connection ends, and returns why it did. Descriptors from
// the other side are thrown away unless acceptFiles is set.
func (c *Conn) Serve(handle Handler, acceptFiles bool) error {
	defer c.shutDown()
	files := &fileReceiver{socket: c.socket}
	var source io.Reader = c.socket
	if acceptFiles {
		source = files
	}
	in := bufio.NewReaderSize(source, bufferSize)
	for {
		f, err := readFrame(in)
		if err != nil {
			return err
		}
		if f.kind == kindReplyWithFile {
			f.file = files.next()
		}
		if err := c.dispatch(f, handle); err != nil {
			return err
		}
	}
}

func readFrame(in *bufio.Reader) (Frame, error) {
	header, err := in.Peek(headerSize)
	if err != nil {
		return Frame{}, err
	}
	size := binary.LittleEndian.Uint32(header)
	if size > MaxFrame {
		return Frame{}, fmt.Errorf("%w: a frame of %d bytes", ErrMalformed, size)
	}
	f := Frame{kind: kind(header[4]), Op: Op(header[5]), id: binary.LittleEndian.Uint32(header[6:])}
	f.data = make([]byte, size)
	if _, err = in.Discard(headerSize); err == nil {
		_, err = io.ReadFull(in, f.data)
	}
	return f, err
}

func (c *Conn) dispatch(f Frame, handle Handler) error {
	switch f.kind {
	case kindReply, kindReplyWithFile, kindNoReply:
		if answer := c.claim(f.id); answer != nil {
			answer <- f
			return nil
		}
	case kindCancel:
		c.mu.Lock()
		defer c.mu.Unlock()
		if cancel := c.serving[f.id]; cancel != nil {
			cancel()
		}
		return nil
	case kindNotice, kindCall:
		if f.Op.isNotice() != (f.kind == kindNotice) || f.kind == kindCall && !c.hasRoom(f) {
			break
		}
		task, err := handle(f)
		if task != nil {
			c.start(f, task)
		}
		return err
	}
	return fmt.Errorf("%w: unexpected frame of kind %d", ErrMalformed, f.kind)
}

func (c *Conn) hasRoom(f Frame) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.serving[f.id] == nil && len(c.serving) < maxCalls && c.servingBytes+len(f.data) <= maxCallBytes
}

func (c *Conn) start(f Frame, task *Task) {
	ctx, cancel := context.WithCancel(task.Ctx)
	c.mu.Lock()
	c.serving[f.id] = cancel
	c.servingBytes += len(f.data)
	c.mu.Unlock()

	go func() {
		replied := false
		task.Run(ctx, func(m Message) { replied = c.send(kindReply, f.Op, f.id, m, true) == nil })
		if !replied {
			_ = c.send(kindNoReply, f.Op, f.id, Nothing{}, true) // if this fails, nobody is waiting
		}
		cancel()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.serving, f.id)
		c.servingBytes -= len(f.data)
	}()
}

func (c *Conn) shutDown() {
	c.socket.Close()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, answer := range c.waiting {
		close(answer)
	}
	clear(c.waiting)
	for _, cancel := range c.serving {
		cancel()
	}
}
