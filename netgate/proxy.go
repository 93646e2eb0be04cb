package netgate

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// greetingTimeout is how long a client may take to say where it wants to go.
	greetingTimeout = time.Minute
	// maxClients bounds the connections served at once. Further ones wait.
	maxClients = 1024
)

// unlogged takes net/http's complaints. What goes wrong is told to the client and the recorder.
var unlogged = log.New(io.Discard, "", 0)

// Serve is a forward proxy for HTTP, CONNECT and SOCKS5 clients. It runs until the listener
// is closed or ctx ends, and then breaks off the transfers under way, waits until they are
// recorded and returns nil.
func (g *Gate) Serve(ctx context.Context, listener net.Listener) error {
	var clients sync.WaitGroup
	defer clients.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })

	places := make(chan struct{}, maxClients)
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		}
		if err != nil {
			return err
		}
		select {
		case places <- struct{}{}:
		case <-ctx.Done():
			return conn.Close()
		}
		clients.Go(func() {
			g.serving(conn).serveClient(ctx, buffer(conn))
			<-places
		})
	}
}

// serveClient serves one request, in the protocol that its first byte shows.
func (g *Gate) serveClient(ctx context.Context, client *bufferedConn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	dawdling := time.AfterFunc(greetingTimeout, client.abort)
	defer dawdling.Stop()

	first, err := client.reader.Peek(1)
	if err != nil {
		return
	}
	if first[0] == socksVersion {
		name, port, ok := readSOCKSRequest(client)
		if dawdling.Stop(); ok {
			_ = g.tunnel(ctx, client, name, port, func(err error) { answerSOCKS(client, socksStatus(err)) })
		}
		return
	}
	serveHTTP(ctx, client, oneRequest, func(w http.ResponseWriter, r *http.Request) {
		switch dawdling.Stop(); {
		case r.Method == http.MethodConnect:
			g.serveConnect(ctx, w, r, client)
		case r.URL.Host == "":
			answerFailure(w, &net.AddrError{Err: "this is a proxy: ask for a whole URL"})
		default:
			forward(w, r, client, &Transport{Gate: g})
		}
	})
}

// A stay says for how long a connection is served.
type stay bool

const (
	// oneRequest is for the proxy's own port, where an idle client would keep its place from others.
	oneRequest   stay = false
	manyRequests stay = true
)

// serveHTTP has net/http serve one connection, and returns when every handler is done with it.
func serveHTTP(ctx context.Context, client net.Conn, how stay, handle http.HandlerFunc) {
	var handling sync.RWMutex
	over := false
	done := make(chan struct{})
	finish := sync.OnceFunc(func() { close(done) })
	server := &http.Server{
		MaxHeaderBytes: httpreply.MaxHead, ErrorLog: unlogged, DisableGeneralOptionsHandler: true, Protocols: new(http.Protocols),
		BaseContext: func(net.Listener) context.Context { return ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateHijacked || state == http.StateClosed {
				finish()
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.RLock()
			defer handling.RUnlock()
			if !over { // an HTTP/2 stream may start as its connection ends
				handle(w, r)
			}
		}),
	}
	_, secure := client.(*tls.Conn)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(secure)
	server.SetKeepAlivesEnabled(how == manyRequests)
	_ = server.Serve(&soleListener{client, 0}) // it fails when it asks for a second connection
	<-done
	handling.Lock()
	defer handling.Unlock()
	over = true
}

// A soleListener gives out one connection.
type soleListener struct {
	conn     net.Conn
	accepted int
}

func (l *soleListener) Accept() (net.Conn, error) {
	if l.accepted++; l.accepted > 1 {
		return nil, net.ErrClosed
	}
	return l.conn, nil
}

func (l *soleListener) Addr() net.Addr { return l.conn.LocalAddr() }
func (*soleListener) Close() error     { return nil }

func (g *Gate) serveConnect(ctx context.Context, w http.ResponseWriter, r *http.Request, client *bufferedConn) {
	port, _ := strconv.Atoi(r.URL.Port()) // the gate refuses port 0
	serve, err := g.accept(ctx, request{name: r.URL.Hostname(), port: port})
	if err != nil {
		answerFailure(w, err)
		return
	}
	_, unread, err := http.NewResponseController(w).Hijack()
	if err != nil {
		client.abort()
		_ = serve(ctx, client) // which ends at once; nobody is left to tell
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n") // if it is gone, the relay says so
	_ = serve(ctx, &bufferedConn{client.Conn, unread.Reader})
}

// answerFailure repeats the text in a header, as few clients show the body of a failed CONNECT.
func answerFailure(w http.ResponseWriter, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*policy.Refusal](err); refused {
		status = http.StatusForbidden
	} else if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		status = http.StatusBadRequest
	}
	text := safetext.Line(err.Error())
	w.Header().Set("X-Mirage-Reason", text)
	http.Error(w, "mirage-mount: "+text, status)
}
