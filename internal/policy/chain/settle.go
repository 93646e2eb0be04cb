package chain

import (
	"context"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// A Subject describes, for a person, the call that a question is about.
type Subject struct {
	SessionID string
	Caller    policy.Caller
	// Process identifies a caller on a FUSE mount, whichever thread calls, and no later process.
	Process string
	Hook    policy.Hook
	// Tool is what acts: a command's name, or "read", "write", "network" or "variable".
	Tool string
	// Resource is what it acts on: a path, a line, a host and port, or a variable.
	Resource string
	// Call is set for a file call; Line, Argv and Dir for a line or a command.
	Call policy.Call
	Line string
	Argv []string
	Dir  string

	Paths []string
	// Changes, if not nil, works out what the call would do to files. It may read
	// them, so it is called only for a question that a person will see.
	Changes func() []policy.Change
	// Detail tells a person more, such as the request that a connection is for. It does not make another ask.
	Detail string
	// Digest, if set, identifies the content to be written, so that an answer covers no other.
	Digest string

	// Revise, if not nil, is given the Resource that an approval puts in place of this one. The
	// caller must judge it afresh. Without Revise, such an approval refuses the call.
	Revise func(resource string)

	// NoHold is set where the caller cannot wait: without a standing answer the
	// call is refused as pending. MaxHold, if not zero, bounds the wait, after which
	// the call is refused as pending too.
	NoHold  bool
	MaxHold time.Duration
	// IsHost marks the ask about a host that no rule names. Programs connect many times and to many
	// hosts, so any answer stands for the session, and few such asks are held.
	IsHost bool
	// Late, if not nil, is given an answer that comes after the call was refused as pending, in place of
	// a retry. Silence is then no answer.
	Late func(allowed bool) error
}

// An Approver gets a person's answer to the questions about one call.
type Approver interface {
	// Approve returns nil if the call may go ahead. It gives up when ctx ends.
	Approve(ctx context.Context, questions []policy.Question, about Subject) *policy.Refusal
}

// Settle turns a verdict into the final word on a call: nil if it may go ahead.
// It puts the questions to the approver together, and so may wait for a person.
func (c *Chain) Settle(ctx context.Context, v Verdict, about Subject) *policy.Refusal {
	if v.Refusal != nil {
		return v.Refusal
	}
	open := slices.DeleteFunc(slices.Clone(v.Questions), func(q policy.Question) bool { return slices.Contains(about.Caller.Approved, q) })
	switch {
	case len(open) == 0:
		return nil
	case c == nil || c.approver == nil:
		return open[0].Refusal(policy.Pending)
	}
	return c.approver.Approve(ctx, open, about)
}

// A Prospect is what would become of an ask.
type Prospect uint8

// The prospects.
const (
	Unheld Prospect = iota // it would be refused as pending
	Held
	Allowed // by an earlier answer
	Rejected
)

// A Foreseer is an [Approver] that can tell what would become of an ask without raising it.
type Foreseer interface {
	Foresee(questions []policy.Question, about Subject) Prospect
}

// Foresee returns Unheld if the approver cannot tell.
func (c *Chain) Foresee(questions []policy.Question, about Subject) Prospect {
	if c != nil {
		if foreseer, ok := c.approver.(Foreseer); ok {
			return foreseer.Foresee(questions, about)
		}
	}
	return Unheld
}
