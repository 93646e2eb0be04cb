package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
	"github.com/mirage-mount/mirage-mount/workspace"
)

// AnswerBody is the body of POST …/asks/{id}.
type AnswerBody struct {
	Answer approval.Outcome `json:"answer"`
	Scope  approval.Scope   `json:"scope,omitempty"`
	Note   string           `json:"note,omitempty"`
}

func (s *server) routeAsks() {
	s.routeInWorkspace("GET", "/asks", listAsks)
	s.routeInWorkspace("GET", "/asks/events", streamAsks)
	s.routeInWorkspace("GET", "/asks/{id}", getAsk)
	s.routeInWorkspace("POST", "/asks/{id}", answerAsk)
}

// withoutContent keeps a list small: a file's bytes come only with a single request.
func withoutContent(requests []approval.Request) []approval.Request {
	for i, r := range requests {
		requests[i].Changes = make([]policy.Change, len(r.Changes))
		for j, change := range r.Changes {
			requests[i].Changes[j] = policy.Change{Kind: change.Kind, Path: change.Path}
		}
	}
	return requests
}

func listAsks(ws *workspace.Workspace, w http.ResponseWriter, r *http.Request) error {
	list := ws.Asks().Pending
	if r.URL.Query().Get("all") == "true" {
		list = ws.Asks().All
	}
	reply(w, http.StatusOK, withoutContent(list()))
	return nil
}

// streamAsks sends the pending requests as a server-sent event, at once and at each change. A
// client that says approver=true has calls held for as long as it listens.
func streamAsks(ws *workspace.Workspace, w http.ResponseWriter, r *http.Request) error {
	if r.URL.Query().Get("approver") == "true" {
		defer ws.Asks().Attach()()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for {
		changed := ws.Asks().Changed()
		event, err := json.Marshal(withoutContent(ws.Asks().Pending()))
		if err != nil {
			return err
		}
		fmt.Fprintf(w, "data: %s\n\n", event)
		_ = http.NewResponseController(w).Flush() // a client that has left ends the context
		select {
		case <-changed:
		case <-r.Context().Done():
			return nil
		}
	}
}

func getAsk(ws *workspace.Workspace, w http.ResponseWriter, r *http.Request) error {
	request, ok := ws.Asks().Get(r.PathValue("id"))
	if !ok {
		return failure(http.StatusNotFound, approval.ErrNotFound)
	}
	reply(w, http.StatusOK, request)
	return nil
}

func answerAsk(ws *workspace.Workspace, w http.ResponseWriter, r *http.Request) error {
	body, err := readBody[AnswerBody](w, r, maxSmallBody)
	if err != nil {
		return err
	}
	switch request, err := ws.Asks().Record(r.PathValue("id"), approval.Answer{Outcome: body.Answer, Scope: body.Scope, Note: body.Note}); {
	case err == nil:
		reply(w, http.StatusOK, request)
		return nil
	case errors.Is(err, approval.ErrNotFound):
		return failure(http.StatusNotFound, err)
	case errors.Is(err, approval.ErrAnswered):
		return failure(http.StatusConflict, fmt.Errorf("%w: %s", err, request.Outcome))
	default:
		return failure(http.StatusUnprocessableEntity, err)
	}
}
