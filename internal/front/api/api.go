// Package api is the HTTP interface of workspaces. "serve" offers all of it on a port, behind a
// token; the control socket of a live workspace offers the routes that act inside that workspace.
//
// The locks are Server.mu, hosted.mu and jobs.mu. None is taken while another is held, or held
// while a line runs or a hook is consulted. hosted.configuring is taken before any of them.
package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Limits bound what clients can cost.
type Limits struct {
	// Body bounds the bytes of a request, and of a file that is read, but for raw files.
	Body                        int64
	Workspaces, Sessions, Lines int
}

// DefaultLimits returns the limits that hold unless the operator gives others.
func DefaultLimits() Limits {
	return Limits{Body: 64 << 20, Workspaces: 2000, Sessions: 20_000, Lines: 128}
}

// Options configures a [Server].
type Options struct {
	// Token is the operator's bearer token.
	Token string
	// Hosts lists the names, beside localhost and its own address, by which the server may be reached.
	Hosts []string
	Guard admission.Guard
	// Policies judge each client's workspace before it is built, after Guard, and all that happens in it.
	Policies []policy.Policy
	// NoPresets leaves clients' disk mounts without the presets of a project.
	NoPresets bool
	Limits    Limits
	Version   string
}

// A Server holds workspaces and answers requests about them.
type Server struct {
	opts    Options
	mux     *http.ServeMux
	started time.Time
	// admit has the PreWorkspace hooks.
	admit *chain.Chain
	// trusting is set on the control socket, which has checked who calls.
	trusting bool
	// draining ends when the server is asked to stop.
	draining context.Context
	drain    context.CancelFunc

	bearers  sync.Map // tokenHash to bearer
	sessions atomic.Int64
	lines    chan struct{}       // holds one item for each line that runs or waits its turn
	bodies   *semaphore.Weighted // holds the bytes of the large bodies that are in memory
	jobs     jobs
	metrics  metrics
	// kept is the locked directory in which clients' workspaces outlast the server, or nil.
	kept *os.File

	mu         sync.RWMutex
	workspaces map[string]*hosted // nil once the server is closed
}

// New returns a server that has no workspace yet.
func New(opts Options) (*Server, error) {
	if opts.Token == "" {
		return nil, errors.New("a server needs a token")
	}
	s := newServer(opts, slices.Concat(workspaceRoutes(), serverRoutes()))
	var err error
	s.admit, err = chain.New(chain.Options{}, append([]policy.Policy{opts.Guard}, opts.Policies...)...)
	return s, err
}

// NewHandler returns the routes inside one workspace. It trusts whoever reaches it.
func NewHandler(ws *assembly.Workspace) http.Handler {
	// Most processes never get a request, and should not pay for the routes at start.
	build := sync.OnceValues(func() (*Server, error) {
		s := newServer(Options{Limits: DefaultLimits()}, workspaceRoutes())
		s.trusting = true
		return s, s.Adopt(ws)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s, err := build(); err != nil {
			fail(w, err)
		} else {
			s.ServeHTTP(w, r)
		}
	})
}

func newServer(opts Options, routes []route) *Server {
	s := &Server{
		opts: opts, mux: http.NewServeMux(), started: time.Now(),
		lines: make(chan struct{}, opts.Limits.Lines), workspaces: map[string]*hosted{},
		bodies: semaphore.NewWeighted(bodiesAtOnce * opts.Limits.Body),
	}
	s.draining, s.drain = context.WithCancel(context.Background())
	for _, route := range append(routes, route{"/", sessions, noRoute}) {
		s.mux.HandleFunc(route.pattern(), func(w http.ResponseWriter, r *http.Request) {
			answered := &statusWriter{ResponseWriter: w}
			if err := s.handle(route, &request{Request: r, w: answered, server: s}); err != nil {
				discardBody(w, r)
				fail(answered, err)
			}
			s.metrics.countRequest(route.pattern(), cmp.Or(answered.status, http.StatusOK))
		})
	}
	return s
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// A request is one call of a route, by a caller who may make it.
type request struct {
	*http.Request
	w      http.ResponseWriter
	server *Server
	// ws is the workspace that the path names, if it names one.
	ws *hosted
	// bearer is nil for the operator.
	bearer *bearer
	// reserved is what the request holds of the server's room for bodies.
	reserved int64
}

func (s *Server) handle(route route, r *request) error {
	if err := s.authorize(r, route.audience); err != nil {
		return err
	}
	if strings.Contains(route.pattern(), "{workspace}") {
		id := r.PathValue("workspace")
		r.ws = s.find(id)
		if r.ws == nil || r.bearer != nil && r.bearer.ws != r.ws {
			return errNoWorkspace(id)
		}
	}
	if err := r.checkQuery(route); err != nil {
		return err
	}
	defer func() { s.bodies.Release(r.reserved) }()
	err := route.handle(r)
	if err == nil || r.ws == nil {
		return err
	}
	// Whatever a call ran into while its workspace was being deleted, that is the cause.
	if deleter := r.ws.deletedBy.Load(); deleter != nil && deleter != r {
		return errNoWorkspace(r.ws.id)
	}
	return err
}

func errNoWorkspace(id string) error {
	return failure(http.StatusNotFound, "there is no workspace %q", id)
}

// checkQuery refuses a parameter that the route would ignore, since it may have been meant to keep a
// call from running, or its writes from landing.
func (r *request) checkQuery(route route) error {
	if route.spelling == "/" {
		return nil
	}
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return failure(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	for name, values := range query {
		switch known := route.parameters(); {
		case len(known) == 0:
			return failure(http.StatusBadRequest, "this route takes no parameter, so leave out %q", name)
		case !slices.Contains(known, name):
			return failure(http.StatusBadRequest, "this route has no parameter %q: %s", name, suggest.Fix(name, known))
		case len(values) > 1:
			return failure(http.StatusBadRequest, "the parameter %q is given twice", name)
		}
	}
	return nil
}

func (r *request) flag(name string) (bool, error) {
	switch value := r.URL.Query().Get(name); strings.ToLower(value) {
	case "true", "1":
		return true, nil
	case "false", "0", "":
		return false, nil
	default:
		return false, failure(http.StatusBadRequest, "%s must be true or false, not %q", name, value)
	}
}

// Health is the reply of GET /v1/health.
type Health struct {
	Status     string  `json:"status"`
	Workspaces int     `json:"workspaces"`
	Uptime     float64 `json:"uptime_s"`
}

func health(r *request) error {
	return reply(r.w, http.StatusOK, Health{"ok", r.server.countWorkspaces(), time.Since(r.server.started).Seconds()})
}

func noRoute(r *request) error {
	return failure(http.StatusNotFound, "there is no route %s %s", r.Method, r.URL.Path)
}
