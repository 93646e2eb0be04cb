package api

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/tools"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A sessionSpec is what a session was asked to be.
type sessionSpec struct {
	ID      string `json:"session_id"`
	Profile string `json:"profile,omitempty"`
	// Mounts lowers the mode of mounts, by prefix.
	Mounts map[string]string `json:"mounts,omitempty"`
}

// A session is never changed: a new profile makes a new one.
type session struct {
	*assembly.Session
	spec  sessionSpec
	tools *tools.Box
	// bearer is nil unless the session has a token.
	bearer *bearer
	token  tokenHash
}

func (s *session) is(other *session) bool { return s == other }

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

// newSession starts a session, with the state of another's shell unless that is nil.
func (h *hosted) newSession(spec sessionSpec, shellState []byte) (*session, error) {
	if state.CheckName(spec.ID) != nil {
		return nil, failure(http.StatusUnprocessableEntity, "%q cannot name a session: use up to 64 letters, digits, _, - and .", spec.ID)
	}
	opts := assembly.SessionOptions{ID: spec.ID, Profile: spec.Profile, Modes: map[string]mounts.Mode{}}
	for prefix, text := range spec.Mounts {
		mode, err := mounts.ParseMode(text)
		if err != nil {
			return nil, unprocessable(err)
		}
		opts.Modes[prefix] = mode
	}
	started, err := h.NewSession(opts)
	if err == nil && shellState != nil {
		err = started.Shell().Restore(shellState)
	}
	if err != nil {
		return nil, unprocessable(err)
	}
	return &session{Session: started, spec: spec, tools: tools.New(started)}, nil
}

func (h *hosted) add(s *session) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch limit := h.server.opts.Limits.Sessions; {
	case h.sessions == nil:
		return failure(http.StatusNotFound, "the workspace is closed")
	case h.sessions[s.ID()] != nil:
		return failure(http.StatusConflict, "there is a session %q already", s.ID())
	case h.server.sessions.Add(1) > int64(limit):
		h.server.sessions.Add(-1)
		return failure(http.StatusTooManyRequests, "the server has %d sessions, which is its limit: delete one", limit)
	}
	h.sessions[s.ID()] = s
	if s.bearer != nil {
		h.server.bearers.Store(s.token, s.bearer)
	}
	return nil
}

// forget gives back what a session that is gone took of the server.
func (s *Server) forget(gone *session) {
	s.sessions.Add(-1)
	s.bearers.Delete(gone.token)
}

// replace puts next, or nothing, in a session's place, and ends what runs under the old rules.
func (h *hosted) replace(old, next *session) error {
	h.mu.Lock()
	current := h.sessions[old.ID()] == old
	if current && next == nil {
		delete(h.sessions, old.ID())
	} else if current {
		h.sessions[old.ID()] = next
	}
	h.mu.Unlock()
	if !current {
		return failure(http.StatusConflict, "another request has just changed the session %q", old.ID())
	}
	h.cancel(old.is)
	h.ForgetSession(old.ID())
	return nil
}

// session returns the session that the request names: that of its path, query or token, else the default.
func (r *request) session() (*session, error) {
	r.ws.mu.Lock()
	defer r.ws.mu.Unlock()
	return r.sessionLocked()
}

func (r *request) sessionLocked() (*session, error) {
	id := cmp.Or(r.PathValue("session"), r.URL.Query().Get("session_id"))
	if r.bearer != nil {
		id = cmp.Or(id, r.bearer.session)
	}
	switch s := r.ws.sessions[cmp.Or(id, r.ws.defaultSession)]; {
	case r.bearer != nil && (s == nil || s.bearer != r.bearer):
		return nil, failure(http.StatusForbidden, "a session's token can only use that session")
	case s == nil:
		return nil, failure(http.StatusNotFound, "there is no session %q", id)
	default:
		return s, nil
	}
}

type sessionBody struct {
	sessionSpec
	Token bool `json:"token"`
}

type sessionReply struct {
	sessionSpec
	Dir   string `json:"cwd"`
	Token string `json:"token,omitempty"`
}

func (h *hosted) describeSessions() []sessionReply {
	list := []sessionReply{}
	for _, s := range h.listSessions() {
		list = append(list, sessionReply{sessionSpec: s.spec, Dir: s.Dir()})
	}
	return list
}

func listSessions(r *request) error { return reply(r.w, http.StatusOK, r.ws.describeSessions()) }

func createSession(r *request) error {
	body, err := readBody[sessionBody](r, maxSmallBody)
	if err != nil {
		return err
	}
	if body.Token && r.server.trusting {
		return failure(http.StatusUnprocessableEntity, "the control socket takes no tokens: use mirage-mount serve")
	}
	body.ID = cmp.Or(body.ID, randomID())
	s, err := r.ws.newSession(body.sessionSpec, nil)
	if err != nil {
		return err
	}
	created := sessionReply{sessionSpec: s.spec, Dir: s.Dir()}
	if body.Token {
		created.Token = rand.Text()
		s.bearer, s.token = &bearer{r.ws, s.ID()}, hashOf(created.Token)
	}
	if err := cmp.Or(r.ws.add(s), r.ws.keepSession(s.ID())); err != nil {
		return err
	}
	return reply(r.w, http.StatusCreated, created)
}

type patchBody struct {
	Profile *string `json:"profile"`
}

func patchSession(r *request) error {
	body, err := readBody[patchBody](r, maxSmallBody)
	if err != nil {
		return err
	}
	if body.Profile == nil {
		return failure(http.StatusUnprocessableEntity, `send {"profile": NAME}, or "" for the default one`)
	}
	old, err := r.session()
	if err != nil {
		return err
	}
	shellState, err := old.Shell().Save()
	if err != nil {
		return err
	}
	next, err := r.ws.newSession(sessionSpec{old.ID(), *body.Profile, old.spec.Mounts}, shellState)
	if err != nil {
		return err
	}
	next.bearer, next.token = old.bearer, old.token
	if err := cmp.Or(r.ws.replace(old, next), r.ws.keepSession(old.ID())); err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, sessionReply{sessionSpec: next.spec, Dir: next.Dir()})
}

func deleteSession(r *request) error {
	s, err := r.session()
	if err != nil {
		return err
	}
	if s.ID() == r.ws.defaultSession {
		return failure(http.StatusConflict, "the default session lasts as long as its workspace")
	}
	if err := r.ws.replace(s, nil); err != nil {
		return err
	}
	r.server.forget(s)
	if err := r.ws.keepSession(s.ID()); err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, sessionReply{sessionSpec: s.spec, Dir: s.Dir()})
}
