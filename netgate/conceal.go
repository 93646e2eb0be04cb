package netgate

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/textproto"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/policy"
)

// disclose readies a request to a host that has secrets. They go into it only if the connection is fit
// for them, but either way its reply must be one that [transfer.conceal] can read.
func (t *transfer) disclose(out *http.Request, fit bool) {
	if t.swap == nil {
		return
	}
	if out.Header == nil {
		out.Header = http.Header{}
	}
	accepted := "identity"
	if strings.Contains(out.Header.Get("Accept-Encoding"), "gzip") && out.Header.Get("Range") == "" {
		accepted = "gzip"
	}
	if out.Header.Get("Accept-Encoding") != "" {
		out.Header.Set("Accept-Encoding", accepted)
	}
	out.Header.Del("Sec-WebSocket-Extensions")
	if !isWebSocket(out.Header) {
		out.Header.Del("Upgrade")
	}
	if fit {
		t.swap.Disclose(out.Method, out.Header)
	}
	t.scrubber = t.swap.Scrubber()
}

func isWebSocket(header http.Header) bool {
	return strings.EqualFold(header.Get("Upgrade"), "websocket")
}

// staysOnThisMachine reports whether the connection leads straight to loopback.
func (t *transfer) staysOnThisMachine() bool {
	name, _, _ := net.SplitHostPort(t.address) // it is one that we spelt
	return !t.proxied && net.ParseIP(name).IsLoopback()
}

// conceal gives a reply the stand-ins in place of any real value. If it fails, it has closed the body.
func (t *transfer) conceal(resp *http.Response) error {
	if t.scrubber == nil {
		return nil
	}
	resp.Status = t.scrubber.Text(resp.Status)
	t.scrubber.Header(resp.Header)
	t.scrubber.Header(resp.Trailer)
	if socket, ok := resp.Body.(upgraded); ok {
		if !isWebSocket(resp.Header) || resp.Header.Get("Sec-WebSocket-Extensions") != "" {
			resp.Body.Close()
			return errors.New("the server switched to a protocol in which a secret could not be found")
		}
		resp.Body = upgraded{readCloser{newFrames(socket, t.scrubber), socket}, socket}
		return nil
	}
	content, err := decoded(resp)
	if err != nil {
		resp.Body.Close()
		return err
	}
	resp.Body = &concealed{readCloser{t.scrubber.Reader(content), resp.Body}, resp, t}
	return nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

type concealed struct {
	readCloser
	resp     *http.Response
	transfer *transfer
}

func (c *concealed) Read(p []byte) (int, error) {
	n, err := c.readCloser.Read(p)
	if err == nil {
		return n, nil
	}
	c.transfer.scrubber.Header(c.resp.Trailer)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, c.transfer.concealError(err)
}

// Close may read the trailers, if the body was not read to its end.
func (c *concealed) Close() error {
	defer func() { c.transfer.scrubber.Header(c.resp.Trailer) }()
	return c.readCloser.Close()
}

// decoded returns the content of a reply, and takes its compression out of the headers.
func decoded(resp *http.Response) (io.Reader, error) {
	var open func(io.Reader) (io.Reader, error)
	switch encoding := strings.ToLower(strings.Join(resp.Header.Values("Content-Encoding"), ",")); {
	case encoding == "" || encoding == "identity" || !hasBody(resp):
		return resp.Body, nil
	case encoding == "gzip" || encoding == "x-gzip":
		open = func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }
	case encoding == "deflate":
		open = func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }
	default:
		return nil, fmt.Errorf("the reply is encoded as %.40q, which was not asked for, and in which a secret could not be found", encoding)
	}
	resp.Header.Del("Content-Encoding")
	resp.Header.Del("Content-Length")
	resp.ContentLength = -1
	return &decoder{source: bufio.NewReader(resp.Body), open: open}, nil
}

func hasBody(resp *http.Response) bool {
	isEmpty := resp.ContentLength == 0 || resp.StatusCode == http.StatusNoContent || resp.StatusCode == http.StatusNotModified
	return !isEmpty && resp.Request.Method != http.MethodHead
}

// A decoder starts at its first read, so that the headers do not wait for the body.
type decoder struct {
	source  *bufio.Reader
	open    func(io.Reader) (io.Reader, error)
	content io.Reader
}

func (d *decoder) Read(p []byte) (int, error) {
	if d.content == nil {
		content, err := d.open(d.source)
		if err != nil {
			return 0, err
		}
		d.content = content
	}
	n, err := d.content.Read(p)
	if errors.Is(err, io.EOF) {
		if _, end := d.source.Peek(1); end != nil { // which ends the transfer
			err = end
		}
	}
	return n, err
}

// concealError drops the text of an error that quotes what a server sent.
func (t *transfer) concealError(err error) error {
	_, refused := errors.AsType[*policy.Refusal](err)
	_, failedToConnect := errors.AsType[*net.OpError](err)
	if err == nil || t.scrubber == nil || refused || failedToConnect {
		return err
	}
	if before, _, quotes := strings.Cut(err.Error(), `"`); quotes {
		return textproto.ProtocolError(strings.TrimRight(t.scrubber.Text(before), ": "))
	}
	if text := t.scrubber.Text(err.Error()); text != err.Error() {
		return textproto.ProtocolError(text)
	}
	return err
}

// A concealedExchange is an exchange whose reply is read, scrubbed and written again.
type concealedExchange struct {
	*io.PipeReader
	*exchange
}

func (c concealedExchange) Read(p []byte) (int, error) { return c.PipeReader.Read(p) }

// unended leaves the end of a transfer to the one who reads the reply last.
type unended struct{ io.Reader }

func (unended) End(error) error { return nil }

func (x *exchange) concealed(req *http.Request) httpreply.Source {
	r, w := io.Pipe()
	context.AfterFunc(x.ctx, func() { w.CloseWithError(context.Cause(x.ctx)) })
	go func() { w.CloseWithError(x.transfer.concealError(x.rewrite(w, req))) }()
	return concealedExchange{r, x}
}

func (x *exchange) rewrite(w io.Writer, req *http.Request) error {
	resp, err := x.read(unended{x}, req)
	if err != nil {
		return err
	}
	return writeReply(w, resp)
}

// writeReply frames a body of unknown length in chunks, so that a break does not look like its end.
func writeReply(w io.Writer, resp *http.Response) error {
	defer resp.Body.Close()
	chunked := resp.ContentLength < 0 && hasBody(resp)
	if chunked {
		resp.Header.Set("Transfer-Encoding", "chunked")
		resp.Proto = "HTTP/1.1"
	}
	var head bytes.Buffer
	fmt.Fprintf(&head, "%s %s\r\n", resp.Proto, resp.Status)
	_ = resp.Header.Write(&head) // a buffer takes all
	head.WriteString("\r\n")
	if _, err := head.WriteTo(w); err != nil {
		return err
	}
	if !chunked {
		return pipe(w, resp.Body)
	}
	chunks := httputil.NewChunkedWriter(w)
	if err := pipe(chunks, resp.Body); err != nil {
		return err
	}
	if err := cmp.Or(chunks.Close(), resp.Trailer.Write(w)); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\r\n")
	return err
}
