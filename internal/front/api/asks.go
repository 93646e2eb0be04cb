package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// AnswerBody is the body of POST …/asks/{id}.
type AnswerBody struct {
	Answer approval.Outcome `json:"answer"`
	Scope  approval.Scope   `json:"scope,omitempty"`
	Note   string           `json:"note,omitempty"`
	Save   bool             `json:"save,omitempty"`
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

func listAsks(r *request) error {
	all, err := r.flag("all")
	if err != nil {
		return err
	}
	list := r.ws.Asks().Pending
	if all {
		list = r.ws.Asks().All
	}
	return reply(r.w, http.StatusOK, withoutContent(list()))
}

// streamAsks sends the pending requests as a server-sent event, at once and at each change. A
// client that says approver=true has calls held for as long as it listens.
func streamAsks(r *request) error {
	approver, err := r.flag("approver")
	if err != nil {
		return err
	}
	if approver {
		defer r.ws.Asks().Attach()()
	}
	r.w.Header().Set("Content-Type", "text/event-stream")
	for {
		changed := r.ws.Asks().Changed()
		event, err := json.Marshal(withoutContent(r.ws.Asks().Pending()))
		if err != nil {
			return err
		}
		_ = push(r.w, fmt.Appendf(nil, "data: %s\n\n", event)) // a client that has left ends the context
		select {
		case <-changed:
		case <-r.ws.life.Done():
			return nil
		case <-r.Context().Done():
			return nil
		}
	}
}

func getAsk(r *request) error {
	request, ok := r.ws.Asks().Get(r.PathValue("id"))
	if !ok {
		return failure(http.StatusNotFound, "%v", approval.ErrNotFound)
	}
	return reply(r.w, http.StatusOK, request)
}

func answerAsk(r *request) error {
	body, err := readBody[AnswerBody](r, maxSmallBody)
	if err != nil {
		return err
	}
	answer := approval.Answer{Outcome: body.Answer, Scope: body.Scope, Note: body.Note, Save: body.Save}
	switch request, err := r.ws.Asks().Record(r.PathValue("id"), answer); {
	case err == nil:
		return reply(r.w, http.StatusOK, request)
	case errors.Is(err, approval.ErrNotFound):
		return failure(http.StatusNotFound, "%v", err)
	case errors.Is(err, approval.ErrAnswered):
		return failure(http.StatusConflict, "%v: %s", err, request.Outcome)
	default:
		return unprocessable(err)
	}
}
