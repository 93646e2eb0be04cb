package netgate

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
)

const copySize = 128 << 10

// copyBuffers is shared, since most replies are small.
var copyBuffers = &bufferPool{sync.Pool{New: func() any { return new([copySize]byte) }}}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte  { return p.pool.Get().(*[copySize]byte)[:] }
func (p *bufferPool) Put(b []byte) { p.pool.Put((*[copySize]byte)(b)) }

// forward sends a client's request through the gate, and relays the response.
func forward(w http.ResponseWriter, r *http.Request, client *bufferedConn, upstream http.RoundTripper) {
	_ = http.NewResponseController(w).EnableFullDuplex()      // HTTP/1 has it
	w.Header()["Content-Type"], w.Header()["Date"] = nil, nil // or net/http would add its own
	whole := false
	var body io.Closer = http.NoBody
	defer func() {
		if body.Close(); !whole && r.ProtoMajor == 1 {
			client.abort() // so that a break does not look like the end; HTTP/2 resets the one stream
		}
	}()
	proxy := httputil.ReverseProxy{
		Transport: upstream, Rewrite: asSent, FlushInterval: -1, ErrorLog: unlogged, BufferPool: copyBuffers,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) { answerFailure(w, err) },
		ModifyResponse: func(resp *http.Response) (err error) {
			switch body = resp.Body; {
			case resp.StatusCode == http.StatusSwitchingProtocols:
			case resp.ContentLength == 0 || r.Method == http.MethodHead:
				_, err = io.ReadAll(resp.Body) // the headers are all there is, so they wait for PostNetwork
				resp.Body = http.NoBody
			default:
				resp.Body = withholder{resp.Body}
			}
			return err
		},
	}
	proxy.ServeHTTP(w, r) // it panics if the body breaks off
	whole = true
}

// asSent puts back what a reverse proxy takes out of a request, and a forward proxy must not.
func asSent(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, sent := r.In.Header[name]; sent {
			out.Header[name] = values
		}
	}
	if scheme := out.URL.Scheme; scheme == "ws" || scheme == "wss" {
		out.URL.Scheme = strings.Replace(scheme, "ws", "http", 1)
	}
	out.Header.Del("Expect") // our own server answers it
	// After an upgrade to h2c, further requests would pass the hooks unseen.
	if isWebSocket(out.Header) {
		return
	}
	out.Header.Del("Upgrade")
	out.Header.Set("Connection", "close")
	if r.In.TLS != nil {
		out.Header.Del("Connection") // its pool keeps the connection
	}
}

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
