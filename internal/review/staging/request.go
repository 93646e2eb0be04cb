package staging

import (
	"context"
	"errors"
	"fmt"

	"github.com/mirage-mount/mirage-mount/internal/review/border"
)

// An Action is something to do with a set of stages.
type Action string

// The actions.
const (
	ActionReport         Action = "report"
	ActionPatch          Action = "patch"
	ActionContent        Action = "content"
	ActionApply          Action = "apply"
	ActionDiscard        Action = "discard"
	ActionDecide         Action = "decide"
	ActionRefresh        Action = "refresh"
	ActionUndo           Action = "undo"
	ActionSnapshots      Action = "snapshots"
	ActionSnapshot       Action = "snapshot"
	ActionRestore        Action = "restore"
	ActionDeleteSnapshot Action = "delete_snapshot"
)

// ChangesFiles reports whether the action can change what a workspace shows.
func (a Action) ChangesFiles() bool {
	return a == ActionApply || a == ActionDiscard || a == ActionDecide || a == ActionUndo
}

// A Request is an action in a form that can be sent to the process that has the stages open.
type Request struct {
	Action Action `json:"action"`
	// Paths are absolute. They are bytes because JSON would force a string into UTF-8.
	Paths [][]byte `json:"paths,omitempty"`
	// File is the one whose content is wanted. Accepted and Rejected are a review's verdicts.
	File     Shown   `json:"file,omitzero"`
	Accepted []Shown `json:"accepted,omitempty"`
	Rejected []Shown `json:"rejected,omitempty"`
	// Name is a snapshot's.
	Name  string `json:"name,omitempty"`
	Force bool   `json:"force,omitempty"`
	// All lists the files that git ignores one by one.
	All bool `json:"all,omitempty"`
}

// A Reply has the fields that answer its request's action.
type Reply struct {
	Report Report `json:"report,omitzero"`
	Patch  []byte `json:"patch,omitempty"`
	Before []byte `json:"before"`
	After  []byte `json:"after"`
	// Count is the changes that were applied or taken back.
	Count     int        `json:"count"`
	Discarded int        `json:"discarded"`
	Snapshots []Snapshot `json:"snapshots"`
	Conflicts []string   `json:"conflicts,omitempty"`
	// Commits still hold changes to review paths, which a discard cannot take out of them.
	Commits []border.Commit `json:"commits,omitempty"`
}

// Progress is told how much of a mount's work is done.
type Progress func(done, total int)

// ErrEnded is the error of a desk whose process has closed the workspace. The request had no effect.
var ErrEnded = errors.New("it has ended")

// A Desk answers requests: a Set, or a connection to the process that has one.
type Desk interface {
	Do(context.Context, Request, Progress) (Reply, error)
}

// Do carries out a request. The progress may be nil.
func (s *Set) Do(ctx context.Context, r Request, progress Progress) (reply Reply, err error) {
	var paths []string
	for _, name := range r.Paths {
		paths = append(paths, string(name))
	}
	switch opts := (ApplyOptions{r.Force, progress}); r.Action {
	case ActionReport:
		reply.Report, err = s.Report(ctx, r.All)
	case ActionPatch:
		reply.Patch, err = s.Patch(ctx, r.All)
	case ActionContent:
		reply.Before, reply.After, err = s.Content(r.File)
	case ActionApply:
		reply.Count, err = s.Apply(Selection{Paths: paths}, opts)
	case ActionDiscard:
		reply.Discarded, err = s.Discard(Selection{Paths: paths})
	case ActionDecide:
		reply.Count, reply.Discarded, err = s.Decide(r.Accepted, r.Rejected, opts)
	case ActionRefresh:
		err = s.refresh()
	case ActionUndo:
		reply.Count, err = s.Undo(opts)
	case ActionSnapshots:
		reply.Snapshots, err = s.Snapshots()
	case ActionSnapshot:
		err = s.Snapshot(r.Name)
	case ActionRestore:
		err = s.Restore(r.Name)
	case ActionDeleteSnapshot:
		err = s.DeleteSnapshot(r.Name)
	default:
		err = fmt.Errorf("there is no action %q", r.Action)
	}
	if err == nil && (r.Action == ActionDiscard || len(r.Rejected) > 0) {
		reply.Commits, err = s.commits(true)
	}
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		reply.Conflicts = conflict.Paths
	}
	return reply, err
}
