package staging

import (
	"context"
	"errors"
	"fmt"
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
	ActionUndo           Action = "undo"
	ActionSnapshots      Action = "snapshots"
	ActionSnapshot       Action = "snapshot"
	ActionRestore        Action = "restore"
	ActionDeleteSnapshot Action = "delete_snapshot"
)

// A Request is an action in a form that can be sent to the process that has the stages open.
type Request struct {
	Action Action `json:"action"`
	// Paths are absolute. They are bytes because JSON would force a string into UTF-8.
	Paths [][]byte `json:"paths,omitempty"`
	// Exact is as in a [Selection].
	Exact bool `json:"exact,omitempty"`
	// Name is a snapshot's.
	Name  string `json:"name,omitempty"`
	Force bool   `json:"force,omitempty"`
	// All lists the files that git ignores one by one.
	All bool `json:"all,omitempty"`
}

// A Reply has the fields that answer its request's action.
type Reply struct {
	Report    Report     `json:"report,omitzero"`
	Patch     []byte     `json:"patch,omitempty"`
	Before    []byte     `json:"before"`
	After     []byte     `json:"after"`
	Count     int        `json:"count"`
	Snapshots []Snapshot `json:"snapshots"`
	Conflicts []string   `json:"conflicts,omitempty"`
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
		if len(paths) != 1 {
			return reply, errors.New("content takes one path")
		}
		reply.Before, reply.After, err = s.Content(paths[0])
	case ActionApply:
		reply.Count, err = s.Apply(Selection{paths, r.Exact}, opts)
	case ActionDiscard:
		reply.Count, err = s.Discard(Selection{paths, r.Exact})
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
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		reply.Conflicts = conflict.Paths
	}
	return reply, err
}
