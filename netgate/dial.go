package netgate

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/proxy"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/policy"
)

// nextAddressDelay is how long one address may stall before the next is tried beside it.
const nextAddressDelay = 250 * time.Millisecond

// connect reaches the host, directly or through the upstream proxy. A plain HTTP request
// goes to that proxy as it is; all else is tunnelled.
func (t *transfer) connect(ctx context.Context, plainHTTP bool) error {
	scheme := "https"
	if plainHTTP {
		scheme = "http"
	}
	upstream, err := t.gate.opts.Uplink.Proxy(&url.URL{Scheme: scheme, Host: t.target()})
	if err != nil {
		return dialError(errors.New("the host's proxy setting is not a URL")) // err could quote a password
	}
	addresses, err := t.addresses(ctx)
	// Behind a proxy, names often resolve only there.
	if _, unresolved := errors.AsType[*net.DNSError](err); err != nil && (upstream == nil || !unresolved) {
		return err
	}
	if t.proxied = upstream != nil; t.proxied {
		err = t.connectUpstream(ctx, upstream, plainHTTP)
	} else {
		err = t.dialFirst(ctx, addresses)
	}
	if err != nil {
		return dialError(err)
	}
	return nil
}

func dialError(err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return err
	}
	return &net.OpError{Op: "dial", Net: "tcp", Err: err}
}

// addresses returns where the host may be dialled.
func (t *transfer) addresses(ctx context.Context) ([]string, error) {
	if t.host.Addr.IsValid() {
		return []string{t.target()}, nil
	}
	found, err := t.gate.opts.Uplink.Resolver.LookupNetIP(ctx, "ip", t.host.Name)
	if ctx.Err() != nil {
		return nil, dialError(ctx.Err())
	}
	if err != nil || len(found) == 0 {
		return nil, &net.DNSError{Err: "no such host", Name: t.host.Name, UnwrapErr: err, IsNotFound: true}
	}
	var permitted []string
	var refusal *policy.Refusal
	for _, addr := range found {
		h := netrules.HostOf(addr)
		switch r := t.policy.Network.JudgeAddress(t.host, h, t.about.Port); {
		case r == nil:
			permitted = append(permitted, h.WithPort(t.about.Port))
		case refusal == nil || h.Addr.Is4(): // the likelier one to be wanted
			refusal = r
		}
	}
	if len(permitted) == 0 {
		return nil, refusal
	}
	return permitted, nil
}

// dialFirst tries the addresses in order, overlapping those that stall, and keeps the
// first connection.
func (t *transfer) dialFirst(ctx context.Context, addresses []string) error {
	type attempt struct {
		conn    net.Conn
		address string
		err     error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan attempt)
	var failure error
	for running := 0; running > 0 || len(addresses) > 0; {
		var stalled <-chan time.Time
		if len(addresses) > 0 {
			go func(address string) {
				conn, err := t.gate.opts.Uplink.Dial(ctx, "tcp", address)
				results <- attempt{conn, address, err}
			}(addresses[0])
			t.address, addresses = addresses[0], addresses[1:]
			running, stalled = running+1, time.After(nextAddressDelay)
		}
		select {
		case <-stalled:
		case a := <-results:
			switch running--; {
			case a.err != nil:
				failure = cmp.Or(failure, a.err)
			case t.Conn != nil:
				a.conn.Close()
			default:
				t.Conn, t.address, addresses = a.conn, a.address, nil
				cancel()
			}
		}
	}
	if t.Conn != nil {
		return nil
	}
	return failure
}

func (t *transfer) connectUpstream(ctx context.Context, upstream *url.URL, plainHTTP bool) error {
	defaultPort := map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}[upstream.Scheme]
	if defaultPort == "" {
		return fmt.Errorf("the host's proxy is of the unsupported kind %q", upstream.Scheme)
	}
	t.address = net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), defaultPort))
	conn, err := t.gate.opts.Uplink.Dial(ctx, "tcp", t.address)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if t.Conn = conn; upstream.Scheme == "https" {
		t.Conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname(), RootCAs: t.gate.roots()})
	}
	switch {
	case strings.HasPrefix(upstream.Scheme, "socks5"):
		err = t.requestSOCKSTunnel(upstream)
	case plainHTTP:
		t.upstream = upstream
	default:
		err = t.requestTunnel(upstream)
	}
	return cmp.Or(ctx.Err(), err)
}

// connected is a proxy.Dialer that has already dialled.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }

func (t *transfer) requestSOCKSTunnel(upstream *url.URL) error {
	dialer, err := proxy.FromURL(upstream, connected{t.Conn})
	if err == nil {
		_, err = dialer.Dial("tcp", t.target())
	}
	return err
}

func (t *transfer) requestTunnel(upstream *url.URL) error {
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: t.target()}, Host: t.target(), Header: http.Header{}}
	authorize(req, upstream)
	if err := req.Write(t.Conn); err != nil {
		return err
	}
	conn := buffer(t.Conn)
	head, err := httpreply.ReadHead(conn.reader)
	if err != nil {
		return err
	}
	t.Conn = conn
	if words := strings.Fields(string(head)); len(words) < 2 || words[1] != "200" {
		status, _, _ := strings.Cut(string(head), "\r\n")
		return fmt.Errorf("the host's proxy answered %.80q", status)
	}
	return nil
}

func authorize(req *http.Request, upstream *url.URL) {
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
}

// hostRoots returns the certificates that CURL_CA_BUNDLE names, or nil for the system's,
// which follow SSL_CERT_FILE and SSL_CERT_DIR.
func hostRoots() *x509.CertPool {
	name := os.Getenv("CURL_CA_BUNDLE")
	if name == "" {
		return nil
	}
	pool := x509.NewCertPool()
	//nolint:forbidigo // The user's certificates.
	if data, err := os.ReadFile(name); err == nil { // a bundle that cannot be read trusts nobody
		pool.AppendCertsFromPEM(data)
	}
	return pool
}
