package netgate

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
)

const (
	idleTimeout      = 90 * time.Second
	handshakeTimeout = time.Minute
	// maxIdle lets the streams of an HTTP/2 client keep their connections to a server that lacks it.
	maxIdle = 16
)

// A pool sends the requests of one opened TLS connection, all to one host, and keeps its own connections
// to that host for as long as the client keeps its.
type pool struct {
	gate      *Gate
	transport *http.Transport
}

// dialling is the key under which a request's context holds its transfer.
type dialling struct{}

// newPool returns a pool whose connections end with life.
func newPool(life context.Context, g *Gate, http2 bool) *pool {
	p := &pool{gate: g}
	protocols, offered := new(http.Protocols), []string{"http/1.1"}
	if protocols.SetHTTP1(true); http2 {
		protocols.SetHTTP2(true)
		offered = []string{"h2", "http/1.1"}
	}
	p.transport = &http.Transport{
		Protocols: protocols, DisableCompression: true, MaxResponseHeaderBytes: httpreply.MaxHead,
		IdleConnTimeout: idleTimeout, MaxIdleConnsPerHost: maxIdle,
		DialTLSContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return ctx.Value(dialling{}).(*transfer).dialTLS(life, offered)
		},
	}
	return p
}

// dialTLS makes a connection that lasts as long as life, and whose server the user's roots vouch for.
func (t *transfer) dialTLS(life context.Context, protocols []string) (net.Conn, error) {
	link := &transfer{gate: t.gate, policy: t.policy, host: t.host, about: t.about}
	if err := link.connect(life, false); err != nil {
		if link.Conn != nil {
			link.hangUp()
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(life, handshakeTimeout)
	defer cancel()
	conn := tls.Client(mortal{&bufferedConn{Conn: link.Conn, reader: bufio.NewReaderSize(link.Conn, copySize/2)}, context.AfterFunc(life, link.hangUp)}, &tls.Config{ServerName: t.site.Name, RootCAs: t.gate.roots(), NextProtos: protocols})
	if err := conn.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// A mortal connection is closed when a context ends. Closing it earlier calls that off.
type mortal struct {
	net.Conn
	stop func() bool
}

func (m mortal) Close() error {
	m.stop()
	return m.Conn.Close()
}

// RoundTrip counts the bytes of headers and bodies, since those of the connection are shared.
func (p *pool) RoundTrip(req *http.Request) (*http.Response, error) {
	r, err := requestFor(req)
	if err != nil {
		return nil, err
	}
	t, err := p.gate.approach(req.Context(), r)
	if err != nil {
		return nil, err
	}
	if err := t.admit(req.Context(), req); err != nil {
		return nil, err
	}
	// A context of its own, or the caller's trace would be handed interim replies that nobody has scrubbed.
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), dialling{}, t))
	context.AfterFunc(req.Context(), cancel)
	var address atomic.Pointer[string]
	out := req.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn: func(info httptrace.GotConnInfo) { address.Store(new(info.Conn.RemoteAddr().String())) },
	}))
	out.Trailer = req.Trailer // it is filled in when the body ends
	t.disclose(out, true)
	t.sent.Add(headSize(out.Header) + int64(len(out.URL.RequestURI())))
	if out.Body != nil {
		out.Body = counted{out.Body, &t.sent}
	}
	resp, err := p.transport.RoundTrip(out)
	t.address = *cmp.Or(address.Load(), new(""))
	if err != nil {
		err = t.concealError(err)
		return nil, cmp.Or(t.end(err), err)
	}
	t.received.Add(headSize(resp.Header))
	body := &pooledBody{ReadCloser: resp.Body, transfer: t}
	if socket, ok := resp.Body.(io.Writer); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		resp.Body = upgraded{body, countedWriter{socket, &t.sent}}
	} else if resp.Body, body.ReadCloser = body, (&readAhead{ReadCloser: resp.Body, interrupt: cancel}); resp.ContentLength != 0 && req.Method != http.MethodHead {
		body.early = httpreply.ErrAbandoned
	}
	if err := t.conceal(resp); err != nil {
		return nil, err
	}
	return resp, nil
}

func headSize(header http.Header) (size int64) {
	for name, values := range header {
		for _, value := range values {
			size += int64(len(name) + len(value) + len(": \r\n"))
		}
	}
	return size
}

type counted struct {
	io.ReadCloser
	count *atomic.Int64
}

func (c counted) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.count.Add(int64(n))
	return n, err
}

type countedWriter struct {
	io.Writer
	count *atomic.Int64
}

func (c countedWriter) Write(p []byte) (int, error) {
	n, err := c.Writer.Write(p)
	c.count.Add(int64(n))
	return n, err
}

// A pooledBody ends its transfer when it is read to the end or closed.
type pooledBody struct {
	io.ReadCloser
	transfer *transfer
	// early is what it means to close it before its end.
	early error
}

func (b *pooledBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.transfer.received.Add(int64(n))
	switch {
	case errors.Is(err, io.EOF):
		err = cmp.Or(b.transfer.end(nil), io.EOF)
	case err != nil:
		err = b.transfer.concealError(err)
		err = cmp.Or(b.transfer.end(err), err)
	}
	return n, err
}

func (b *pooledBody) Close() error {
	b.ReadCloser.Close()
	return b.transfer.end(b.early)
}
