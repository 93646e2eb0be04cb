package shell

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

func TestWorkerSendsOnlyTheRequestThatWasJudged(t *testing.T) {
	arrived := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		arrived <- r.Method + " " + r.Host + r.RequestURI + r.Header.Get("Content-Length")
		w.Header().Set("Content-Encoding", "gzip")
	}))
	defer server.Close()
	address := server.Listener.Addr().String()
	gate := netgate.New(netgate.Options{
		Policy: inforce.NewSlot(inforce.Policy{Network: must(netrules.Compile(netrules.Layer{Allow: []netrules.Rule{{Pattern: address}}}))}),
		Uplink: netgate.Uplink{Proxy: func(*url.URL) (*url.URL, error) { return nil, nil }},
	})
	w := setup{session: SessionOptions{Gate: gate, Commands: map[string]Command{"wget": func(context.Context, *Invocation) int { return 0 }}}}.open(t)
	w.impersonate(func(conn *wire.Conn, _ *os.File) *wire.Outcome {
		const curl, echo, replaced, unknown = 1, 2, 3, 4
		for ticket, name := range map[uint32]string{curl: "curl", echo: "echo", replaced: "wget"} {
			must(0, conn.Notify(wire.OpDeclare, &wire.Command{Ticket: ticket, Args: []string{name}, Dir: "/"}))
		}
		try := func(request wire.Fetch) (result wire.FetchResult) {
			request.URL = server.URL + "/judged"
			must(0, conn.Call(t.Context(), wire.OpFetch, &request, &result))
			return result
		}
		for _, request := range []wire.Fetch{
			{Ticket: echo}, {Ticket: replaced}, {Ticket: unknown},
			{Ticket: curl, Method: "DELETE /other HTTP/1.1\r\nX:"}, {Ticket: curl, Method: "CONNECT"},
			{Ticket: curl, Query: "a HTTP/1.1"}, {Ticket: curl, Header: map[string][]string{"X": {"\r\n\r\nDELETE /other HTTP/1.1"}}},
		} {
			if result := try(request); result.Failure.Kind == wire.NoFailure || result.Address != "" {
				t.Errorf("%+v connects", request)
			}
		}
		result := try(wire.Fetch{Ticket: curl, Header: map[string][]string{"host": {"other"}, "content-length": {"0"}, "Connection": {"close"}}})
		defer result.Reply.Close()
		if reply := string(must(io.ReadAll(result.Reply))); !strings.HasPrefix(reply, "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n") {
			t.Errorf("the worker is handed %q, and not the server's own bytes", reply)
		}
		return &wire.Outcome{} // with the transfer left open
	})
	w.expect(`true`, 0, "", "")
	close(arrived)
	var all []string
	for request := range arrived {
		all = append(all, request)
	}
	expectList(t, all, "GET "+address+"/judged")
}
