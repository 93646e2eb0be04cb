package web_test

import (
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const content = "0123456789abcdefghij\n"

// A site is the servers that a test's lines talk to, all on loopback.
type site struct {
	plain, other, secure *httptest.Server
	// closed is an address that is ours and does not listen.
	closed string
	visits sync.Map
}

func newSite(t *testing.T) *site {
	s := new(site)
	handler := s.routes()
	s.plain, s.other, s.secure = httptest.NewServer(handler), httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	s.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.secure.StartTLS()
	for _, server := range []*httptest.Server{s.plain, s.other, s.secure} {
		t.Cleanup(server.Close)
	}
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	t.Cleanup(func() { syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(fd)
	must(t, err)
	s.closed = fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
	return s
}

// env gives lines the addresses. A counted route tells its visitors apart by RUN.
func (s *site) env() []string {
	return []string{
		"URL=" + s.plain.URL, "OTHER=" + s.other.URL, "TLS=" + s.secure.URL, "CLOSED=http://" + s.closed,
		"RUN=" + rand.Text(), "PATH=/usr/local/bin:/usr/bin:/bin", "LC_ALL=C.UTF-8", "TZ=UTC",
	}
}

func (s *site) firstVisit(r *http.Request) bool {
	_, seen := s.visits.LoadOrStore(r.URL.Path, true)
	return !seen
}

func serveContent(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), strings.NewReader(content))
}

func (s *site) routes() http.Handler {
	raw := func(reply string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, reply)
				conn.Close()
			}
		}
	}
	truncated := raw("HTTP/1.1 200 OK\r\nContent-Length: 21\r\n\r\n01234")
	routes := map[string]http.HandlerFunc{
		"/":          serveContent,
		"/echo/":     echo,
		"/odd":       raw("HTTP/1.1 103 Early\r\n\r\nHTTP/1.0 200 Fine\r\nzebra: 1\r\nALPHA:  2\r\n\r\nuntil the end"),
		"/silent":    raw(""),
		"/garbage":   raw("hello there\r\n\r\n"),
		"/truncated": truncated,
		"/unended":   raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n"),
		"/norange":   func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, content) },
		"/loop":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/loop", http.StatusFound) },
		"/status/{code}": func(w http.ResponseWriter, r *http.Request) {
			code, _ := strconv.Atoi(r.PathValue("code"))
			maps.Copy(w.Header(), r.URL.Query())
			w.WriteHeader(code)
			fmt.Fprintln(w, "status", code)
		},
		"/stall": func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "start")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		},
		"/endless": func(w http.ResponseWriter, r *http.Request) {
			for r.Context().Err() == nil {
				fmt.Fprint(w, strings.Repeat(content, 100))
			}
		},
		"/gzip": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			fmt.Fprint(z, content)
			z.Close()
		},
		"/busy/": func(w http.ResponseWriter, r *http.Request) {
			if s.firstVisit(r) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			fmt.Fprint(w, content)
		},
		"/shaky/": func(w http.ResponseWriter, r *http.Request) {
			if s.firstVisit(r) {
				truncated(w, r)
			} else {
				serveContent(w, r)
			}
		},
		"/private": func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user+password != "mesecret" {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprint(w, content)
		},
	}
	mux := http.NewServeMux()
	for pattern, handler := range routes {
		mux.Handle(pattern, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Date"] = nil
		mux.ServeHTTP(w, r)
	})
}

// echo describes a request, less what varies with the version of the client.
func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	for _, name := range []string{"Expect", "Accept-Encoding", "Content-Length"} {
		r.Header.Del(name)
	}
	if program, _, versioned := strings.Cut(r.UserAgent(), "/"); versioned {
		r.Header.Set("User-Agent", program)
	}
	var b strings.Builder
	fmt.Fprintln(&b, r.Method, r.RequestURI, r.Host, r.ContentLength)
	_ = r.Header.Write(&b)
	text := b.String() + string(body) + "\n"
	if _, boundary, found := strings.Cut(r.Header.Get("Content-Type"), "boundary="); found {
		text = strings.ReplaceAll(text, boundary, "BOUNDARY")
	}
	fmt.Fprint(w, text)
}
