package policy

import (
	"fmt"
	"syscall"
)

// A Kind says why a call was refused.
type Kind string

// The kinds of refusal.
const (
	Denied  Kind = "deny"    // a rule, a hook or a person said no
	Pending Kind = "pending" // an ask awaits its answer; retry once it is allowed
	Failed  Kind = "failed"  // a hook broke, so nobody knows that the call is safe
)

// An Extent says how much of a command a refusal is about.
type Extent string

// The extents.
const (
	WholeCommand Extent = "command"
	OneOperand   Extent = "operand"
)

// A Refusal records why a call did not go ahead. As an error it wraps EACCES.
type Refusal struct {
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	Policy string `json:"policy"`
	Scope  Extent `json:"scope"`
	AskID  string `json:"ask_id,omitempty"`
	// Rule is the configured rule that refused, with its source, if one did.
	Rule string `json:"rule,omitempty"`
	// Operand is the argument to blame when Scope is OneOperand.
	Operand string `json:"-"`
}

func (r *Refusal) Error() string {
	switch {
	case r.Kind == Pending && r.AskID != "":
		return fmt.Sprintf("requires approval: %s (ask %s)", r.Reason, r.AskID)
	case r.Kind == Pending:
		return "requires approval: " + r.Reason
	default:
		return "policy denied: " + r.Reason
	}
}

// Unwrap makes a refusal match EACCES and fs.ErrPermission.
func (*Refusal) Unwrap() error { return syscall.EACCES }
