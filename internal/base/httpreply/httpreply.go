// Package httpreply reads an HTTP/1.1 response from the bytes that a server sent. It stands apart
// from the gate so that the shell's worker can do the reading for curl and wget.
package httpreply

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/textproto"
)

// MaxHead bounds the start line and headers of a request or response.
const MaxHead = 300 << 10

// ErrAbandoned is the cause that a [Source] is given when a body is closed early.
var ErrAbandoned = errors.New("the response was closed before its end")

// A Source is what a server sends in answer to one request.
type Source interface {
	io.Reader
	// End ends the transfer, with a nil cause if the response was whole. It returns what is to be
	// reported in place of that cause, if anything. Only the first call's cause counts.
	End(cause error) error
}

// Read returns the response to req, and the heads as they arrived, those of interim responses
// included. It fails with io.EOF if nothing arrives. The source is ended by a failure, and when the
// body is read to its end or closed.
func Read(source Source, req *http.Request) (_ *http.Response, heads []byte, _ error) {
	r := bufio.NewReaderSize(source, 64<<10)
	resp, heads, err := readFinal(r, req)
	if err != nil {
		return nil, nil, cmp.Or(source.End(err), err)
	}
	b := &body{source: source, content: resp.Body}
	if Upgraded(resp) {
		b.content = r
	} else if resp.Body != http.NoBody {
		b.early = ErrAbandoned
	}
	resp.Body = b
	return resp, heads, nil
}

// Upgraded reports whether the server has switched to a protocol that the client asked for.
func Upgraded(resp *http.Response) bool {
	return resp.StatusCode == http.StatusSwitchingProtocols && resp.Request.Header.Get("Upgrade") != ""
}

func readFinal(r *bufio.Reader, req *http.Request) (_ *http.Response, heads []byte, _ error) {
	const maxInterim = 16
	for range maxInterim {
		if start, _ := r.Peek(len("HTTP/")); string(start) != "HTTP/"[:len(start)] {
			return nil, nil, http.ErrNotSupported
		}
		head, err := ReadHead(r)
		if err != nil {
			return nil, nil, err
		}
		resp, err := http.ReadResponse(bufio.NewReader(io.MultiReader(bytes.NewReader(head), r)), req)
		if err != nil {
			return nil, nil, textproto.ProtocolError(err.Error())
		}
		heads = append(heads, head...)
		if resp.StatusCode >= http.StatusOK || resp.StatusCode == http.StatusSwitchingProtocols {
			return resp, heads, nil
		}
	}
	return nil, nil, textproto.ProtocolError("too many interim responses")
}

// ReadHead reads up to and including the first empty line.
func ReadHead(r *bufio.Reader) ([]byte, error) {
	var head []byte
	for !bytes.HasSuffix(head, []byte("\n\r\n")) && !bytes.HasSuffix(head, []byte("\n\n")) {
		line, err := r.ReadSlice('\n')
		switch head = append(head, line...); {
		case len(head) > MaxHead:
			return nil, textproto.ProtocolError("the headers are too large")
		case errors.Is(err, io.EOF) && len(head) > 0:
			return nil, io.ErrUnexpectedEOF
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return head, nil
}

type body struct {
	source  Source
	content io.Reader
	// early is what it means to close the body before its end.
	early error
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.content.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		err = cmp.Or(b.source.End(nil), io.EOF)
	case err != nil:
		err = cmp.Or(b.source.End(err), err)
	}
	return n, err
}

func (b *body) Close() error { return b.source.End(b.early) }
