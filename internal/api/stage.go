package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/mirage-mount/mirage-mount/internal/staging"
	"github.com/mirage-mount/mirage-mount/workspace"
)

const maxStageBody = 16 << 20

// A StageEvent is one line of the answer to POST …/stage: progress, or at the end the reply.
type StageEvent struct {
	Done  int            `json:"done,omitempty"`
	Total int            `json:"total,omitempty"`
	Reply *staging.Reply `json:"reply,omitempty"`
	Error string         `json:"error,omitempty"`
}

// progressEvery is how many steps pass between two lines of progress.
const progressEvery = 200

func manageStage(ws *workspace.Workspace, w http.ResponseWriter, r *http.Request) error {
	if ws.Stages() == nil {
		return failure(http.StatusConflict, errors.New("the workspace is not staged"))
	}
	request, err := readBody[staging.Request](w, r, maxStageBody)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	// The work never waits for the client, and goes on if that leaves.
	progress, last := make(chan StageEvent, 1), make(chan StageEvent, 1)
	go func() {
		defer close(progress)
		result, err := ws.Stages().Do(r.Context(), request, func(done, total int) {
			if done%progressEvery == 0 && len(progress) == 0 {
				progress <- StageEvent{Done: done, Total: total}
			}
		})
		event := StageEvent{Reply: &result}
		if err != nil {
			event.Error = err.Error()
		}
		last <- event
	}()
	send := func(event StageEvent) {
		_ = json.NewEncoder(w).Encode(event)
		_ = http.NewResponseController(w).Flush()
	}
	send(StageEvent{})
	for event := range progress {
		send(event)
	}
	send(<-last)
	return nil
}
