package policy

import "time"

// An Event is one thing worth keeping in the audit log: a change, a request or a
// refusal. It never holds file content or credentials.
type Event struct {
	Time      time.Time `json:"time"`
	SessionID string    `json:"session,omitempty"`
	Caller    Caller    `json:"caller"`
	// Action is a file [Call], or "command", "line", "variable", "network" or "ask".
	Action string `json:"action"`
	// Path is the file acted on, and Target the new name of a rename or link.
	Path   string `json:"path,omitempty"`
	Target string `json:"target,omitempty"`
	// Resource is what was acted on if not a file: a command, variable, host or URL.
	Resource string `json:"resource,omitempty"`
	// Bytes counts what was written or sent, Received what came back.
	Bytes    int64 `json:"bytes,omitempty"`
	Received int64 `json:"received,omitempty"`
	// Errno names the error that a refused caller saw, such as EACCES or ENOENT.
	Errno string `json:"errno,omitempty"`
	// Answer is what a person said to an ask, such as "allow once".
	Answer string `json:"answer,omitempty"`
	// Refusal is nil if the call went ahead.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// A Recorder keeps events. Record is called concurrently and must not block for long.
type Recorder interface {
	Record(Event)
}
