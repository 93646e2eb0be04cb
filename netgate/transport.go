package netgate

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
)

// maxHead bounds the start line and headers of a request or response.
const maxHead = 300 << 10

// A Transport sends HTTP/1.1 requests through a gate. Each has a connection of its own,
// so its bytes are counted exactly, and each redirect is judged afresh.
//
// A transfer ends when its response body is read to the end or closed. Read or Close
// then returns the refusal of a PostNetwork hook, if there is one.
type Transport struct {
	Gate *Gate
	// TLS may be nil. Its ServerName is ignored, and without RootCAs the host's are trusted.
	TLS *tls.Config
	// ConnectTimeout, if set, bounds the connection, and again the TLS handshake.
	ConnectTimeout time.Duration
	// OnHead, if set, is given each response's status line and headers as they arrived.
	OnHead func(head []byte)
}

var _ http.RoundTripper = (*Transport)(nil)

// RoundTrip judges and sends one request. Of an httptrace.ClientTrace it calls
// GotConn, then TLSHandshakeDone and the hooks of Request.Write.
func (tr *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	t, conn, err := tr.connect(req)
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(req.Context())
	x := &exchange{transfer: t, ctx: ctx, cancel: cancel}
	context.AfterFunc(ctx, func() { _ = x.finish(context.Cause(ctx)) }) // whoever reads next gets the result
	go x.write(req, conn)

	resp, err := tr.readResponse(bufio.NewReaderSize(conn, 64<<10), req)
	if err != nil {
		return nil, x.finish(err)
	}
	resp.Body = &responseBody{x, resp.Body, resp.Body == http.NoBody}
	return resp, nil
}

func (tr *Transport) connect(req *http.Request) (*transfer, net.Conn, error) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" || req.URL.Opaque != "" || req.Method == http.MethodConnect {
		return nil, nil, errors.New("the gate sends only plain requests for http and https URLs")
	}
	if req.Method != "" && !httpguts.ValidHeaderFieldName(req.Method) {
		return nil, nil, fmt.Errorf("%.20q is not a method", req.Method)
	}
	port, err := netrules.PortOf(req.URL)
	if err != nil {
		return nil, nil, err
	}
	ctx := req.Context()
	t, err := tr.Gate.open(ctx, request{name: req.URL.Hostname(), port: port, http: req, patience: tr.ConnectTimeout})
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
		config.RootCAs = hostRoots()
	}
	if tr.ConnectTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, tr.ConnectTimeout)
		defer cancel()
	}
	conn := tls.Client(borrowed{t}, config)
	return conn, conn.HandshakeContext(ctx)
}

// readResponse passes over interim responses. It fails with io.EOF if nothing arrives.
func (tr *Transport) readResponse(r *bufio.Reader, req *http.Request) (*http.Response, error) {
	const maxInterim = 16
	for range maxInterim {
		if start, _ := r.Peek(len("HTTP/")); string(start) != "HTTP/"[:len(start)] {
			return nil, http.ErrNotSupported
		}
		head, err := readHead(r)
		if err != nil {
			return nil, err
		}
		resp, err := http.ReadResponse(bufio.NewReader(io.MultiReader(bytes.NewReader(head), r)), req)
		if err != nil {
			return nil, textproto.ProtocolError(err.Error())
		}
		if tr.OnHead != nil {
			tr.OnHead(head)
		}
		if resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, nil
		}
	}
	return nil, textproto.ProtocolError("too many interim responses")
}

// readHead reads up to and including the first empty line.
func readHead(r *bufio.Reader) ([]byte, error) {
	var head []byte
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		line, err := r.ReadSlice('\n')
		switch head = append(head, line...); {
		case len(head) > maxHead:
			return nil, textproto.ProtocolError("the headers are too large")
		case errors.Is(err, io.EOF) && len(head) > 0:
			return nil, io.ErrUnexpectedEOF
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return head, nil
}

// An exchange is a request on its way, and the response to it.
type exchange struct {
	transfer *transfer
	ctx      context.Context
	cancel   context.CancelCauseFunc
	// sending is held during each write, so that the count of bytes is final at the end.
	sending sync.Mutex
	once    sync.Once
	result  error
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// write runs beside the reading of the response, which may come before the request is through.
func (x *exchange) write(req *http.Request, conn net.Conn) {
	t := x.transfer
	out := req.Clone(req.Context())
	// An upstream proxy must get the host that was judged, in the spelling that was judged.
	out.URL.Host = strings.TrimSuffix(net.JoinHostPort(t.host.Name, req.URL.Port()), ":")
	if out.Host == req.URL.Host || t.upstream != nil {
		out.Host = out.URL.Host
	}
	send := out.Write
	if t.upstream != nil {
		out.Header = maps.Collect(maps.All(out.Header))
		authorize(out, t.upstream)
		send = out.WriteProxy
	}
	var connErr error
	err := send(writerFunc(func(p []byte) (n int, _ error) {
		x.sending.Lock()
		defer x.sending.Unlock()
		n, connErr = conn.Write(p)
		return n, connErr
	}))
	// A server that has stopped listening may still have answered.
	if err != nil && connErr == nil {
		x.cancel(err)
	}
}

// finish ends the transfer, and returns what the caller is to be told.
func (x *exchange) finish(cause error) error {
	x.once.Do(func() {
		if cause != nil {
			cause = cmp.Or(context.Cause(x.ctx), cause)
		}
		x.transfer.hangUp()
		x.sending.Lock()
		x.sending.Unlock() //nolint:staticcheck // it only waits for the write that the hang-up broke
		x.result = cmp.Or(x.transfer.end(cause), cause)
		x.cancel(nil)
	})
	return x.result
}

var errAbandoned = errors.New("the response was closed before its end")

type responseBody struct {
	exchange *exchange
	source   io.Reader
	empty    bool
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.source.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		err = cmp.Or(b.exchange.finish(nil), io.EOF)
	case err != nil:
		err = cmp.Or(b.exchange.finish(err), err)
	}
	return n, err
}

func (b *responseBody) Close() error {
	cause := errAbandoned
	if b.empty {
		cause = nil
	}
	_ = b.exchange.finish(cause) // Close reports only a refusal
	return b.exchange.transfer.refusal
}
