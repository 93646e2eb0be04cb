package netgate

import (
	"bytes"
	"io"
	"sync"
)

// A readAhead gathers what arrives of a long body while the last piece is being passed on, and never waits for
// more. TLS hands over 16 KiB at a time, and a write of each by itself would take most of the time.
type readAhead struct {
	io.ReadCloser
	// passed counts the bytes that were read directly, before the gathering began.
	passed  int
	running sync.WaitGroup
	// interrupt ends a read that is under way.
	interrupt func()

	mu       sync.Mutex
	changed  sync.Cond
	gathered bytes.Buffer
	err      error
	closed   bool
}

func (r *readAhead) Read(p []byte) (int, error) {
	if r.passed < copySize {
		n, err := r.ReadCloser.Read(p)
		if r.passed += n; r.passed >= copySize && err == nil {
			r.changed.L = &r.mu
			r.running.Go(r.gather)
		} else if err != nil {
			r.passed = 0
		}
		return n, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.gathered.Len() == 0 && r.err == nil {
		r.changed.Wait()
	}
	if r.gathered.Len() == 0 {
		return 0, r.err
	}
	defer r.changed.Signal()
	return r.gathered.Read(p)
}

func (r *readAhead) gather() {
	piece := copyBuffers.Get()
	defer copyBuffers.Put(piece)
	for more := true; more; {
		n, err := r.ReadCloser.Read(piece)
		r.mu.Lock()
		r.gathered.Write(piece[:n])
		r.err = err
		r.changed.Signal()
		for r.gathered.Len() >= copySize && !r.closed {
			r.changed.Wait()
		}
		more = err == nil && !r.closed
		r.mu.Unlock()
	}
}

func (r *readAhead) Close() error {
	r.mu.Lock()
	if r.closed = true; r.changed.L != nil && r.err == nil {
		r.interrupt()
	}
	r.changed.Broadcast()
	r.mu.Unlock()
	r.running.Wait()
	return r.ReadCloser.Close()
}
