package stream

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"sync"
	"syscall"
)

const (
	// pipeCapacity is the kernel's, so that a writer gets as far ahead as it would there.
	pipeCapacity = 64 << 10
	// atomicWrite is the most that is never mixed with another writer's bytes.
	atomicWrite = 4096
)

type pipe struct {
	mu                     sync.Mutex
	changed                sync.Cond
	buffer                 bytes.Buffer
	readerGone, writerGone bool
}

// Pipe returns the two ends of a pipe.
func Pipe() (reader, writer *Stream) {
	p := &pipe{}
	p.changed.L = &p.mu
	reader = &Stream{kind: fs.ModeNamedPipe, source: p, onClose: func() error { return p.mark(&p.readerGone) }}
	writer = &Stream{kind: fs.ModeNamedPipe, sink: p, onClose: func() error { return p.mark(&p.writerGone) }}
	return reader, writer
}

func (p *pipe) mark(gone *bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	*gone = true
	p.changed.Broadcast()
	return nil
}

func (p *pipe) pending() (size int, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.buffer.Len(), p.writerGone
}

// await waits, with the lock held, until ready reports true or ctx ends.
func (p *pipe) await(ctx context.Context, ready func() bool) error {
	if ready() {
		return nil
	}
	defer context.AfterFunc(ctx, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.changed.Broadcast()
	})()
	for !ready() {
		if err := ctx.Err(); err != nil {
			return err
		}
		p.changed.Wait()
	}
	return nil
}

func (p *pipe) ReadContext(ctx context.Context, buf []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.await(ctx, func() bool { return p.buffer.Len() > 0 || p.writerGone }); err != nil {
		return 0, err
	}
	if p.buffer.Len() == 0 {
		return 0, io.EOF
	}
	p.changed.Broadcast()
	return p.buffer.Read(buf)
}

func (p *pipe) writeContext(ctx context.Context, data []byte) (written int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for written < len(data) {
		rest := data[written:]
		hasRoom := func() bool { return p.readerGone || p.buffer.Len()+min(len(rest), atomicWrite) <= pipeCapacity }
		if err := p.await(ctx, hasRoom); err != nil {
			return written, err
		}
		if p.readerGone {
			return written, syscall.EPIPE
		}
		n, _ := p.buffer.Write(rest[:min(len(rest), pipeCapacity-p.buffer.Len())])
		written += n
		p.changed.Broadcast()
	}
	return written, nil
}
