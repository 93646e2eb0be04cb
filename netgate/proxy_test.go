package netgate_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/policy"
)

func TestProxyServesWhatIsAllowed(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		for _, target := range []string{"http://example.com/", "https://example.com/"} {
			w := newWorld(t, "example.com", "")
			wantHello(t, w.proxyClient(t, scheme, w.trust()), target)
			if end := w.soleEnd(t); end.Host != "example.com" || end.BytesSent == 0 || end.BytesReceived == 0 {
				t.Errorf("%s by %s: PostNetwork saw %+v", target, scheme, end)
			}
		}
	}
}

// talk sends text to an address, and returns all that comes back.
func talk(t *testing.T, address, text string) string {
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	fmt.Fprint(conn, text)
	reply, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("%.80q got no end after %q", text, reply)
	}
	return string(reply)
}

func TestProxyRefusesWithoutConnecting(t *testing.T) {
	w := newWorld(t, "example.com", "")
	address := w.serveProxy(t)
	for request, wants := range map[string][]string{
		"GET http://other.test/ HTTP/1.1\r\nHost: example.com\r\n\r\n": {"HTTP/1.1 403", "--allow-net other.test:80"},
		"CONNECT other.test:443 HTTP/1.1\r\nHost: example.com\r\n\r\n": {"HTTP/1.1 403", "--allow-net other.test:443"},
		"CONNECT example.com HTTP/1.1\r\n\r\n":                         {"HTTP/1.1 400", "port"},
		"GET / HTTP/1.1\r\nHost: example.com\r\n\r\n":                  {"HTTP/1.1 400", "this is a proxy"},
		"GET " + strings.Repeat("x", 400<<10):                          {"HTTP/1.1 431"},
		"\x05\x01\x00\x05\x01\x00\x03\x0aother.test\x01\xbb":           {"\x05\x00\x05\x02"},
		"\x05\x01\x00\x05\x03\x00\x03\x0bexample.com\x01\xbb":          {"\x05\x00\x05\x07"},
		"\x05\x01\x02": {"\x05\xff"},
	} {
		reply := talk(t, address, request)
		for _, want := range wants {
			if !strings.Contains(reply, want) {
				t.Errorf("%.80q got %q, want %q in it", request, reply, want)
			}
		}
	}
	w.wantSteps(t)
}

func TestProxyForwardsABodyButNotItsOwnHeaders(t *testing.T) {
	reply := talk(t, newWorld(t, "example.com", "").serveProxy(t),
		"POST http://example.com/echo?a;b HTTP/1.1\r\nHost: x\r\nProxy-Authorization: secret\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\nbody")
	if !strings.HasPrefix(reply, "HTTP/1.1 100 ") || !strings.HasSuffix(reply, `/echo?a;b "" body`) {
		t.Errorf("got %q", reply)
	}
}

func TestProxyRelaysAWebSocket(t *testing.T) {
	for _, scheme := range []string{"http", "ws"} {
		w := newWorld(t, "example.com", "")
		w.plain.Config.Handler = websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) })
		conn, err := net.Dial("tcp", w.serveProxy(t))
		must(t, err)
		must(t, conn.SetDeadline(time.Now().Add(patience)))
		config, err := websocket.NewConfig("ws://example.com/chat", "http://example.com")
		must(t, err)
		config.Location.Scheme, config.Location.Opaque = scheme, "//example.com/chat" // so that the whole URL is sent
		socket, err := websocket.NewClient(config, conn)
		must(t, err)
		for _, message := range []string{"one", strings.Repeat("two", 10_000)} {
			must(t, websocket.Message.Send(socket, message))
			echo := make([]byte, len(message))
			if _, err := io.ReadFull(socket, echo); err != nil || string(echo) != message {
				t.Fatalf("the echo is %.20q, %v", echo, err)
			}
		}
		socket.Close()
		if end := w.soleEnd(t); end.URL != "http://example.com/chat" || end.BytesSent < 30_000 || end.BytesReceived < 30_000 {
			t.Errorf("PostNetwork saw %+v", end)
		}
	}
}

func TestProxyOpensNoOtherTunnelForAPlainRequest(t *testing.T) {
	for _, upgrade := range []string{"", "Connection: Upgrade\r\nUpgrade: h2c\r\n"} {
		w := newWorld(t, "example.com", "")
		w.plain.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", r.Header.Get("Upgrade"))
			w.WriteHeader(http.StatusSwitchingProtocols)
		})
		reply := talk(t, w.serveProxy(t), "GET http://example.com/ HTTP/1.1\r\nHost: example.com\r\n"+upgrade+"\r\n")
		if w.soleEnd(t); !strings.HasPrefix(reply, "HTTP/1.1 502") {
			t.Errorf("%q got %q", upgrade, reply)
		}
	}
}

func TestProxyAddsAndDropsNoHeaderOfTheEnds(t *testing.T) {
	w := newWorld(t, "example.com", "")
	w.plain.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		_ = r.Header.Write(w)
	})
	reply := talk(t, w.serveProxy(t), "GET http://example.com/ HTTP/1.1\r\nHost: example.com\r\nX-Forwarded-For: a\r\n\r\n")
	if want := "HTTP/1.1 200 OK\r\nContent-Length: 39\r\nConnection: close\r\n\r\nConnection: close\r\nX-Forwarded-For: a\r\n"; reply != want {
		t.Errorf("got %q, want %q", reply, want)
	}
}

func TestProxyPassesOnABreak(t *testing.T) {
	w := newWorld(t, "example.com", "")
	if body, err := get(w.proxyClient(t, "http", nil), "http://example.com/cut"); err == nil {
		t.Errorf("a truncated reply looked whole: %q", body)
	}
	w = newWorld(t, "example.com", "")
	w.after = policy.Deny{Reason: "over budget"}
	if body, err := get(w.proxyClient(t, "http", nil), "http://example.com/"); err == nil {
		t.Errorf("a refused reply looked whole: %q", body)
	}
}

func TestAClientThatHangsUpEndsItsTransfer(t *testing.T) {
	for _, target := range []string{"http://example.com/stall", "https://example.com/stall"} {
		w := newWorld(t, "example.com", "")
		resp, err := w.proxyClient(t, "http", w.trust()).Get(target)
		must(t, err)
		resp.Body.Close()
		w.soleEnd(t)
	}
}

func TestServeRecordsOpenTunnelsBeforeItReturns(t *testing.T) {
	w := newWorld(t, "example.com", "")
	var conn net.Conn
	t.Run("serving", func(t *testing.T) {
		var err error
		conn, err = net.Dial("tcp", w.serveProxy(t))
		must(t, err)
		fmt.Fprint(conn, "CONNECT example.com:80 HTTP/1.1\r\n\r\n")
		_, err = conn.Read(make([]byte, 100))
		must(t, err)
	})
	if conn.Close(); len(w.events) != 1 {
		t.Errorf("%d events", len(w.events))
	}
}

// fragmenter sends each byte of the first record as a record of its own, after a prefix.
type fragmenter struct {
	net.Conn
	prefix string
	done   bool
}

func (f *fragmenter) Write(p []byte) (int, error) {
	if f.done {
		return f.Conn.Write(p)
	}
	f.done = true
	records := []byte(f.prefix)
	for _, c := range p[5:] {
		records = append(records, p[0], p[1], p[2], 0, 1, c)
	}
	_, err := f.Conn.Write(records)
	return len(p), err
}

func TestAHandshakeForAnotherHostIsCut(t *testing.T) {
	const warning = "\x15\x03\x01\x00\x02\x01\x5a"
	for _, c := range []struct {
		host, name, prefix string
		passes             bool
	}{
		{"example.com", "EXAMPLE.com", "", true},
		{"example.com", "", "", true},
		{"example.com", "other.test", "", false},
		{"example.com", "other.test", warning, false},
		{"example.com", "also.test", "", false},
		{publicA, "example.com", "", true},
		{publicA, "other.test", "", false},
	} {
		w := newWorld(t, "example.com also.test "+publicA, "")
		near, far := net.Pipe()
		result := make(chan error, 1)
		go func() { result <- w.gate.Splice(t.Context(), far, c.host, 443) }()
		err := tls.Client(&fragmenter{Conn: near, prefix: c.prefix}, &tls.Config{ServerName: c.name, InsecureSkipVerify: true}).Handshake()
		near.Close()
		spliceErr, end := next(t, result), w.soleEnd(t)
		if (err == nil) != c.passes || (end.BytesSent > 0) != c.passes {
			t.Errorf("%+v: the handshake gave %v, and %d bytes left", c, err, end.BytesSent)
		}
		if !c.passes {
			wantRefusal(t, spliceErr, "names another host")
		}
	}
}

func TestRealGitClonesThroughTheProxy(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	dir := t.TempDir()
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	_, err := git("init", "origin")
	must(t, errors.Join(err, os.WriteFile(dir+"/origin/file", []byte("content"), 0o600)))
	for _, args := range []string{"add file", "-c user.name=test -c user.email=test@example.com commit -m first"} {
		_, err = git(strings.Fields("-C origin " + args)...)
		must(t, err)
	}
	program, err := exec.LookPath("git")
	must(t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}

	clone := func(w *world, into string) (string, error) {
		w.secure = httptest.NewTLSServer(backend)
		t.Cleanup(w.secure.Close)
		must(t, os.WriteFile(dir+"/ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.secure.Certificate().Raw}), 0o600))
		return git("-c", "http.proxy=http://"+w.serveProxy(t), "-c", "http.sslCAInfo="+dir+"/ca.pem", "clone", "https://example.com/origin", into)
	}

	w := newWorld(t, "example.com:443", "")
	out, err := clone(w, "allowed")
	if data, _ := os.ReadFile(dir + "/allowed/file"); err != nil || string(data) != "content" {
		t.Fatalf("%v: %s", err, out)
	}
	if end := next(t, w.ended); end.Host != "example.com" || end.BytesReceived == 0 || w.steps[0] != "pre example.com:443" {
		t.Errorf("the hooks saw %q and %+v", w.steps, end)
	}

	unlisted, denied := newWorld(t, "other.test", ""), newWorld(t, "example.com", "")
	denied.before = policy.Deny{Reason: "no"}
	for _, w := range []*world{unlisted, denied} {
		if out, err := clone(w, "refused"); err == nil || !strings.Contains(out, "403") {
			t.Errorf("%v: %s", err, out)
		}
	}
	unlisted.wantSteps(t)
	denied.wantSteps(t, "pre example.com:443")
}

func FuzzProxyRequest(f *testing.F) {
	f.Add("CONNECT a:1 HTTP/1.1\r\n\r\n")
	f.Add("GET http://a/ HTTP/1.1\r\n\r\n")
	f.Add("\x05\x01\x00\x05\x01\x00\x01\x01\x02\x03\x04\x00\x50")
	f.Fuzz(func(t *testing.T, request string) {
		w := newWorld(t, "", "")
		conn, err := net.Dial("tcp", w.serveProxy(t))
		must(t, err)
		defer conn.Close()
		fmt.Fprint(conn, request)
		_ = conn.(*net.TCPConn).CloseWrite() // the proxy may have hung up already
		_, _ = io.Copy(io.Discard, conn)
		w.wantSteps(t)
	})
}
