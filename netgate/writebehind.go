package netgate

import (
	"net"
	"sync"
	"time"
)

// A writeBehind gathers what is written while the last piece is being sent. HTTP/2 over TLS writes each frame of
// 16 KiB in several records, and a system call for each would take most of the time.
type writeBehind struct {
	net.Conn

	mu       sync.Mutex
	changed  sync.Cond
	gathered []byte
	spare    []byte
	sending  bool
	err      error
}

func newWriteBehind(conn net.Conn) *writeBehind {
	w := &writeBehind{Conn: conn}
	w.changed.L = &w.mu
	return w
}

func (w *writeBehind) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.gathered) >= 2*copySize && w.err == nil {
		w.changed.Wait()
	}
	if w.err != nil {
		return 0, w.err
	}
	if w.gathered = append(w.gathered, p...); !w.sending {
		w.sending = true
		go w.send()
	}
	return len(p), nil
}

func (w *writeBehind) send() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.gathered) > 0 && w.err == nil {
		piece := w.gathered
		w.gathered = w.spare[:0]
		w.changed.Broadcast()
		w.mu.Unlock()
		_, err := w.Conn.Write(piece)
		w.mu.Lock()
		w.spare, w.err = piece, err
	}
	w.sending = false
	w.changed.Broadcast()
}

// Close first sends what has been gathered, unless the client has stopped reading.
func (w *writeBehind) Close() error {
	defer time.AfterFunc(idleTimeout, func() { w.Conn.Close() }).Stop()
	w.mu.Lock()
	for w.sending {
		w.changed.Wait()
	}
	w.mu.Unlock()
	return w.Conn.Close()
}

// SetWriteDeadline does nothing, since a write is taken for done before it is.
func (*writeBehind) SetWriteDeadline(time.Time) error { return nil }
