package netgate

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/policy"
)

// silence is how long a client may say nothing before we find out whether its server speaks first.
const silence = 200 * time.Millisecond

// An Authority gives the certificates with which the gate opens TLS.
type Authority interface {
	Certificate(host string) (*tls.Certificate, error)
}

// opens reports whether the gate must read the requests on a connection.
func (t *transfer) opens() bool {
	_, limited := t.policy.Network.LimitsRequests(t.host, t.about.Port)
	return limited || t.swap != nil || t.policy.Hooks.ReadsRequests()
}

// serveOpened answers the requests on a client's connection, and judges each by itself. Only the rules
// on hosts have seen t. What is not HTTP goes through a tunnel, if that is admitted.
func (t *transfer) serveOpened(ctx context.Context, client *bufferedConn) error {
	defer context.AfterFunc(ctx, func() { client.Close() })()
	var heard speech
	spoke := make(chan struct{})
	go func() {
		defer close(spoke)
		heard = sniff(client.reader)
	}()
	if early := t.hearServerFirst(ctx, spoke); early != nil {
		return early.relayAfter(ctx, client, spoke)
	}
	<-spoke
	switch {
	case heard == tlsSpeech:
		return t.serveTLS(ctx, client)
	case heard == httpSpeech:
		t.serveRequests(ctx, client, client, &Transport{Gate: t.gate})
		return nil
	case client.reader.Buffered() == 0: // it has hung up
		return nil
	}
	tunnel, err := t.gate.open(ctx, request{name: t.host.Name, port: t.about.Port})
	if err != nil {
		client.abort()
		return err
	}
	return tunnel.relay(ctx, client)
}

// hearServerFirst returns a tunnel whose server has greeted, as one for mail or a database may, or nil
// once the client has spoken. So what a slow client gets does not depend on how slow it is.
func (t *transfer) hearServerFirst(ctx context.Context, spoke <-chan struct{}) *transfer {
	_, limited := t.policy.Network.LimitsRequests(t.host, t.about.Port)
	if limited || t.swap.IsExclusive() || t.about.Port == 80 || t.about.Port == 443 {
		return nil
	}
	select {
	case <-spoke:
		return nil
	case <-time.After(silence):
	}
	tunnel, err := t.gate.open(ctx, request{name: t.host.Name, port: t.about.Port})
	if err != nil {
		return nil // it is recorded, and the client may yet send a request
	}
	server, greeted := buffer(tunnel.Conn), make(chan bool, 1)
	tunnel.Conn = server
	go func() {
		_, err := server.reader.Peek(1)
		greeted <- err == nil
	}()
	select {
	case <-spoke:
	case ok := <-greeted:
		if ok {
			return tunnel
		}
	}
	_ = tunnel.end(nil) // nothing has passed
	return nil
}

func (t *transfer) serveTLS(ctx context.Context, client *bufferedConn) error {
	sending := &struct{ net.Conn }{client}
	conn := tls.Server(sending, &tls.Config{NextProtos: []string{"h2", "http/1.1"}, GetCertificate: t.certificateFor, SessionTicketsDisabled: true})
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()
	if err := conn.HandshakeContext(greeting); err != nil {
		return t.failHandshake(err)
	}
	multiplexes := conn.ConnectionState().NegotiatedProtocol == "h2"
	if multiplexes {
		sending.Conn = newWriteBehind(client)
	}
	life, end := context.WithCancel(ctx)
	defer end()
	t.serveRequests(ctx, client, conn, refresher{newPool(life, t.gate, multiplexes), t.swap})
	return nil
}

func (t *transfer) certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	named, err := netrules.ParseHost(cmp.Or(hello.ServerName, t.host.Name))
	if err != nil || !named.Same(t.host) {
		return nil, t.refuseServerName(hello.ServerName)
	}
	if t.gate.opts.Authority == nil {
		return nil, netrules.Refuse(t.target(), "", "the requests to %s must be read, and this gate cannot open TLS", t.target())
	}
	return t.gate.opts.Authority.Certificate(named.Name)
}

// failHandshake records why a client got no further, unless it simply left.
func (t *transfer) failHandshake(err error) error {
	refusal, refused := errors.AsType[*policy.Refusal](err)
	if alert, ok := errors.AsType[*net.OpError](err); !refused && ok && (alert.Op == "remote error" || alert.Op == "local error") {
		refusal = netrules.Refuse(t.target(), "",
			"the program does not trust the certificate by which its requests are read: have it use the roots in $SSL_CERT_FILE")
	}
	if refusal == nil {
		return err
	}
	return t.refuse(refusal)
}

// serveRequests serves conn, which is the client's connection or the TLS in it.
func (t *transfer) serveRequests(ctx context.Context, client *bufferedConn, conn net.Conn, upstream http.RoundTripper) {
	scheme, authority := "http", t.target()
	if _, secure := conn.(*tls.Conn); secure {
		scheme = "https"
	}
	if scheme == "http" && t.about.Port == 80 || scheme == "https" && t.about.Port == 443 {
		authority = withoutPort(t.host)
	}
	serveHTTP(ctx, conn, manyRequests, func(w http.ResponseWriter, r *http.Request) {
		r.URL.Scheme, r.URL.Host, r.URL.User = scheme, authority, nil
		forward(w, r.WithContext(context.WithValue(r.Context(), onOpened{}, true)), client, upstream)
	})
}

// onOpened is the key that marks, in its context, a request which came on an opened connection.
type onOpened struct{}
