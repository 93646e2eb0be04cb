package netgate_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
)

// The addresses that names resolve to. The world leads them all to a server on loopback.
const (
	publicA = "203.0.113.1"
	publicB = "203.0.113.2"
)

const patience = 30 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ruleList(patterns string) []netrules.Rule {
	var rules []netrules.Rule
	for pattern := range strings.FieldsSeq(patterns) {
		rules = append(rules, netrules.Rule{Pattern: pattern, Source: "test"})
	}
	return rules
}

// A world is a gate, and all that lies beyond it and watches it.
type world struct {
	gate          *netgate.Gate
	plain, secure *httptest.Server
	ended         chan policy.NetworkResultContext
	events        chan policy.Event

	mu sync.Mutex
	// answers holds what a name resolves to at each look-up. The last one stays.
	answers       map[string][]string
	before, after policy.Action
	upstream      *url.URL
	// steps lists each call of PreNetwork, look-up and dial.
	steps []string
}

func newWorld(t *testing.T, allow, deny string) *world {
	w := &world{
		ended: make(chan policy.NetworkResultContext, 100), events: make(chan policy.Event, 100),
		answers: map[string][]string{"example.com": {publicA}, "other.test": {publicB}},
	}
	w.plain, w.secure = httptest.NewServer(http.HandlerFunc(serve)), httptest.NewUnstartedServer(http.HandlerFunc(serve))
	w.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	w.secure.StartTLS()
	t.Cleanup(w.plain.Close)
	t.Cleanup(w.secure.Close)
	rules, err := netrules.Compile(netrules.Layer{Allow: ruleList(allow), Deny: ruleList(deny)})
	must(t, err)
	chain, err := chain.New(chain.Options{}, w)
	must(t, err)
	uplink := netgate.Uplink{Resolver: w, Dial: w.dial, Proxy: func(*url.URL) (*url.URL, error) { return w.upstream, nil }}
	w.gate = netgate.New(netgate.Options{Policy: inforce.NewSlot(inforce.Policy{Network: rules, Hooks: chain}), Recorder: w, Uplink: uplink})
	return w
}

func serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/redirect":
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	case "/stall", "/cut":
		fmt.Fprint(w, "start")
		_ = http.NewResponseController(w).Flush()
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
		<-r.Context().Done()
	case "/echo":
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %q %s", r.RequestURI, r.Header.Get("Proxy-Authorization"), body)
	default:
		fmt.Fprint(w, "hello")
	}
}

func (w *world) note(step string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps = append(w.steps, step)
}

func (w *world) wantSteps(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !slices.Equal(w.steps, want) {
		t.Errorf("the steps were %q, want %q", w.steps, want)
	}
	w.steps = nil
}

func (w *world) LookupNetIP(_ context.Context, _, name string) ([]netip.Addr, error) {
	w.note("resolve " + name)
	w.mu.Lock()
	defer w.mu.Unlock()
	answers := w.answers[name]
	if len(answers) == 0 {
		return nil, errors.New("no such name")
	}
	if len(answers) > 1 {
		w.answers[name] = answers[1:]
	}
	var found []netip.Addr
	for text := range strings.FieldsSeq(answers[0]) {
		found = append(found, netip.MustParseAddr(text))
	}
	return found, nil
}

// dial leads ports 80 and 443 to the two servers, and the upstream proxy to itself. Port 81
// never answers at publicA.
func (w *world) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.note("dial " + address)
	switch _, port, _ := net.SplitHostPort(address); {
	case w.upstream != nil && address == w.upstream.Host:
	case address == publicA+":81":
		<-ctx.Done()
		return nil, ctx.Err()
	case port == "80" || port == "81":
		address = w.plain.Listener.Addr().String()
	case port == "443":
		address = w.secure.Listener.Addr().String()
	default:
		return nil, syscall.ECONNREFUSED
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (*world) Name() string { return "world" }

func actions(a policy.Action) []policy.Action {
	if a == nil {
		return nil
	}
	return []policy.Action{a}
}

func (w *world) PreNetwork(_ context.Context, c policy.NetworkContext) ([]policy.Action, error) {
	w.note(fmt.Sprintf("pre %s:%d", c.Host, c.Port))
	return actions(w.before), nil
}

func (w *world) PostNetwork(_ context.Context, c policy.NetworkResultContext) ([]policy.Action, error) {
	w.ended <- c
	return actions(w.after), nil
}

func (w *world) Record(e policy.Event) { w.events <- e }

func next[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("nothing arrived")
		panic("unreachable")
	}
}

// soleEnd returns what PostNetwork was told of the one request that was made.
func (w *world) soleEnd(t *testing.T) policy.NetworkResultContext {
	t.Helper()
	next(t, w.events)
	end := next(t, w.ended)
	if len(w.ended)+len(w.events) > 0 {
		t.Errorf("%d more calls of PostNetwork, and %d more events", len(w.ended), len(w.events))
	}
	return end
}

func (w *world) trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(w.secure.Certificate())
	return &tls.Config{RootCAs: roots}
}

func (w *world) client() *http.Client {
	return &http.Client{Transport: &netgate.Transport{Gate: w.gate, TLS: w.trust()}}
}

// serveProxy returns the address of the gate's proxy.
func (w *world) serveProxy(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	served := make(chan error, 1)
	go func() { served <- w.gate.Serve(context.Background(), listener) }()
	t.Cleanup(func() {
		listener.Close()
		must(t, next(t, served))
	})
	return listener.Addr().String()
}

func (w *world) proxyClient(t *testing.T, scheme string, config *tls.Config) *http.Client {
	proxyURL := &url.URL{Scheme: scheme, Host: w.serveProxy(t), User: url.UserPassword("me", "secret")}
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(proxyURL), TLSClientConfig: config, DisableKeepAlives: true}}
}

func get(client *http.Client, target string) (string, error) {
	resp, err := client.Get(target)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func wantHello(t *testing.T, client *http.Client, target string) {
	t.Helper()
	if body, err := get(client, target); body != "hello" || err != nil {
		t.Errorf("%s gave %q, %v", target, body, err)
	}
}

func wantRefusal(t *testing.T, err error, reason string) {
	t.Helper()
	if refusal, ok := errors.AsType[*policy.Refusal](err); !ok || !strings.Contains(refusal.Reason, reason) {
		t.Errorf("got %v, want a refusal that says %q", err, reason)
	}
}
