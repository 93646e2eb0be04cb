// Package api is the HTTP interface of workspaces. The control socket of a live workspace serves it.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/mirage-mount/mirage-mount/workspace"
)

const maxSmallBody = 64 << 10

// Workspaces is what a server has open.
type Workspaces interface {
	Get(id string) (*workspace.Workspace, bool)
	IDs() []string
}

type server struct {
	*http.ServeMux
	workspaces Workspaces
	started    time.Time
}

// NewHandler returns the routes. It trusts whoever reaches it.
func NewHandler(workspaces Workspaces) http.Handler {
	s := &server{ServeMux: http.NewServeMux(), workspaces: workspaces, started: time.Now()}
	s.route("GET /v1/health", s.health)
	s.routeAsks()
	s.routeInWorkspace("POST", "/stage", manageStage)
	s.route("/", func(_ http.ResponseWriter, r *http.Request) error {
		return failure(http.StatusNotFound, fmt.Errorf("there is no route %s %s", r.Method, r.URL.Path))
	})
	return s
}

// A Failure is the body of every reply that is not a success.
type Failure struct {
	Status int    `json:"-"`
	Detail string `json:"detail"`
}

func (f *Failure) Error() string { return f.Detail }

func failure(status int, err error) error { return &Failure{Status: status, Detail: err.Error()} }

func (s *server) route(pattern string, handle func(http.ResponseWriter, *http.Request) error) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		err := handle(w, r)
		if err == nil {
			return
		}
		f, ok := errors.AsType[*Failure](err)
		if !ok {
			f = &Failure{Status: http.StatusInternalServerError, Detail: err.Error()}
		}
		reply(w, f.Status, f)
	})
}

// routeInWorkspace adds a route beneath /v1/workspaces/{workspace}.
func (s *server) routeInWorkspace(method, path string, handle func(*workspace.Workspace, http.ResponseWriter, *http.Request) error) {
	s.route(method+" /v1/workspaces/{workspace}"+path, func(w http.ResponseWriter, r *http.Request) error {
		ws, ok := s.workspaces.Get(r.PathValue("workspace"))
		if !ok {
			return failure(http.StatusNotFound, fmt.Errorf("there is no workspace %q", r.PathValue("workspace")))
		}
		return handle(ws, w, r)
	})
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the client has left
}

func readBody[T any](w http.ResponseWriter, r *http.Request, limit int64) (body T, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&body); err == nil {
		return body, nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return body, failure(http.StatusRequestEntityTooLarge, fmt.Errorf("the body is larger than %d bytes", limit))
	}
	return body, failure(http.StatusBadRequest, fmt.Errorf("the body is not what this route takes: %w", err))
}

// Health is the reply of GET /v1/health.
type Health struct {
	Status     string  `json:"status"`
	Workspaces int     `json:"workspaces"`
	Uptime     float64 `json:"uptime_s"`
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, Health{"ok", len(s.workspaces.IDs()), time.Since(s.started).Seconds()})
	return nil
}
