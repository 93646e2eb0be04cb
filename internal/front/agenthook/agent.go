// Package agenthook answers the hook that a coding agent calls before each of its own tools, so
// that a workspace's rules govern those too.
//
// The agent runs the tool itself, on the host, so this judges what a call says it will do and
// confines nothing. Every agent lets a tool run if its hook fails in an unexpected way, so each
// error becomes [StatusBlock].
//
// Each call is read as its agent will take it: Codex's patches, also behind "cd DIR &&"; Gemini's "@", percent escapes and partial paths.
package agenthook

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// An Agent is how one program speaks to its hooks.
type Agent struct {
	Name string
	// Wait is how long an ask is held by default. It is 0 for an agent that can ask its user itself.
	Wait time.Duration

	// Caveat is what its user must still do once the hook is installed, or "".
	Caveat string

	event string
	// project returns the directory that it works on, or "" if a call does not tell.
	project func(*Request) string
	// settings is its file of hooks, in the project or in HOME. For the latter, homeVariable moves the
	// agent's directory, homeItself moves HOME, and usesXDG puts it among the user's configuration.
	settings, homeVariable, homeItself string
	usesXDG                            bool
	// installed returns that file's text with the hook in it. There, everyTool is the matcher of all
	// tools, and timeout is in the file's unit and above [Limit].
	installed      func(_ Agent, old []byte, program string) ([]byte, error)
	everyTool      string
	timeout        int
	allowsComments bool
	// uses says what a tool call does, and encode writes the answer.
	uses   func(*Request) ([]use, error)
	encode func(Answer, *Request) ([]byte, error)
}

// Limit is the longest that a hook may take. An agent that tires of waiting lets the tool run.
const Limit = 9 * time.Minute

// Agents returns the agents that are known.
func Agents() []Agent {
	variable := func(name string) func(*Request) string { return func(*Request) string { return os.Getenv(name) } }
	return []Agent{
		{
			Name: "claude", event: "PreToolUse", project: variable("CLAUDE_PROJECT_DIR"), uses: claudeUses, encode: encodeClaude,
			settings: ".claude/settings.json", homeVariable: "CLAUDE_CONFIG_DIR", installed: withHook, everyTool: "*", timeout: 600,
		},
		{
			Name: "codex", Wait: 5 * time.Minute, Caveat: "Codex skips it until you trust it there",
			event: "PreToolUse", project: codexProject, uses: codexUses, encode: encodeCodex,
			settings: ".codex/hooks.json", homeVariable: "CODEX_HOME", installed: withHook, everyTool: ".*", timeout: 600,
		},
		{
			// Its own time-out is a minute, unless the settings raise it.
			Name: "gemini", Wait: 50 * time.Second, event: "BeforeTool", project: variable("GEMINI_PROJECT_DIR"), uses: geminiUses, encode: encodeGemini,
			settings: ".gemini/settings.json", homeItself: "GEMINI_CLI_HOME", installed: withHook, everyTool: ".*", timeout: 600_000, allowsComments: true,
		},
		{
			Name: "opencode", Wait: 5 * time.Minute, event: "tool.execute.before", project: func(r *Request) string { return r.Dir },
			uses: opencodeUses, encode: encodeGemini,
			settings: ".opencode/plugins/mirage-mount.js", homeVariable: "OPENCODE_CONFIG_DIR", usesXDG: true, installed: withPlugin,
		},
	}
}

// Find returns the agent of that name.
func Find(name string) (Agent, error) {
	var names []string
	for _, a := range Agents() {
		if names = append(names, a.Name); a.Name == name {
			return a, nil
		}
	}
	return Agent{}, fmt.Errorf("unknown agent %q: use one of %s", name, strings.Join(names, ", "))
}

// An Answer is the word on a request.
type Answer struct {
	// Decision is "" where no rule has anything to say, which leaves the call to the agent's own checks.
	Decision permission.Decision
	Reason   string
	// Stop is set if the agent should end its turn.
	Stop bool
	// Revised is set if an approval has changed the request's input.
	Revised bool
}

func encodeClaude(a Answer, r *Request) ([]byte, error) {
	if a.Decision == "" {
		return nil, nil
	}
	var out struct {
		Continue   *bool  `json:"continue,omitempty"`
		StopReason string `json:"stopReason,omitempty"`
		Specific   struct {
			Event    string              `json:"hookEventName"`
			Decision permission.Decision `json:"permissionDecision"`
			Reason   string              `json:"permissionDecisionReason"`
			Input    fields              `json:"updatedInput,omitempty"`
		} `json:"hookSpecificOutput"`
	}
	out.Specific.Event, out.Specific.Decision, out.Specific.Reason = r.Event, a.Decision, a.Reason
	if a.Revised {
		out.Specific.Input = r.Input
	}
	if a.Stop {
		out.Continue, out.StopReason = new(false), a.Reason
	}
	return json.Marshal(out)
}

// encodeCodex says allow only to pass a new input. Codex runs the tool after any answer that it does not support.
func encodeCodex(a Answer, r *Request) ([]byte, error) {
	if a.Decision == permission.Allow && !a.Revised {
		return nil, nil
	}
	return encodeClaude(a, r)
}

func encodeGemini(a Answer, r *Request) ([]byte, error) {
	var out struct {
		Decision permission.Decision `json:"decision,omitempty"`
		Reason   string              `json:"reason,omitempty"`
		Specific struct {
			Input fields `json:"tool_input"`
		} `json:"hookSpecificOutput,omitzero"`
	}
	out.Decision, out.Reason = a.Decision, a.Reason
	if a.Revised {
		out.Specific.Input = r.Input
	}
	return json.Marshal(out)
}
