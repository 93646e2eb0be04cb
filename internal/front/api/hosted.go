package api

import (
	"cmp"
	"context"
	"maps"
	"math"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// allCalls is the weight that keeps every call out of a workspace.
const allCalls = math.MaxInt32

// A hosted is a workspace that a server holds, with its sessions and the calls that are under way.
type hosted struct {
	*assembly.Workspace
	server         *Server
	id             string
	created        time.Time
	defaultSession string
	opened         []mounts.Mount
	// Each call holds one unit of quiet, and a snapshot holds them all.
	quiet *semaphore.Weighted
	// life ends when the workspace is closed or the server drains.
	life context.Context
	end  context.CancelFunc
	// deletedBy is set before the workspace begins to close.
	deletedBy atomic.Pointer[request]

	// keeping orders the changes to what is kept of it, if it is a client's.
	keeping   sync.Mutex
	isClients bool

	configuring sync.Mutex
	// config is nil for a workspace that the operator opened from a file.
	config *admission.Document

	mu       sync.Mutex
	sessions map[string]*session // nil once it is closed
	calls    map[*call]bool
}

// host takes charge of a workspace, and starts its default session.
func (s *Server) host(id string, ws *assembly.Workspace, config *admission.Document) (*hosted, error) {
	h := &hosted{
		Workspace: ws, server: s, id: id, created: time.Now(), config: config, isClients: config != nil, quiet: semaphore.NewWeighted(allCalls),
		defaultSession: cmp.Or(ws.Settings().File.DefaultSessionID.Text, "default"),
		sessions:       map[string]*session{}, calls: map[*call]bool{},
	}
	h.life, h.end = context.WithCancel(s.draining)
	first, err := h.newSession(sessionSpec{ID: h.defaultSession}, nil)
	if err == nil {
		h.opened, err = ws.Backends(), h.add(first)
	}
	return h, err
}

// close ends the calls, and waits for them before it takes their files away.
func (h *hosted) close() error {
	h.mu.Lock()
	all := h.sessions
	h.sessions = nil
	h.mu.Unlock()
	for _, s := range all {
		h.server.forget(s)
	}
	h.end()
	h.cancel(func(*session) bool { return true })
	h.server.jobs.forget(h)
	ctx, stop := context.WithTimeout(context.Background(), maxQuietWait)
	defer stop()
	if h.quiet.Acquire(ctx, allCalls) == nil {
		defer h.quiet.Release(allCalls)
	}
	_, err := h.End(0)
	return err
}

func (h *hosted) listSessions() []*session {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.sessions), func(a, b *session) int { return cmp.Compare(a.ID(), b.ID()) })
}

// A call is a line, file call or tool that is under way in a session.
type call struct {
	*session
	ctx    context.Context
	cancel context.CancelFunc
	// end must be called when it is over.
	end func()
}

// begin starts a call in the session that the request names, once no snapshot is being taken.
func (r *request) begin(ctx context.Context) (*call, error) {
	h, c := r.ws, &call{}
	c.ctx, c.cancel = context.WithCancel(ctx)
	leave := func() {
		c.cancel()
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.calls, c)
	}
	err := r.enter(c)
	if err == nil {
		err = h.quiet.Acquire(c.ctx, 1)
	}
	if err != nil {
		leave()
		return nil, err
	}
	c.end = func() {
		h.quiet.Release(1)
		leave()
	}
	return c, nil
}

// enter finds the session and lists the call in one step, so that none escapes a change of profile.
func (r *request) enter(c *call) (err error) {
	h := r.ws
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.session, err = r.sessionLocked(); err != nil {
		return err
	}
	if share := max(1, r.server.opts.Limits.Lines/4); r.bearer != nil && h.countLocked(c.session) >= share {
		return failure(http.StatusTooManyRequests, "this session has %d calls under way, which is its limit: wait for one to end", share)
	}
	h.calls[c] = true
	return nil
}

func (h *hosted) countLocked(s *session) (n int) {
	for c := range h.calls {
		if c.session == s {
			n++
		}
	}
	return n
}

// beginLine is begin for a call that may need a worker process.
func (r *request) beginLine(ctx context.Context) (*call, error) {
	lines := r.server.lines
	select {
	case lines <- struct{}{}:
	default:
		return nil, failure(http.StatusTooManyRequests, "%d lines are running, which is the server's limit: try again shortly", cap(lines))
	}
	c, err := r.begin(ctx)
	if err != nil {
		<-lines
		return nil, err
	}
	end := c.end
	c.end = func() {
		<-lines
		end()
	}
	return c, nil
}

// cancel ends the calls of some sessions, and counts them.
func (h *hosted) cancel(chosen func(*session) bool) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := range h.calls {
		if chosen(c.session) {
			c.cancel()
			n++
		}
	}
	return n
}

type cancelReply struct {
	Cancelled int `json:"cancelled"`
}

func cancelCalls(r *request) error {
	chosen := func(*session) bool { return true }
	if r.bearer != nil || r.URL.Query().Has("session_id") {
		only, err := r.session()
		if err != nil {
			return err
		}
		chosen = only.is
	}
	return reply(r.w, http.StatusOK, cancelReply{r.ws.cancel(chosen)})
}
