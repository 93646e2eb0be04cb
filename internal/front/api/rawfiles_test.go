package api

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
)

const rawRoute = " /workspaces/w/file?path="

func withHeader(handler http.Handler, name, value string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set(name, value)
		handler.ServeHTTP(w, r)
	})
}

func expect(t *testing.T, reply *httptest.ResponseRecorder, status int, text string) {
	t.Helper()
	if reply.Code != status || !strings.Contains(reply.Body.String(), text) {
		t.Errorf("got %d %.200s, want %d with %q", reply.Code, reply.Body, status, text)
	}
}

func TestRawFiles(t *testing.T) {
	s := newTestServer(t, DefaultLimits())
	expect(t, send(s, "POST /workspaces", `{"id": "w", "config": {"mounts": {"/": {"vfs": "ram", "config": {"capacity": "2M"}}},
		"paths": {"hide": ["hidden"], "deny": ["denied"], "deny_write": ["fixed"]}}}`), 201, "")
	large := strings.Repeat("x", 2*pieceSize)
	broken := func() io.Reader {
		return io.MultiReader(strings.NewReader(large), iotest.ErrReader(io.ErrUnexpectedEOF))
	}

	expect(t, send(s, "PUT"+rawRoute+"f", "0123456789"), 200, `"size":10`)
	expect(t, send(withHeader(s, "Content-Range", "bytes 2-4/*"), "PUT"+rawRoute+"f", "abc"), 200, `"size":10`)
	expect(t, send(withHeader(s, "Content-Range", "bytes 2-9/*"), "PUT"+rawRoute+"f", "short"), 400, "Content-Length")
	expect(t, send(withHeader(s, "Range", "bytes=1-5"), "GET"+rawRoute+"f", ""), 206, "1abc5")
	expect(t, send(withHeader(s, "Range", "bytes=50-"), "GET"+rawRoute+"f", ""), 416, "")

	expect(t, sendFrom(s, "PUT"+rawRoute+"f", broken()), 400, "broke off")
	expect(t, send(s, "PUT"+rawRoute+"f", strings.Repeat(large, 5)), 507, "ENOSPC")
	expect(t, send(s, "GET"+rawRoute+"/f", ""), 200, "01abc56789")
	expect(t, sendFrom(s, "PUT"+rawRoute+"new", broken()), 400, "broke off")
	expect(t, send(s, "GET"+rawRoute+"new", ""), 404, "ENOENT")
	expect(t, send(s, "PUT"+rawRoute+"f", large), 200, fmt.Sprint(`"size":`, len(large)))

	for _, body := range []string{"small", large} {
		for _, name := range []string{"hidden", "denied", "fixed"} {
			if reply := send(s, "PUT"+rawRoute+name, body); reply.Code != 403 && reply.Code != 404 {
				t.Errorf("a write of %s gave %d", name, reply.Code)
			}
		}
		expect(t, send(s, "PUT"+rawRoute+"/", body), 400, "EISDIR")
	}
	expect(t, send(s, "GET"+rawRoute+"/", ""), 400, "EISDIR")
	expect(t, send(s, "GET"+rawRoute, ""), 422, "path")
}

func TestARawFileTakesLittleMemory(t *testing.T) {
	const size = 96 << 20
	root, _ := symlink.Real(t.TempDir())
	s := newTestServer(t, DefaultLimits(), root)
	expect(t, send(s, "POST /workspaces", fmt.Sprintf(`{"id": "w", "config": {"mounts": {"/": {"vfs": "disk", "config": {"root": %q}}}}}`, root)), 201, "")
	server := httptest.NewServer(withHeader(s, "Authorization", "Bearer token"))
	defer server.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for seed := range byte(2) { // a new file, and then one to replace
		sent, received := sha256.New(), sha256.New()
		expect(t, sendFrom(s, "PUT"+rawRoute+"f", io.TeeReader(io.LimitReader(rand.NewChaCha8([32]byte{seed}), size), sent)), 200, "")
		resp, err := http.Get(server.URL + "/v1/workspaces/w/file?path=f")
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.Copy(received, resp.Body)
		if err := errors.Join(err, resp.Body.Close()); err != nil || string(sent.Sum(nil)) != string(received.Sum(nil)) {
			t.Errorf("what came back differs (%v)", err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > size/2 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestLargeBodiesWaitTheirTurn(t *testing.T) {
	limits := DefaultLimits()
	limits.Body = 1 << 20
	s := newTestServer(t, limits)
	send(s, "POST /workspaces", `{"id": "w", "config": `+ramConfig+`}`)
	const write, read = "POST /workspaces/w/vfs/write", "POST /workspaces/w/vfs/read"
	start := `{"path": "f", "data": "` + strings.Repeat("AAAA", 100_000)
	var senders []*io.PipeWriter
	replies := make(chan *httptest.ResponseRecorder)
	for range bodiesAtOnce {
		body, sender := io.Pipe()
		go func() { replies <- sendFrom(s, write, body) }()
		_, _ = io.WriteString(sender, start) // once it is read, the room has been taken
		senders = append(senders, sender)
	}
	impatient := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 50*time.Millisecond)
		defer cancel()
		s.ServeHTTP(w, r.WithContext(ctx))
	})
	expect(t, send(s, "PUT"+rawRoute+"big", start), 200, "")
	expect(t, send(impatient, write, start+`"}`), 429, "large bodies")
	if reply := send(impatient, read, `{"path": "big"}`); reply.Code == 200 {
		t.Error("a large read did not wait")
	}
	expect(t, send(s, write, `{"path": "small", "data": "AAAA"}`), 200, "")
	for _, sender := range senders {
		_, _ = io.WriteString(sender, `"}`)
		sender.Close()
		expect(t, <-replies, 200, "")
	}
	expect(t, send(s, write, start+`"}`), 200, "")
	expect(t, send(s, read, `{"path": "big"}`), 200, "")
}
