package api

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
)

const ramConfig = `{"mounts": {"/": {"vfs": "ram"}}}`

func newTestServer(t *testing.T, limits Limits, roots ...string) *Server {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	s, err := New(Options{Token: "token", Limits: limits, Guard: admission.Guard{RAM: 1 << 30, Roots: roots}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func send(handler http.Handler, route, body string) *httptest.ResponseRecorder {
	return sendFrom(handler, route, strings.NewReader(body))
}

func sendFrom(handler http.Handler, route string, body io.Reader) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, "http://localhost/v1"+path, body)
	request.Header.Set("Authorization", "Bearer token")
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, request)
	return reply
}

func TestTheControlSocketActsOnlyInsideItsWorkspace(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	ws, err := assembly.Open(assembly.Options{Name: "w", Config: []byte(ramConfig)})
	if err != nil {
		t.Fatal(err)
	}
	defer ws.Close()
	handler := NewHandler(ws)
	if reply := send(handler, "POST /workspaces/w/shell", `{"command": "echo hi"}`); !strings.Contains(reply.Body.String(), `"hi\n"`) {
		t.Errorf("a line gave %s", reply.Body)
	}
	for _, route := range []string{"POST /workspaces", "DELETE /workspaces/w", "POST /shutdown"} {
		if reply := send(handler, route, ""); reply.Code != http.StatusNotFound {
			t.Errorf("%s gave %d", route, reply.Code)
		}
	}
}

// deletingBody has the workspace deleted once the request has found it.
type deletingBody struct {
	io.Reader
	delete func()
}

func (b deletingBody) Read(p []byte) (int, error) {
	b.delete()
	return b.Reader.Read(p)
}

func TestARequestWhoseWorkspaceIsDeletedMeanwhileIsNotFound(t *testing.T) {
	s := newTestServer(t, DefaultLimits())
	for _, c := range [][3]string{
		{"POST", "sessions", `{"session_id": "s"}`},
		{"PATCH", "sessions/default", `{"profile": ""}`},
		{"PUT", "profiles/p", `{"cwd": "/"}`},
		{"POST", "shell", `{"command": "true"}`},
		{"POST", "vfs/stat", `{"path": "/"}`},
		{"POST", "tools/read", `{"path": "/"}`},
		{"POST", "clone", `{}`},
	} {
		send(s, "POST /workspaces", `{"id": "w", "config": `+ramConfig+`}`)
		body := deletingBody{strings.NewReader(c[2]), func() { send(s, "DELETE /workspaces/w", "") }}
		reply := sendFrom(s, c[0]+" /workspaces/w/"+c[1], body)
		if reply.Code != http.StatusNotFound || !strings.Contains(reply.Body.String(), "no workspace") {
			t.Errorf("%s gave %d %s", c[1], reply.Code, reply.Body)
		}
	}
}

// Whatever the order, each request gets a status that makes sense, and nothing stays counted.
func TestRequestsThatRace(t *testing.T) {
	s := newTestServer(t, DefaultLimits())
	requests := [][2]string{
		{"POST /workspaces", `{"id": "w", "config": ` + ramConfig + `}`},
		{"POST /workspaces/w/sessions", `{"session_id": "s", "token": true}`},
		{"POST /workspaces/w/shell?session_id=s", `{"command": "x=1; echo a >> f"}`},
		{"POST /workspaces/w/shell?background=true", `{"command": "echo a >> f"}`},
		{"POST /workspaces/w/tools/write?session_id=s", `{"path": "g", "content": "a"}`},
		{"PUT /workspaces/w/profiles/p", `{"cwd": "/"}`},
		{"PATCH /workspaces/w/sessions/s", `{"profile": ""}`},
		{"POST /workspaces/w/clone", ""},
		{"GET /jobs", ""},
		{"GET /metrics", ""},
		{"DELETE /workspaces/w/sessions/s", ""},
		{"DELETE /workspaces/w", ""},
	}
	var clients sync.WaitGroup
	for range 4 {
		clients.Go(func() {
			for _, request := range slices.Repeat(requests, 5) {
				reply := send(s, request[0], request[1])
				if !slices.Contains([]int{200, 201, 202, 404, 409, statusCancelled}, reply.Code) {
					t.Errorf("%s gave %d %s", request[0], reply.Code, reply.Body)
				}
			}
		})
	}
	clients.Wait()
	if err := s.Close(); err != nil {
		t.Error(err)
	}
	s.jobs.running.Wait()
	left := fmt.Sprint(s.sessions.Load(), len(s.lines))
	for range s.bearers.Range {
		left += " and a token"
	}
	if left != "0 0" {
		t.Errorf("sessions and lines that are still counted: %s", left)
	}
}
