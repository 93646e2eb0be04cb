package policy

import "time"

// An Action is one answer from a hook: a [Deny], [Ask], [Route] or [Limit] value.
type Action interface{ isAction() }

// Deny refuses the call. Every hook may give it.
type Deny struct {
	Reason string
	// Operand, from PreCommand, blames one argument as it was typed. The command
	// then fails as it would for a file it may not use, instead of with status 126.
	Operand string
	// Rule names the configured rule that refuses, with its source, if one does.
	Rule string
}

// Ask lets the call pass only once a person approves. Every hook but
// PreWorkspace may give it.
type Ask struct {
	Reason string
	// Rule says what an answer of "always" covers: later asks from this policy
	// with the same Rule. It defaults to Reason.
	Rule string
	// Risk and Suggestion are as in [Question].
	Risk, Suggestion string
}

// Route names the runtime that serves a line. Only PreExecute may give it.
type Route struct{ Runtime string }

// Limit caps a line's output. Only PostExecute may give it. A zero field sets no cap.
type Limit struct {
	MaxLines int64
	MaxBytes int64
	Timeout  time.Duration
	// WalkLimit caps the entries that one command visits in a directory walk.
	WalkLimit int64
	// Fail drops the output and fails the line, instead of truncating.
	Fail bool
}

func (Deny) isAction()  {}
func (Ask) isAction()   {}
func (Route) isAction() {}
func (Limit) isAction() {}

// Merge returns the tighter of the two limits in each field.
func (l Limit) Merge(other Limit) Limit {
	return Limit{
		MaxLines:  tighter(l.MaxLines, other.MaxLines),
		MaxBytes:  tighter(l.MaxBytes, other.MaxBytes),
		Timeout:   tighter(l.Timeout, other.Timeout),
		WalkLimit: tighter(l.WalkLimit, other.WalkLimit),
		Fail:      l.Fail || other.Fail,
	}
}

func tighter[T ~int64](a, b T) T {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
