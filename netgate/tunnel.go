package netgate

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

// Splice relays a client's connection to a host, as the proxy does after CONNECT, and
// closes it. It returns when both sides have finished or ctx ends.
func (g *Gate) Splice(ctx context.Context, client net.Conn, host string, port int) error {
	defer client.Close()
	return g.serving(client).tunnel(ctx, buffer(client), host, port, func(error) {})
}

// A bufferedConn is a connection into which one can look ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func buffer(conn net.Conn) *bufferedConn { return &bufferedConn{conn, bufio.NewReader(conn)} }

func (c *bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *bufferedConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}

// abort closes a connection so that its peer sees a failure rather than an end.
func (c *bufferedConn) abort() {
	if tcp, ok := c.Conn.(interface{ SetLinger(int) error }); ok {
		_ = tcp.SetLinger(0) // it is closed either way
	}
	c.Close()
}

// tunnel connects, lets answer tell the client how that went, and relays.
func (g *Gate) tunnel(ctx context.Context, client *bufferedConn, name string, port int, answer func(error)) error {
	serve, err := g.accept(ctx, request{name: name, port: port})
	if answer(err); err != nil {
		return err
	}
	return serve(ctx, client)
}

// accept judges a client's wish for a connection, and returns what serves it. That must be called.
func (g *Gate) accept(ctx context.Context, r request) (serve func(context.Context, *bufferedConn) error, err error) {
	t, err := g.approach(ctx, r)
	if err != nil {
		return nil, err
	}
	if t.opens() {
		return t.serveOpened, nil
	}
	return t.relay, t.open(ctx, r)
}

// relay passes bytes both ways until both sides have finished, and ends the transfer.
func (t *transfer) relay(ctx context.Context, client *bufferedConn) error {
	return t.relayAfter(ctx, client, nil)
}

// relayAfter is relay that reads nothing of the client's until free, unless that is nil, is closed.
func (t *transfer) relayAfter(ctx context.Context, client *bufferedConn, free <-chan struct{}) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stop := context.AfterFunc(ctx, func() {
		t.hangUp()
		client.abort()
	})
	defer stop()

	var directions sync.WaitGroup
	relay := func(pump func() error, to net.Conn) {
		if err := pump(); err != nil {
			fail(err)
		}
		_ = closeWrite(to) // if it is gone, the other direction says so
	}
	directions.Go(func() {
		if free != nil {
			<-free
		}
		relay(func() error { return t.sendChecked(client) }, t.Conn)
	})
	directions.Go(func() { relay(func() error { return pipe(client, t) }, client) })
	directions.Wait()

	cause := context.Cause(ctx)
	err := cmp.Or(t.end(cause), cause)
	if err != nil {
		client.abort()
	}
	return err
}

func pipe(dst io.Writer, src io.Reader) error {
	_, err := io.CopyBuffer(dst, src, make([]byte, 64<<10))
	return err
}

// sendChecked passes on what the client sends. If that starts as TLS does, none of it
// leaves before the name in the handshake is judged.
func (t *transfer) sendChecked(client *bufferedConn) error {
	var hello bytes.Buffer
	if startsTLS(client.reader) {
		name, ok := serverName(client, &hello)
		if !ok {
			return netrules.Refuse(t.target(), "", "a TLS handshake with %s could not be read, so its host is unknown", t.target())
		}
		if refusal := t.judgeServerName(name); refusal != nil {
			return refusal
		}
	}
	return pipe(t, io.MultiReader(&hello, client))
}

// startsTLS also counts the other kinds of record, which a server might pass over.
func startsTLS(r *bufio.Reader) bool {
	const firstKind, handshake, lastKind, majorVersion = 20, 22, 23, 3
	start, err := r.Peek(1)
	if err != nil || start[0] < firstKind || start[0] > lastKind {
		return false
	}
	start, err = r.Peek(2)
	return err == nil && (start[0] == handshake || start[1] == majorVersion)
}

// An eavesdropper reads a connection, keeps what it read, and never answers.
type eavesdropper struct {
	net.Conn
	source io.Reader
}

func (e eavesdropper) Read(p []byte) (int, error) { return e.source.Read(p) }
func (eavesdropper) Write([]byte) (int, error)    { return 0, io.ErrClosedPipe }

// serverName has crypto/tls read the client's hello, which may span several records.
func serverName(client net.Conn, heard *bytes.Buffer) (name string, ok bool) {
	config := &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, ok = hello.ServerName, true
		return nil, io.EOF
	}}
	source := io.TeeReader(io.LimitReader(client, httpreply.MaxHead), heard)
	_ = tls.Server(eavesdropper{client, source}, config).Handshake() // it is made to fail after the hello
	return name, ok
}
