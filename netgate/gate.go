package netgate

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/http/httpproxy"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Resolver looks up names. A *net.Resolver is one.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Uplink is the network beyond the gate. A nil field stands for the host's own.
type Uplink struct {
	Resolver Resolver
	// Dial is given an address that has been judged, or that of the upstream proxy.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Proxy returns the upstream proxy for a URL, or nil for none. By default it follows
	// HTTP_PROXY, HTTPS_PROXY and NO_PROXY in this process's environment.
	Proxy func(*url.URL) (*url.URL, error)
}

// Options describes a [Gate].
type Options struct {
	Policy   *inforce.Slot
	Recorder policy.Recorder
	Uplink   Uplink
	// Asks has a person asked about a host that no rule names.
	Asks bool
	// Routine, if set, picks the asks that interrupt nobody, and are pending at once.
	Routine func(program, host string) bool
	// Authority is needed where the policy has requests read. Without it, TLS to such a host is refused.
	Authority Authority
}

// Origin says on whose behalf a gate connects.
type Origin struct {
	Scope policy.Scope
	// Line and Mount are as in [policy.NetworkContext].
	Line, Mount string
}

// A Gate judges and makes connections.
type Gate struct {
	opts   Options
	origin Origin
	// client, if set, is the connection that is being served.
	client net.Conn
	// roots returns the user's own, or nil for the system's.
	roots func() *x509.CertPool
}

// New returns a gate. With no policy it refuses everything.
func New(opts Options) *Gate {
	if opts.Policy == nil {
		opts.Policy = inforce.NewSlot(inforce.Policy{})
	}
	up := &opts.Uplink
	if up.Resolver == nil {
		up.Resolver = net.DefaultResolver
	}
	if up.Dial == nil {
		up.Dial = new(net.Dialer).DialContext
	}
	if up.Proxy == nil {
		up.Proxy = func(u *url.URL) (*url.URL, error) { return httpproxy.FromEnvironment().ProxyFunc()(u) }
	}
	return &Gate{opts: opts, roots: sync.OnceValue(hostRoots)}
}

// As returns the same gate for another origin. It is cheap.
func (g *Gate) As(origin Origin) *Gate { return &Gate{opts: g.opts, origin: origin, roots: g.roots} }

func (g *Gate) serving(client net.Conn) *Gate { return &Gate{g.opts, g.origin, client, g.roots} }

// named adds to a caller the process behind the client, if its connection can tell. That is slow.
func (g *Gate) named(caller policy.Caller) policy.Caller {
	if client, ok := g.client.(interface{ Process() (int, string) }); ok && caller.PID == 0 {
		caller.PID, caller.Program = client.Process()
	}
	return caller
}

// Rules returns the rules that a request made now would meet.
func (g *Gate) Rules() *netrules.Rules { return g.opts.Policy.Load().Network }

// DialContext opens a judged TCP connection. Closing it ends the transfer, and returns
// the refusal of a PostNetwork hook, if there is one.
func (g *Gate) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if network != "tcp" {
		return nil, net.UnknownNetworkError(network)
	}
	name, port, err := netrules.SplitPort(address)
	if err != nil {
		return nil, err
	}
	t, err := g.open(ctx, request{name: name, port: port})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// A request is what a caller wants to reach.
type request struct {
	name string
	port int
	// http is set if the gate sends the request itself.
	http *http.Request
	// patience, if set, bounds the look-up and the connection.
	patience time.Duration
}

// requestFor returns what the gate is asked for, if it is one that the gate can send.
func requestFor(req *http.Request) (request, error) {
	if req.URL.Scheme != "http" && req.URL.Scheme != "https" || req.URL.Opaque != "" || req.Method == http.MethodConnect {
		return request{}, errors.New("the gate sends only plain requests for http and https URLs")
	}
	if req.Method != "" && !httpguts.ValidHeaderFieldName(req.Method) {
		return request{}, fmt.Errorf("%.20q is not a method", req.Method)
	}
	port, err := netrules.PortOf(req.URL)
	return request{name: req.URL.Hostname(), port: port, http: req}, err
}

// open judges a request and connects. The caller must end the transfer.
func (g *Gate) open(ctx context.Context, r request) (*transfer, error) {
	t, err := g.approach(ctx, r)
	if err != nil {
		return nil, err
	}
	return t, t.open(ctx, r)
}

// approach puts a request to the rules on hosts, and to nothing else yet.
func (g *Gate) approach(ctx context.Context, r request) (*transfer, error) {
	h, err := netrules.ParseHost(r.name)
	if err == nil {
		_, err = netrules.ParsePort(strconv.Itoa(r.port))
	}
	if err != nil {
		return nil, &net.AddrError{Err: err.Error()}
	}
	t := &transfer{gate: g, policy: g.opts.Policy.Load(), host: h, site: h, ctx: context.WithoutCancel(ctx), started: time.Now()}
	t.about = policy.NetworkContext{Scope: g.origin.Scope, Host: h.Name, Port: r.port, Line: g.origin.Line, Mount: g.origin.Mount}
	if r.http != nil {
		t.about.Method, t.about.URL = cmp.Or(r.http.Method, http.MethodGet), publicURL(r.http.URL, h)
	}
	d := t.policy.Network.JudgeHost(h, r.port)
	if d.Askable && g.opts.Asks && (r.http == nil || t.judgeHostHeader(r.http) == nil) {
		d.Refusal = t.askAboutHost(ctx, d.Refusal, t.target())
	}
	if d.Refusal != nil {
		return nil, t.refuse(d.Refusal)
	}
	t.swap = t.policy.Secrets.For(h, r.port)
	return t, nil
}

// open admits the request that t approached with, and connects. If it fails, the transfer has ended.
func (t *transfer) open(ctx context.Context, r request) error {
	if err := t.admit(ctx, r.http); err != nil {
		return err
	}
	if r.patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.patience)
		defer cancel()
	}
	if err := t.connect(ctx, r.http != nil && r.http.URL.Scheme == "http"); err != nil {
		return cmp.Or(t.end(err), err)
	}
	return nil
}

// admit puts a request, or with nil a tunnel, to the rules on requests and to the hooks.
func (t *transfer) admit(ctx context.Context, req *http.Request) error {
	refusal := t.judgeRequest(req)
	if refusal == nil {
		refusal = t.settle(ctx, policy.PreNetwork, t.policy.Hooks.PreNetwork(ctx, t.about))
	}
	if refusal != nil {
		return t.refuse(refusal)
	}
	return nil
}

// refuse records the refusal of a transfer that was never admitted, and returns it.
func (t *transfer) refuse(refusal *policy.Refusal) error {
	t.about.Caller = t.gate.named(t.about.Caller)
	t.record(refusal)
	return refusal
}

// withoutPort spells a host for a URL.
func withoutPort(h netrules.Host) string {
	return strings.TrimSuffix(net.JoinHostPort(h.Name, ""), ":")
}

// publicURL leaves out credentials, query and fragment.
func publicURL(u *url.URL, h netrules.Host) string {
	authority := strings.TrimSuffix(net.JoinHostPort(h.Name, u.Port()), ":")
	return u.Scheme + "://" + authority + cmp.Or(u.EscapedPath(), "/")
}
