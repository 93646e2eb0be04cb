package runs

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/review/keep"
	"github.com/mirage-mount/mirage-mount/internal/review/merge"
	"github.com/mirage-mount/mirage-mount/internal/review/staging"
)

// A reviewPlan is a rollback's work on the changes that await review. Its paths are the workspace's.
type reviewPlan struct {
	desk        staging.Desk
	now, wanted map[string]merge.Pending
	// conflicts were changed again by a later run, or on the host.
	conflicts, lost, applied []string
}

// planReviews leaves alone what a person has applied or discarded meanwhile.
func planReviews(ctx context.Context, changes map[string]keep.Reviewed, opts Rollback) (*reviewPlan, error) {
	p := &reviewPlan{desk: opts.Reviews, now: map[string]merge.Pending{}, wanted: map[string]merge.Pending{}}
	if len(changes) == 0 {
		return p, nil
	}
	request := staging.Request{Action: staging.ActionAwaiting}
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		request.Paths = append(request.Paths, []byte(name))
	}
	reply, err := p.desk.Do(ctx, request, nil)
	if err != nil {
		return nil, fmt.Errorf("nothing was done, since what awaits review cannot be read: %w", err)
	}
	for _, a := range reply.Awaiting {
		name, now := string(a.Path), a.Pending()
		change := changes[name]
		isAsLeft := change.Unended && now.Differs || !change.Unended && merge.SamePending(change.Left, now)
		switch {
		case !now.Differs && change.Left.Differs && now.Over != change.Left.Over:
			p.applied = append(p.applied, name)
		case merge.SamePending(change.Before, now), !now.Differs && !isAsLeft:
		case (!isAsLeft || !now.Differs && now.Over != change.Before.Over) && !opts.Force:
			p.conflicts = append(p.conflicts, name)
		case !change.Before.File.IsKnown():
			p.lost = append(p.lost, name)
		default:
			p.now[name], p.wanted[name] = now, change.Before
		}
	}
	return p, nil
}

// files leaves out the directories that lead to others.
func (p *reviewPlan) files() (names []string) {
	for _, name := range slices.SortedFunc(maps.Keys(p.wanted), posix.InTreeOrder) {
		names = withLeaf(names, name)
	}
	return names
}

func (p *reviewPlan) foresee(history *keep.Reviews) {
	for name := range p.wanted {
		history.Changing(name, func(name string) (merge.Pending, error) { return p.now[name], nil })
	}
	history.Closing(func(name string) (merge.Pending, error) { return p.wanted[name], nil })
}

func (p *reviewPlan) carryOut(ctx context.Context) error {
	if len(p.wanted) == 0 {
		return nil
	}
	request := staging.Request{Action: staging.ActionSetAwaiting}
	for name, pending := range p.wanted {
		a, err := staging.AwaitingOf(name, pending)
		if err != nil {
			return err
		}
		request.Awaiting = append(request.Awaiting, a)
	}
	_, err := p.desk.Do(ctx, request, nil)
	return err
}
