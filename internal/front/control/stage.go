package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// FindStages returns the way to the stages of each live process that serves a workspace.
func FindStages(dirs state.Dirs, name string) (desks []staging.Desk, err error) {
	clients, err := Find(dirs)
	for _, client := range clients {
		if client.Name == name {
			desks = append(desks, stageDesk{client})
		}
	}
	return desks, err
}

type stageDesk struct{ *Client }

func (d stageDesk) Do(ctx context.Context, request staging.Request, progress staging.Progress) (staging.Reply, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return staging.Reply{}, err
	}
	stream, err := d.send(ctx, http.MethodPost, "/stage", bytes.NewReader(body))
	if err != nil {
		return staging.Reply{}, err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var event api.StageEvent
		switch err := events.Decode(&event); {
		case (err != nil || event.Error != "") && stopsWithItsProcess(request.Action) && d.hasEnded():
			return staging.Reply{}, fmt.Errorf("the workspace %s does not answer: %w", d.Name, ErrEnded)
		case err != nil:
			return staging.Reply{}, fmt.Errorf("the workspace %s ended before it answered: %w", d.Name, err)
		case event.Reply != nil && event.Error != "":
			return *event.Reply, errors.New(event.Error)
		case event.Reply != nil:
			return *event.Reply, nil
		case event.Total > 0 && progress != nil:
			progress(event.Done, event.Total)
		}
	}
}

// stopsWithItsProcess is true of the long actions that only read. Those that change are carried through.
func stopsWithItsProcess(action staging.Action) bool {
	return action == staging.ActionReport || action == staging.ActionPatch
}
