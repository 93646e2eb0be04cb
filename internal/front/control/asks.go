package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/api"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// A Lookout finds the processes whose asks a person wants to see.
type Lookout struct {
	dirs     state.Dirs
	interest state.Interest
}

// NewLookout returns the lookout for a workspace.
func NewLookout(id assembly.Identity) (l Lookout, err error) {
	if l.dirs, err = state.Find(); err == nil {
		l.interest, err = id.Interest()
	}
	return l, err
}

// Find returns a client for each of the processes.
func (l Lookout) Find() ([]*Client, error) {
	all, err := Find(l.dirs)
	return Choose(all, l.interest), err
}

// Announce has workspaces that start from now on hold their calls for an answer, until withdraw is called.
func (l Lookout) Announce() (withdraw func(), err error) { return l.dirs.AnnounceApprover(l.interest) }

// Asks gathers the asks of several processes, oldest first. A failure of one leaves those of the others.
func Asks(ctx context.Context, clients []*Client, all bool) (_ []approval.Request, err error) {
	requests := []approval.Request{}
	for _, client := range clients {
		more, failure := client.Asks(ctx, all)
		requests, err = append(requests, more...), errors.Join(err, failure)
	}
	slices.SortStableFunc(requests, func(a, b approval.Request) int { return a.Created.Compare(b.Created) })
	return requests, err
}

// Answer tries every live workspace, since an id names one ask among them all.
func Answer(ctx context.Context, id string, answer approval.Answer) (approval.Request, error) {
	dirs, err := state.Find()
	if err != nil {
		return approval.Request{}, err
	}
	clients, unanswered := Find(dirs)
	for _, client := range clients {
		r, err := client.Answer(ctx, id, answer)
		switch failure, replied := errors.AsType[*api.Failure](err); {
		case errors.Is(err, ErrEnded):
		case err != nil && !replied:
			unanswered = errors.Join(unanswered, err)
		case err == nil || failure.Status != http.StatusNotFound:
			return r, err
		}
	}
	return approval.Request{}, errors.Join(unanswered, fmt.Errorf(`no live workspace has the ask %q: "mirage-mount asks" lists them`, id))
}
