package approval

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// An Outcome is how a request stands.
type Outcome string

// The outcomes.
const (
	Pending Outcome = "pending"
	Allow   Outcome = "allow"
	Deny    Outcome = "deny"
)

// A Scope is how far an answer reaches.
type Scope string

// The scopes.
const (
	Once    Scope = "once"
	Session Scope = "session"
)

// An Answer is a person's word on a request.
type Answer struct {
	Outcome Outcome `json:"outcome"`
	// Scope is Once unless it says otherwise.
	Scope Scope `json:"scope,omitempty"`
	// Note tells the caller why it was refused.
	Note string `json:"note,omitempty"`
	// UpdatedInput, with Allow for Once, approves another line, path or URL in place of the
	// request's Resource. It is judged again before it runs.
	UpdatedInput string `json:"updated_input,omitempty"`
	// Save also writes a rule that gives this answer from now on.
	Save bool `json:"save,omitempty"`
}

func (a Answer) check() error {
	if a.Outcome != Allow && a.Outcome != Deny {
		return fmt.Errorf("%w: %q is neither allow nor deny", ErrBadAnswer, a.Outcome)
	}
	if a.Scope != "" && a.Scope != Once && a.Scope != Session {
		return fmt.Errorf("%w: the scope %q is neither once nor session", ErrBadAnswer, a.Scope)
	}
	if a.UpdatedInput != "" && (a.Outcome != Allow || a.Scope == Session || a.Save) {
		return fmt.Errorf("%w: an updated input goes only with allow, for once", ErrBadAnswer)
	}
	return nil
}

// A Request is one call that needs a person's word. Its slices are shared: do not change them.
type Request struct {
	ID        string `json:"id"`
	SessionID string `json:"session_id"`
	// Tool is a command's name, or "read", "write", "network" or "variable".
	Tool     string        `json:"tool"`
	Resource string        `json:"resource"`
	Caller   policy.Caller `json:"caller"`
	Hook     policy.Hook   `json:"hook"`
	Call     policy.Call   `json:"call,omitempty"`
	Line     string        `json:"command,omitempty"`
	Argv     []string      `json:"argv,omitempty"`
	Dir      string        `json:"cwd,omitempty"`
	Paths    []string      `json:"paths"`
	// Reason joins the reasons of Questions.
	Reason    string            `json:"reason"`
	Questions []policy.Question `json:"questions"`
	// Detail says more about the call, such as the request that a connection is for.
	Detail string `json:"detail,omitempty"`
	// IsHost is set if it is about a host that no rule names. Any answer to that stands for the session.
	IsHost bool `json:"is_host,omitempty"`
	// Rules holds what a saved yes would write, or once an answer is saved what it wrote.
	Rules []string `json:"rules,omitempty"`
	// Changes is dropped once the request is answered.
	Changes []policy.Change `json:"changes,omitempty"`

	Created time.Time `json:"created"`
	// Deadline is when the caller stops waiting. It is zero if none waits.
	Deadline time.Time `json:"deadline,omitzero"`
	Answer
}

func newRequest(questions []policy.Question, about chain.Subject) Request {
	reasons := make([]string, len(questions))
	for i, q := range questions {
		reasons[i] = q.Reason
	}
	return Request{
		SessionID: about.SessionID, Tool: about.Tool, Resource: about.Resource, Caller: about.Caller,
		Hook: about.Hook, Call: about.Call, Line: about.Line, Argv: about.Argv, Dir: about.Dir,
		Paths: append([]string{}, about.Paths...), Reason: strings.Join(reasons, "; "), Questions: questions,
		Detail: about.Detail, IsHost: about.IsHost, Created: time.Now(), Answer: Answer{Outcome: Pending},
	}
}

// refusal returns the record of the call that this request stands for, or nil if it may go ahead.
func (r *Request) refusal() *policy.Refusal {
	refusal := r.Questions[0].Refusal(policy.Pending)
	refusal.Reason, refusal.AskID = r.Reason, r.ID
	switch {
	case r.Outcome == Allow:
		return nil
	case r.Outcome == Deny && r.Note != "":
		refusal.Kind, refusal.Reason = policy.Denied, r.Reason+": "+r.Note
	case r.Outcome == Deny:
		refusal.Kind, refusal.Reason = policy.Denied, r.Reason+": rejected"
	}
	return refusal
}

// A fingerprint is equal for calls that a person would take for the same.
type fingerprint [sha256.Size]byte

func fingerprintOf(questions []policy.Question, about chain.Subject) fingerprint {
	line := about.Line
	if len(about.Argv) > 0 {
		line = "" // the command counts, wherever it stands
	}
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", questions, about.Argv, about.Paths,
		[]string{about.SessionID, string(about.Hook), about.Tool, about.Resource, string(about.Call), about.Dir, line, about.Digest}))
}

// newID is random, so that a late answer cannot land on a later request.
func newID() string {
	var id [6]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
