package httpreply

import (
	"bytes"
	"io"
	"net/http"
	"testing"
)

type countedSource struct {
	io.Reader
	ends int
}

func (s *countedSource) End(error) error {
	s.ends++
	return nil
}

// Whatever a server sends, the transfer ends, and so reaches the hooks and the log.
func FuzzRead(f *testing.F) {
	f.Add([]byte("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n"))
	f.Add([]byte("HTTP/1.0 200 OK\nContent-Length: 5\n\nok"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		source := &countedSource{Reader: bytes.NewReader(sent)}
		resp, heads, err := Read(source, &http.Request{Method: http.MethodGet})
		if err == nil {
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		if source.ends == 0 || !bytes.HasPrefix(sent, heads) {
			t.Errorf("it was ended %d times, after the heads %q", source.ends, heads)
		}
	})
}
