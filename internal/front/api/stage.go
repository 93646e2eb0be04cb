package api

import (
	"encoding/json"
	"net/http"

	"github.com/mirage-mount/mirage-mount/internal/review/staging"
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

func manageStage(r *request) error {
	request, err := readBody[staging.Request](r, maxStageBody)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	// The work never waits for the client, and goes on if that leaves.
	progress, last := make(chan StageEvent, 1), make(chan StageEvent, 1)
	go func() {
		defer close(progress)
		result, err := r.ws.Stages().Do(r.Context(), request, func(done, total int) {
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
		_ = json.NewEncoder(r.w).Encode(event)
		_ = http.NewResponseController(r.w).Flush()
	}
	send(StageEvent{})
	for event := range progress {
		send(event)
	}
	send(<-last)
	return nil
}
