package agenthook

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/refusals"
	"github.com/mirage-mount/mirage-mount/policy"
)

// why answers the hook that an agent calls after a tool, with what the sandbox refused meanwhile. Called
// before a patch, it says what that will meet.
func why(session *assembly.Session, refused *refusals.Log, call []byte) ([]byte, error) {
	var in struct {
		Request
		Response json.RawMessage `json:"tool_response"`
	}
	if err := json.Unmarshal(call, &in); err != nil {
		return nil, fmt.Errorf("standard input is not the JSON of a tool call: %w", err)
	}
	var out struct {
		Decision string `json:"decision,omitempty"`
		Reason   string `json:"reason,omitempty"`
		Specific struct {
			Event   string `json:"hookEventName"`
			Context string `json:"additionalContext"`
		} `json:"hookSpecificOutput"`
	}
	out.Specific.Event = in.Event
	if in.Event == "PreToolUse" {
		in.Dir, in.sight = cmp.Or(in.Dir, session.Dir()), sight{session.View().Quiet()}
		out.Specific.Context = refused.Foretell(in.obstacles(session.View()))
	} else {
		input, _ := json.Marshal(in.Input) // it was read as JSON
		out.Specific.Context = refused.Tell(string(input))
	}
	if out.Specific.Context == "" {
		return nil, nil
	}
	// Gemini gives the model nothing of a tool that failed but its error.
	var response struct{ Error struct{ Message string } }
	decodeErr := json.Unmarshal(in.Response, &response)
	if decodeErr == nil && response.Error.Message != "" && in.Event == "AfterTool" {
		out.Decision, out.Reason = "deny", response.Error.Message+"\n\n"+out.Specific.Context
	}
	output, err := json.Marshal(out)
	return append(output, '\n'), err
}

// obstacles returns the refusals that a patch would meet if nobody answered.
func (r *Request) obstacles(view *dispatcher.View) (events []policy.Event) {
	for _, u := range r.patched(r.Input.text("command")) {
		e, err := view.Explain(absolute(u.Dir, u.Resource), true)
		if err != nil || e.Outcome == dispatcher.Allowed || e.Outcome == dispatcher.Hidden || e.Prefix == "" {
			continue
		}
		refusal := &policy.Refusal{Kind: policy.Denied, Policy: cmp.Or(e.Policy, "mounts"), Reason: cmp.Or(e.Reason, "denied by policy")}
		if e.Outcome == dispatcher.Asked {
			refusal.Kind, refusal.Reason = policy.Pending, cmp.Or(e.Reason, "no standing approval")
		}
		if e.Rule != nil {
			refusal.Rule = e.Rule.String()
		}
		events = append(events, policy.Event{Action: string(policy.CallWrite), Path: e.Path, Refusal: refusal})
	}
	return events
}
