package agenthook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const maxRequestBytes = 32 << 20

var errTooLarge = fmt.Errorf("the tool call is over %d MiB", maxRequestBytes>>20)

// A Request is an agent's account of a tool call that it is about to make.
type Request struct {
	SessionID  string `json:"session_id"`
	Transcript string `json:"transcript_path"`
	Dir        string `json:"cwd"`
	Event      string `json:"hook_event_name"`
	Tool       string `json:"tool_name"`
	Input      fields `json:"tool_input"`
	// WorkspaceDir is where the session began, if the agent says so.
	WorkspaceDir string `json:"workspace_cwd"`
	MCP          struct {
		Server string `json:"server_name"`
		Tool   string `json:"tool_name"`
	} `json:"mcp_context"`

	agent Agent
	sight sight
}

// fields is a JSON object whose shape depends on the tool.
type fields map[string]json.RawMessage

// A use is one thing that a tool call does.
type use struct {
	permission.Call
	// field is the one in the input that holds Resource and nothing else, if one does.
	field string
	// change, for an edit, describes it given the file's content, which is nil if there is no file.
	change func(before []byte) policy.Change
	// pattern is what the agent wrote, if Resource is only one of its matches.
	pattern string
	// restricts is set for a second reading of the call. It needs no rule to allow it, and none can.
	restricts bool
}

func restricting(uses []use) []use {
	for i := range uses {
		uses[i].restricts, uses[i].field = true, ""
	}
	return uses
}

// read reads a request. dir stands in for a working directory that it does not give.
func (a Agent) read(from io.Reader, dir string) (*Request, error) {
	data, err := io.ReadAll(io.LimitReader(from, maxRequestBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxRequestBytes {
		return nil, errTooLarge
	}
	r := &Request{Dir: dir, Event: a.event, agent: a}
	switch err := json.Unmarshal(data, r); {
	case !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return nil, errors.New("standard input is not the JSON of a tool call, which is one object")
	case err != nil:
		return nil, fmt.Errorf("standard input is not the JSON of a tool call: %w", err)
	case r.Event != a.event:
		return nil, fmt.Errorf("this hook answers %s, not %q: move it in the agent's settings", a.event, r.Event)
	case r.Tool == "":
		return nil, errors.New("the tool call has no tool_name")
	case !path.IsAbs(r.Dir):
		return nil, fmt.Errorf("the tool call's cwd %q is not absolute", r.Dir)
	}
	return r, nil
}

// text returns a field that is only shown, and so may be missing or of another type.
func (f fields) text(name string) (value string) {
	_ = json.Unmarshal(f[name], &value)
	return value
}

// lineIn returns the use of a shell tool, for which one of the fields may name the directory.
func (r *Request) lineIn(dirFields ...string) ([]use, error) {
	uses, err := r.on(permission.Bash, "", "command")
	for _, field := range dirFields {
		dir := r.Input.text(field)
		if dir != "" && err == nil {
			uses[0].Dir = path.Clean(absolute(r.Dir, dir))
			break
		}
	}
	return uses, err
}

func absolute(dir, name string) string {
	if path.IsAbs(name) {
		return name
	}
	return dir + "/" + name // ".." is left for the links before it to decide
}

// call returns a use of a tool that names nothing.
func (r *Request) call(tool string) use {
	input, _ := json.Marshal(r.Input) // it was read as JSON
	return use{Call: permission.Call{Tool: tool, Dir: r.Dir, Input: string(input)}}
}

// on returns a use for each of the fields that is given. Without any, fallback stands in if there is one.
func (r *Request) on(tool, fallback string, names ...string) (uses []use, err error) {
	u := r.call(tool)
	for _, name := range names {
		var value string
		if raw, ok := r.Input[name]; ok {
			if json.Unmarshal(raw, &value) != nil {
				return nil, fmt.Errorf("the %s of %s is not text", name, r.Tool)
			}
		}
		if u.Resource, u.field = value, name; value != "" {
			uses = append(uses, u)
		}
	}
	if len(uses) > 0 {
		return uses, nil
	}
	if u.Resource, u.field = fallback, ""; fallback == "" {
		return nil, fmt.Errorf("the call of %s has no %s", r.Tool, names[0])
	}
	return []use{u}, nil
}
