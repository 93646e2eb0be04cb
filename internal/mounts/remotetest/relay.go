package remotetest

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A relay stands between a backend and its server, so that a test can break the way.
type relay struct {
	net.Listener
	// down makes it hang up, and silent makes it swallow what it is sent.
	down, silent atomic.Bool
	accepted     atomic.Int64
	// fuse counts down the bytes sent to the server; blow is called when it gets to zero.
	fuse atomic.Int64
	blow func()

	mu    sync.Mutex
	conns []net.Conn
}

func newRelay(t *testing.T, server string, blow func()) *relay {
	r := &relay{Listener: Listen(t), blow: blow}
	t.Cleanup(r.cut)
	go func() {
		for {
			client, err := r.Accept()
			if err != nil {
				return
			}
			r.accepted.Add(1)
			go r.serve(client, server)
		}
	}()
	return r
}

// Listen returns a listener on loopback, which is closed when the test ends.
func Listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func (r *relay) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	r.mu.Lock()
	r.conns = append(r.conns, client)
	r.mu.Unlock()
	go func() {
		defer client.Close()
		_, _ = io.Copy(client, server)
	}()
	for buffer := make([]byte, 64<<10); !r.down.Load(); {
		n, err := client.Read(buffer)
		if left := r.fuse.Add(-int64(n)); left <= 0 && left+int64(n) > 0 {
			r.blow()
			r.down.Store(true)
			r.cut()
			return
		}
		if err == nil && !r.silent.Load() {
			_, err = server.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}

// cut ends the connections that there are.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		conn.Close()
	}
	r.conns = nil
}
