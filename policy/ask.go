package policy

// A Question is an Ask together with who asked it.
type Question struct {
	Policy string `json:"policy"`
	// Rule is what an answer of "always" covers.
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// Risk is low, medium or high, and Suggestion a rule that would spare the question, if the policy knows.
	Risk       string `json:"risk,omitempty"`
	Suggestion string `json:"suggestion,omitempty"`
}

// Refusal returns the record of a call that this question has stopped.
func (q Question) Refusal(kind Kind) *Refusal {
	return &Refusal{Kind: kind, Reason: q.Reason, Policy: q.Policy, Scope: WholeCommand, Rule: q.Rule}
}

// A ChangeKind says what happens to a file.
type ChangeKind string

// The kinds of change, as git abbreviates them.
const (
	Modified ChangeKind = "M"
	Added    ChangeKind = "A"
	Deleted  ChangeKind = "D"
)

// A Change is what a call would do to one file. Content that is not known is nil.
type Change struct {
	Kind   ChangeKind `json:"kind"`
	Path   string     `json:"path"`
	Before []byte     `json:"before"`
	After  []byte     `json:"after"`
}
