// Package pathrule words the refusal and the question of a path rule, so that the dispatcher and
// the shell give the same.
package pathrule

import (
	"cmp"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

// Policy is the name under which the path rules refuse and ask.
const Policy = "paths"

// Denial returns the refusal that a deny rule gives.
func Denial(rule *rules.PathRule) *policy.Refusal {
	return &policy.Refusal{
		Kind: policy.Denied, Reason: cmp.Or(rule.Reason, "denied by policy"),
		Policy: Policy, Scope: policy.OneOperand, Rule: rule.String(),
	}
}

// Question returns the question that an ask rule raises. Put it in a caller's Approved
// once it is answered, and that caller's file calls will not raise it again.
func Question(rule *rules.PathRule) policy.Question {
	return policy.Question{Policy: Policy, Rule: rule.String(), Reason: cmp.Or(rule.Reason, "no standing approval")}
}
