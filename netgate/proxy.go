package netgate

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// greetingTimeout is how long a client may take to say where it wants to go.
	greetingTimeout = time.Minute
	// maxClients bounds the connections served at once. Further ones wait.
	maxClients = 1024
)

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
			g.serveClient(ctx, buffer(conn))
			<-places
		})
	}
}

// serveClient serves one request. What goes wrong is told to the client and the recorder.
func (g *Gate) serveClient(ctx context.Context, client *bufferedConn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	dawdling := time.AfterFunc(greetingTimeout, client.abort)
	defer dawdling.Stop()

	if first, err := client.reader.Peek(1); err != nil {
		return
	} else if first[0] == socksVersion {
		name, port, ok := readSOCKSRequest(client)
		if dawdling.Stop(); ok {
			_ = g.tunnel(ctx, client, name, port, func(err error) { answerSOCKS(client, socksStatus(err)) })
		}
		return
	}
	req, err := readProxyRequest(client)
	switch dawdling.Stop(); {
	case err != nil:
		answerHTTP(client, http.StatusBadRequest, err.Error())
	case req.Method == http.MethodConnect:
		port, _ := strconv.Atoi(req.URL.Port()) // the gate refuses port 0
		_ = g.tunnel(ctx, client, req.URL.Hostname(), port, func(err error) { answerConnect(client, err) })
	default:
		g.forward(ctx, client, req)
	}
}

func readProxyRequest(client *bufferedConn) (*http.Request, error) {
	head, err := readHead(client.reader)
	if err != nil {
		return nil, err
	}
	req, err := http.ReadRequest(bufio.NewReader(io.MultiReader(bytes.NewReader(head), client)))
	if err == nil && req.Method != http.MethodConnect && req.URL.Host == "" {
		return nil, errors.New("this is a proxy: ask for a whole URL")
	}
	return req, err
}

func answerConnect(client *bufferedConn, err error) {
	if err != nil {
		answerFailure(client, err)
		return
	}
	fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
}

func answerFailure(client *bufferedConn, err error) {
	status := http.StatusBadGateway
	if _, refused := errors.AsType[*policy.Refusal](err); refused {
		status = http.StatusForbidden
	} else if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		status = http.StatusBadRequest
	}
	answerHTTP(client, status, err.Error())
}

// answerHTTP repeats the text in a header, as few clients show the body of a failed CONNECT.
func answerHTTP(client *bufferedConn, status int, text string) {
	text = safetext.Line(text)
	body := "mirage-mount: " + text + "\n"
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n"+
		"X-Mirage-Reason: %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		status, http.StatusText(status), text, len(body), body)
	// Closing with the request's body unread would reset the connection and lose the answer.
	if closeWrite(client) == nil && client.SetReadDeadline(time.Now().Add(time.Second)) == nil {
		_ = pipe(io.Discard, client.Conn)
	}
}

func (g *Gate) forward(ctx context.Context, client *bufferedConn, req *http.Request) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watch := func() { // a client that hangs up ends the transfer
		_ = pipe(io.Discard, client.Conn)
		cancel()
	}
	if req.Body == http.NoBody {
		go watch()
	} else {
		body := &clientBody{source: req.Body, done: sync.OnceFunc(func() { go watch() })}
		if strings.EqualFold(req.Header.Get("Expect"), "100-continue") {
			body.waiting = client
		}
		req.Body = body
	}
	dropHopHeaders(req.Header)
	req.Header.Set("User-Agent", req.UserAgent()) // or Go would add its own
	req.Close = true

	resp, err := (&Transport{Gate: g}).RoundTrip(req.WithContext(ctx))
	if err == nil && (resp.ContentLength == 0 || req.Method == http.MethodHead) {
		_, err = io.ReadAll(resp.Body) // the headers are all there is, so they wait for PostNetwork
	}
	if err != nil {
		answerFailure(client, err)
		return
	}
	defer resp.Body.Close()
	dropHopHeaders(resp.Header)
	resp.Body, resp.Close, resp.TransferEncoding = withholder{resp.Body}, true, nil
	if resp.ProtoMajor, resp.ProtoMinor = 1, 1; resp.ContentLength < 0 && req.ProtoAtLeast(1, 1) {
		resp.TransferEncoding = []string{"chunked"} // so that a break does not look like the end
	}
	if resp.Write(client) != nil {
		client.abort()
	}
}

func dropHopHeaders(header http.Header) {
	named := strings.Join(header.Values("Connection"), ",") +
		",Connection,Expect,Keep-Alive,Proxy-Authenticate,Proxy-Authorization,Proxy-Connection,TE,Upgrade"
	for name := range strings.SplitSeq(named, ",") {
		header.Del(strings.TrimSpace(name))
	}
}

// A clientBody is the body of a request that is being forwarded.
type clientBody struct {
	source io.Reader
	// waiting is the client, until it has been told to continue.
	waiting io.Writer
	done    func()
}

func (b *clientBody) Read(p []byte) (int, error) {
	if b.waiting != nil {
		fmt.Fprint(b.waiting, "HTTP/1.1 100 Continue\r\n\r\n")
		b.waiting = nil
	}
	n, err := b.source.Read(p)
	if err != nil {
		b.done()
	}
	return n, err
}

func (*clientBody) Close() error { return nil }

// A withholder drops the bytes that come with an error. They are the last of the body, so
// a client whose transfer PostNetwork refuses sees it break.
type withholder struct{ io.ReadCloser }

func (w withholder) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	return n, err
}
