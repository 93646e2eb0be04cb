package shell

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
	"github.com/mirage-mount/mirage-mount/shell/internal/worker"
)

// defaultMaxBody keeps a response that never ends from filling the disk.
const defaultMaxBody = 2 << 30

var (
	errMayNotFetch = errors.New("only curl and wget send requests")
	errBadRequest  = errors.New("the request is malformed")
)

// A fetch is a request of curl or wget that has been sent. The gate writes it from the fields that
// it judged, so the hooks see what the server sees. The response goes to the worker unread.
type fetch struct {
	source httpreply.Source
	cancel context.CancelFunc
	// broken is why the connection ended, unless the server closed it in good order.
	broken atomic.Pointer[error]
}

// serveFetch goes on after its reply, until the transfer has ended and is recorded.
func (r *run) serveFetch(ctx context.Context, request *wire.Fetch, reply func(wire.Message)) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	near, far, err := wire.Pair()
	if err != nil {
		reply(&wire.FetchResult{Failure: wire.FailureOf(err)})
		return
	}
	defer near.Close()
	defer far.Close()
	f, result := &fetch{cancel: cancel}, &wire.FetchResult{}
	f.source, err = r.send(ctx, request, &result.Contact)
	if err != nil {
		result.Failure = wire.FailureOf(r.noteError(err))
		reply(result)
		return
	}
	r.fetches.Store(request.ID, f)
	defer r.fetches.Delete(request.ID)
	result.Reply = far
	reply(result)

	context.AfterFunc(ctx, func() { near.Close() })
	if _, err := io.CopyBuffer(struct{ io.Writer }{near}, f.source, make([]byte, pipeSize)); err != nil {
		f.broken.Store(&err)
	}
	near.Close()
	<-ctx.Done()
	_ = r.noteError(f.source.End(context.Cause(ctx)))
}

// endFetch takes the worker's word for one thing only: whether what arrived was a whole response.
func (r *run) endFetch(_ context.Context, end *wire.FetchEnd) *wire.Failure {
	found, ok := r.fetches.Load(end.ID)
	if !ok {
		return &wire.Failure{Kind: wire.CutShort}
	}
	f := found.(*fetch)
	defer f.cancel()
	cause := httpreply.ErrAbandoned
	if slices.Contains([]wire.FailureKind{wire.NoFailure, wire.TimedOut, wire.CutShort}, end.Cause) {
		cause = wire.Failure{Kind: end.Cause}.Err()
	}
	var broken error
	if seen := f.broken.Load(); seen != nil && end.Drained {
		broken = *seen
	}
	refusal := r.noteError(f.source.End(cmp.Or(broken, cause)))
	return new(wire.FailureOf(cmp.Or(refusal, broken)))
}

func (r *run) send(ctx context.Context, request *wire.Fetch, contact *command.Contact) (httpreply.Source, error) {
	t := r.ticket(request.Ticket)
	if !r.mayFetch(t) {
		return nil, errMayNotFetch
	}
	req, err := r.rebuild(ctx, request)
	if err != nil {
		return nil, err
	}
	gate := cmp.Or(r.opts.Gate, netgate.New(netgate.Options{}))
	transport := netgate.Transport{
		Gate: gate.As(netgate.Origin{Scope: r.scope(t.view, t.cmd.Dir), Line: r.line.Text}),
		TLS:  tlsConfig(request.Connection), ConnectTimeout: request.Timeout,
	}
	var resolved atomic.Pointer[time.Time] // a look-up that is given up on reports late
	defer func() { contact.Resolved = *cmp.Or(resolved.Load(), new(time.Time)) }()
	return transport.Send(req.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		DNSDone: func(httptrace.DNSDoneInfo) { resolved.Store(new(time.Now())) },
		GotConn: func(info httptrace.GotConnInfo) {
			contact.Address, contact.Connected = info.Conn.RemoteAddr().String(), time.Now()
		},
		TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
			if err == nil {
				contact.Secured = time.Now()
			}
		},
	})))
}

// mayFetch holds the worker to the rules on commands: it must have been let run curl or wget itself.
func (r *run) mayFetch(t *ticket) bool {
	r.mu.Lock()
	unplanned, runtime := r.gates.Plan && r.planned == nil, r.runtime
	r.mu.Unlock()
	if t == nil || t.cmd.Function || unplanned {
		return false
	}
	name, placement := worker.BareName(t.cmd.Args[0]), r.placement(runtime)
	return (name == "curl" || name == "wget") && placement.Builtins && !slices.Contains(placement.Except, name)
}

// rebuild leaves the framing to net/http, so that no field can hold a second request.
func (r *run) rebuild(ctx context.Context, request *wire.Fetch) (*http.Request, error) {
	req, err := http.NewRequest(request.Method, request.URL, nil)
	if err != nil || strings.ContainsFunc(request.Query+req.URL.RawQuery, func(c rune) bool { return c <= ' ' }) {
		return nil, errBadRequest
	}
	req.Host, req.URL.RawQuery = request.Host, request.Query
	for name, values := range request.Header {
		for _, value := range values {
			if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
				return nil, errBadRequest
			}
			req.Header.Add(name, value) // in the spelling by which net/http knows Host and Content-Length
		}
	}
	if req.ContentLength = request.Length; request.Length < 0 {
		req.ContentLength, req.TransferEncoding = -1, []string{"chunked"}
	}
	if request.Length != 0 {
		body := &remoteStream{ctx: ctx, conn: r.conn, ticket: request.ID}
		req.Body = io.NopCloser(bufio.NewReaderSize(body, int(min(uint64(request.Length), wire.MaxChunk))))
	}
	return req, nil
}

func tlsConfig(how command.Connection) *tls.Config {
	config := &tls.Config{InsecureSkipVerify: how.Insecure} //nolint:gosec // curl -k asks for it
	if how.OnlyTLS13 {
		config.MinVersion = tls.VersionTLS13
	}
	if len(how.Authorities) > 0 {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(how.Authorities) // if there is none, nobody is trusted
	}
	return config
}
