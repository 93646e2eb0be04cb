package netgate

import (
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
)

// A Transport sends HTTP/1.1 requests through a gate. Each has a connection of its own,
// so its bytes are counted exactly, and each redirect is judged afresh. Stand-ins are swapped for their
// secrets unless TLS changes how the server's certificate is checked.
//
// A transfer ends when its response body is read to the end or closed. Read or Close
// then returns the refusal of a PostNetwork hook, if there is one.
type Transport struct {
	Gate *Gate
	// TLS may be nil. Its ServerName is ignored, and without RootCAs the host's are trusted.
	TLS *tls.Config
	// ConnectTimeout, if set, bounds the connection, and again the TLS handshake.
	ConnectTimeout time.Duration
}

var _ http.RoundTripper = (*Transport)(nil)

// RoundTrip judges and sends one request. If the server agrees to an upgrade, the body is an
// io.ReadWriteCloser, as with an http.Transport.
func (tr *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	x, err := tr.start(req)
	if err != nil {
		return nil, err
	}
	return x.read(x, req)
}

// read returns the response, concealed, that comes from source.
func (x *exchange) read(source httpreply.Source, req *http.Request) (*http.Response, error) {
	resp, _, err := httpreply.Read(source, req)
	if err != nil {
		return nil, x.transfer.concealError(err)
	}
	if httpreply.Upgraded(resp) {
		resp.Body = upgraded{resp.Body, x}
	}
	if err := x.transfer.conceal(resp); err != nil {
		return nil, err
	}
	return resp, nil
}

type upgraded struct {
	io.ReadCloser
	io.Writer
}

// Send is RoundTrip for a caller that has the response read elsewhere. The result's End returns the
// refusal of a PostNetwork hook. Of an httptrace.ClientTrace it calls GotConn, then TLSHandshakeDone
// and the hooks of Request.Write.
func (tr *Transport) Send(req *http.Request) (httpreply.Source, error) {
	x, err := tr.start(req)
	switch {
	case err != nil:
		return nil, err
	case x.transfer.scrubber != nil:
		return x.concealed(req), nil
	}
	return x, nil
}

func (tr *Transport) start(req *http.Request) (*exchange, error) {
	t, conn, err := tr.connect(req)
	out := req.Clone(req.Context())
	if err == nil {
		t.disclose(out, tr.isFitForSecrets(t, req))
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	x := &exchange{transfer: t, conn: conn, ctx: ctx, cancel: cancel}
	context.AfterFunc(ctx, func() { _ = x.End(context.Cause(ctx)) }) // whoever reads next gets the result
	go x.send(out)
	return x, nil
}

// isFitForSecrets reports whether the user's own roots have vouched for the server, or it is on this machine.
func (tr *Transport) isFitForSecrets(t *transfer, req *http.Request) bool {
	if req.URL.Scheme == "http" {
		return t.staysOnThisMachine()
	}
	return tr.TLS == nil || !tr.TLS.InsecureSkipVerify && tr.TLS.RootCAs == nil && tr.TLS.Time == nil
}

func (tr *Transport) connect(req *http.Request) (*transfer, net.Conn, error) {
	r, err := requestFor(req)
	if err != nil {
		return nil, nil, err
	}
	r.patience = tr.ConnectTimeout
	ctx := req.Context()
	t, err := tr.Gate.open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	trace := cmp.Or(httptrace.ContextClientTrace(ctx), new(httptrace.ClientTrace))
	if trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: borrowed{t}})
	}
	if req.URL.Scheme == "http" {
		return t, t, nil
	}
	conn, err := tr.handshake(ctx, t)
	if trace.TLSHandshakeDone != nil {
		trace.TLSHandshakeDone(conn.ConnectionState(), err)
	}
	if err != nil {
		return nil, nil, cmp.Or(t.end(err), err)
	}
	return t, conn, nil
}

// borrowed is a connection whose Close leaves it to the owner to end the transfer.
type borrowed struct{ *transfer }

func (b borrowed) Close() error {
	b.hangUp()
	return nil
}

func (tr *Transport) handshake(ctx context.Context, t *transfer) (*tls.Conn, error) {
	config := cmp.Or(tr.TLS.Clone(), new(tls.Config))
	config.ServerName, config.NextProtos = t.host.Name, []string{"http/1.1"}
	if config.RootCAs == nil {
		config.RootCAs = t.gate.roots()
	}
	if tr.ConnectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tr.ConnectTimeout)
		defer cancel()
	}
	conn := tls.Client(borrowed{t}, config)
	return conn, conn.HandshakeContext(ctx)
}

// An exchange is a request on its way, and the response to it.
type exchange struct {
	transfer *transfer
	conn     net.Conn
	ctx      context.Context
	cancel   context.CancelCauseFunc
	// sending is held during each write, so that the count of bytes is final at the end.
	sending sync.Mutex
	// unheard is set once a write has failed.
	unheard atomic.Bool
	first   sync.Once
	refusal error
}

func (x *exchange) Read(p []byte) (int, error) {
	n, err := x.conn.Read(p)
	if err != nil {
		err = cmp.Or(context.Cause(x.ctx), err)
	}
	return n, err
}

func (x *exchange) Write(p []byte) (int, error) {
	x.sending.Lock()
	defer x.sending.Unlock()
	n, err := x.conn.Write(p)
	x.unheard.Store(err != nil)
	return n, err
}

// send runs beside the reading of the response, which may come before the request is through.
func (x *exchange) send(out *http.Request) {
	t, asked := x.transfer, out.URL.Host
	// An upstream proxy must get the host that was judged, in the spelling that was judged.
	out.URL.Host = strings.TrimSuffix(net.JoinHostPort(t.host.Name, out.URL.Port()), ":")
	if out.Host == asked || t.upstream != nil {
		out.Host = out.URL.Host
	}
	send := out.Write
	if t.upstream != nil {
		out.Header = maps.Collect(maps.All(out.Header))
		authorize(out, t.upstream)
		send = out.WriteProxy
	}
	// A server that has stopped listening may still have answered.
	err := send(x)
	if err != nil && !x.unheard.Load() {
		x.cancel(err)
	}
}

// End ends the transfer, and returns the refusal of a PostNetwork hook.
func (x *exchange) End(cause error) error {
	defer x.cancel(nil)
	x.first.Do(func() {
		x.transfer.hangUp()
		x.sending.Lock()
		x.sending.Unlock() //nolint:staticcheck // it only waits for the write that the hang-up broke
		x.refusal = x.transfer.end(x.transfer.concealError(cause))
	})
	return x.refusal
}
