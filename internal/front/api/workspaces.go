package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// clientPrefix keeps a client from naming the log of one of the operator's own projects.
	clientPrefix  = "served-"
	maxConfigBody = admission.MaxSize + maxSmallBody
)

func (s *Server) find(id string) *hosted {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.workspaces[id]
}

func (s *Server) countWorkspaces() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return len(s.workspaces)
}

func (s *Server) roomLocked(id string) error {
	switch limit := s.opts.Limits.Workspaces; {
	case s.workspaces == nil:
		return failure(http.StatusServiceUnavailable, "the server is shutting down")
	case s.workspaces[id] != nil:
		return failure(http.StatusConflict, "there is another workspace %q: delete it, or choose another id", id)
	case len(s.workspaces) >= limit:
		return failure(http.StatusTooManyRequests, "the server has %d workspaces, which is its limit: delete one", limit)
	}
	return nil
}

func (s *Server) publish(h *hosted) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.roomLocked(h.id)
	if err == nil {
		s.workspaces[h.id] = h
	}
	return err
}

// Adopt serves a workspace that the operator has opened, under its name. No guard judges it.
func (s *Server) Adopt(ws *assembly.Workspace) error {
	h, err := s.host(ws.Name(), ws, nil)
	if err != nil {
		return err
	}
	return s.publish(h)
}

// judge consults the PreWorkspace hooks.
func (s *Server) judge(ctx context.Context, origin, id string, config admission.Document) error {
	in := policy.WorkspaceContext{Caller: policy.Caller{Door: policy.DoorHTTP}, Origin: origin, ID: id, Config: config.Text()}
	refusal := s.admit.Settle(ctx, s.admit.PreWorkspace(ctx, in), chain.Subject{})
	if refusal == nil {
		return nil
	}
	s.metrics.Record(policy.Event{Action: "workspace", Refusal: refusal})
	return &Failure{Status: http.StatusForbidden, Detail: refusal.Reason, Refusal: refusal}
}

// build is the one way by which a client's configuration becomes a workspace. Nobody can reach
// the workspace before fill, if there is one, has succeeded.
func (s *Server) build(ctx context.Context, origin, id string, config admission.Document, fill func(*hosted) error) (*hosted, error) {
	id = cmp.Or(id, randomID())
	if state.CheckName(id) != nil || state.CheckName(clientPrefix+id) != nil {
		return nil, failure(http.StatusUnprocessableEntity, "%q cannot name a workspace: use up to 57 letters, digits, _, - and .", id)
	}
	s.mu.RLock()
	err := s.roomLocked(id)
	s.mu.RUnlock()
	if err == nil {
		err = s.judge(ctx, origin, id, config)
	}
	if err != nil {
		return nil, err
	}
	ws, err := assembly.Open(assembly.Options{
		Config: config.Text(), Name: clientPrefix + id, Policies: s.opts.Policies, Runtimes: s.opts.Guard.Runtimes(), Recorder: &s.metrics,
		OpenDisk: s.opts.Guard.OpenDisk, Serves: true, DiskPresets: !s.opts.NoPresets, Command: []string{"serve"},
	})
	if errors.Is(err, admission.ErrOutside) {
		return nil, failure(http.StatusForbidden, "%v", err)
	} else if err != nil {
		return nil, unprocessable(err)
	}
	h, err := s.host(id, ws, &config)
	if err == nil && fill != nil {
		err = fill(h)
	}
	if err == nil {
		err = s.publish(h)
	}
	if err != nil {
		return nil, errors.Join(err, h.close())
	}
	return h, h.keepAnew(config)
}

// mounts returns the mounts, with the modes that the default session has.
func (h *hosted) mounts() []dispatcher.Mount {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s := h.sessions[h.defaultSession]; s != nil {
		return s.View().Mounts()
	}
	return nil
}

func (h *hosted) clientConfig() (admission.Document, error) {
	h.configuring.Lock()
	defer h.configuring.Unlock()
	if h.config == nil {
		return admission.Document{}, errOperatorsOwn()
	}
	return *h.config, nil
}

func errOperatorsOwn() error {
	return failure(http.StatusConflict, "the operator opened this workspace from a file, so it cannot be copied or given profiles")
}

type workspaceBody struct {
	ID     string              `json:"id"`
	Config *admission.Document `json:"config"`
}

type workspaceReply struct {
	ID       string         `json:"id"`
	Mode     string         `json:"mode"`
	Created  time.Time      `json:"created_at"`
	Mounts   []mountReply   `json:"mounts"`
	Sessions []sessionReply `json:"sessions"`
	// Withheld names the variables that a snapshot left out, and no override put back.
	Withheld []string `json:"withheld,omitempty"`
}

type mountReply struct {
	Prefix string `json:"prefix"`
	Mode   string `json:"mode"`
}

func (h *hosted) describe() workspaceReply {
	described := workspaceReply{
		ID: h.id, Mode: cmp.Or(h.Settings().File.Mode, mounts.Write).String(), Created: h.created,
		Mounts: []mountReply{}, Sessions: h.describeSessions(),
	}
	for _, m := range h.mounts() {
		described.Mounts = append(described.Mounts, mountReply{m.Prefix, m.Mode.String()})
	}
	return described
}

func createWorkspace(r *request) error {
	body, err := readBody[workspaceBody](r, maxConfigBody)
	if err != nil {
		return err
	}
	if body.Config == nil {
		return failure(http.StatusUnprocessableEntity, `send a config, such as {"config": {"mounts": {"/": {"vfs": "ram"}}}}`)
	}
	h, err := r.server.build(r.Context(), "create", body.ID, *body.Config, nil)
	if err == nil {
		return reply(r.w, http.StatusCreated, h.describe())
	}
	if h = r.server.find(body.ID); h != nil {
		config, err := h.clientConfig()
		if err == nil && bytes.Equal(config.Text(), body.Config.Text()) {
			return reply(r.w, http.StatusOK, h.describe())
		}
	}
	return err
}

func listWorkspaces(r *request) error {
	r.server.mu.RLock()
	all := slices.SortedFunc(maps.Values(r.server.workspaces), func(a, b *hosted) int { return cmp.Compare(a.id, b.id) })
	r.server.mu.RUnlock()
	list := make([]workspaceReply, len(all))
	for i, h := range all {
		list[i] = h.describe()
	}
	return reply(r.w, http.StatusOK, list)
}

func getWorkspace(r *request) error { return reply(r.w, http.StatusOK, r.ws.describe()) }

func deleteWorkspace(r *request) error {
	s, last := r.server, r.ws.describe()
	var dropErr error
	s.mu.Lock()
	current := s.workspaces[r.ws.id] == r.ws
	if current {
		r.ws.deletedBy.Store(r)
		dropErr = r.ws.dropKept()
		delete(s.workspaces, r.ws.id)
	}
	s.mu.Unlock()
	if !current {
		return errNoWorkspace(r.ws.id)
	}
	if err := errors.Join(dropErr, r.ws.close()); err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, last)
}

// putProfile has the new configuration judged, or a profile would be a way around the hooks.
func putProfile(r *request) error {
	profile, err := readBody[admission.Document](r, admission.MaxSize)
	if err != nil {
		return err
	}
	h := r.ws
	h.configuring.Lock()
	defer h.configuring.Unlock()
	if h.config == nil {
		return errOperatorsOwn()
	}
	config := h.config.WithProfile(r.PathValue("name"), profile)
	if err := r.server.judge(r.Context(), "profile", h.id, config); err != nil {
		return err
	}
	if err := h.SetProfiles(config.Text()); err != nil {
		return unprocessable(err)
	}
	if h.deletedBy.Load() != nil {
		return errNoWorkspace(h.id)
	}
	h.config = &config
	if err := h.keepConfig(config); err != nil {
		return err
	}
	return reply(r.w, http.StatusOK, profile)
}
