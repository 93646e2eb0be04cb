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
	ActionReport  Action = "report"
	ActionPatch   Action = "patch"
	ActionContent Action = "content"
	ActionApply   Action = "apply"
	ActionBranch  Action = "branch"
	ActionDiscard Action = "discard"
	ActionDecide  Action = "decide"
	ActionRefresh Action = "refresh"
	ActionProbe   Action = "probe"
	// ActionAwaiting tells what awaits review at the very paths, and ActionSetAwaiting replaces that.
	ActionAwaiting       Action = "awaiting"
	ActionSetAwaiting    Action = "set_awaiting"
	ActionUndo           Action = "undo"
	ActionSnapshots      Action = "snapshots"
	ActionSnapshot       Action = "snapshot"
	ActionRestore        Action = "restore"
	ActionDeleteSnapshot Action = "delete_snapshot"
)

// ChangesFiles reports whether the action can change what a workspace shows.
func (a Action) ChangesFiles() bool {
	return a == ActionApply || a == ActionSetAwaiting || a == ActionBranch || a == ActionDiscard || a == ActionDecide || a == ActionUndo
}

// A Request is an action in a form that can be sent to the process that has the stages open.
type Request struct {
	Action Action `json:"action"`
	// Paths are absolute. They are bytes because JSON would force a string into UTF-8.
	Paths [][]byte `json:"paths,omitempty"`
	// File is the one whose content is wanted. Accepted and Rejected are a review's verdicts.
	File     Shown      `json:"file,omitzero"`
	Accepted []Shown    `json:"accepted,omitempty"`
	Rejected []Shown    `json:"rejected,omitempty"`
	Awaiting []Awaiting `json:"awaiting,omitempty"`
	// Name is a snapshot's, or that of the branch which an apply is to make.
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
	Stranded  []string   `json:"stranded,omitempty"`
	// Commits still hold changes to review paths, which a discard cannot take out of them.
	Commits  []border.Commit `json:"commits,omitempty"`
	SideRefs []SideRef       `json:"side_refs,omitempty"`
	Awaiting []Awaiting      `json:"awaiting,omitempty"`
	Branch   string          `json:"branch,omitempty"`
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
	var done Applied
	switch opts := (ApplyOptions{Force: r.Force, Progress: progress}); r.Action {
	case ActionReport:
		reply.Report, err = s.Report(ctx, Scope{r.All, paths})
	case ActionPatch:
		reply.Patch, err = s.Patch(ctx, Scope{r.All, paths})
	case ActionContent:
		reply.Before, reply.After, err = s.Content(r.File)
	case ActionApply:
		done, err = s.Apply(Selection{Paths: paths}, opts)
	case ActionBranch:
		done, err = s.Branch(context.WithoutCancel(ctx), r.Name)
	case ActionDiscard:
		reply.Discarded, err = s.Discard(Selection{Paths: paths})
	case ActionDecide:
		done, reply.Discarded, err = s.Decide(context.WithoutCancel(ctx), r.Accepted, r.Rejected, opts)
	case ActionRefresh:
		err = s.refresh()
	case ActionProbe:
		if !s.Staged {
			err = ErrNotStaged
		}
	case ActionAwaiting:
		reply.Awaiting, err = s.awaiting(paths)
	case ActionSetAwaiting:
		err = s.setAwaiting(r.Awaiting)
	case ActionUndo:
		done.Count, err = s.Undo(opts)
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
	reply.Count, reply.SideRefs, reply.Stranded, reply.Branch = done.Count, done.SideRefs, done.Stranded, done.Branch
	if err == nil && (r.Action == ActionDiscard || len(r.Rejected) > 0) {
		reply.Commits, err = s.commits(true)
	}
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		reply.Conflicts = conflict.Paths
	}
	return reply, err
}
