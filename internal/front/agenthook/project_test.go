package agenthook

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
)

// A project is a directory with a HOME of its own, and the options that its hook is given.
type project struct {
	t    *testing.T
	dir  string
	opts assembly.Options
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject takes the files' contents by name.
func newProject(t *testing.T, opts assembly.Options, files map[string]string) *project {
	root, err := os.MkdirTemp("", "hook") // a socket's path must be short
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	p := &project{t: t, dir: filepath.Join(root, "home/project"), opts: opts}
	for variable, dir := range map[string]string{"HOME": "home", "XDG_STATE_HOME": "state", "XDG_CONFIG_HOME": "config", "XDG_RUNTIME_DIR": "run"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
		t.Setenv(variable, filepath.Join(root, dir))
	}
	t.Setenv("CLAUDE_PROJECT_DIR", "")
	t.Setenv("GEMINI_PROJECT_DIR", "")
	must(t, os.MkdirAll(p.dir, 0o755))
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
	}
	return p
}

// says returns the hook's decision, which is "" for none, and all that it printed. In input, $P
// stands for the project. The call names no session, so no denial is counted against the next.
func (p *project) says(agentName, tool, input string) (decision, output string) {
	agent, err := Find(agentName)
	must(p.t, err)
	call := fmt.Sprintf(`{"cwd":%q,"tool_name":%q,"tool_input":%s}`, p.dir, tool, strings.ReplaceAll(input, `"$P/`, `"`+p.dir+"/"))
	reply := agent.AnswerAlone(p.t.Context(), p.opts, strings.NewReader(call))
	if reply.Status != 0 {
		return "failed", reply.Err.Error()
	}
	var out struct {
		Decision           string
		HookSpecificOutput struct{ PermissionDecision string }
	}
	if len(reply.Stdout) > 0 {
		must(p.t, json.Unmarshal(reply.Stdout, &out))
	}
	return out.Decision + out.HookSpecificOutput.PermissionDecision, string(reply.Stdout)
}

func bash(line string) string {
	input, _ := json.Marshal(map[string]string{"command": line}) // text always encodes
	return string(input)
}
