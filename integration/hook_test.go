package integration

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

const hookRules = `
paths: {deny: [customers.db], deny_write: [go.sum], ask_write: [db/]}
commands: {deny: [git push --force], ask: [git tag]}
network: {allowed_domains: [docs.test, other.test]}
`

const toolRules = `
permissions:
  allow: [Bash(prefix:git), Bash(prefix:cat), Edit(src/**), Edit(db/**), WebFetch(domain:docs.test)]
  deny: [mcp__prod, Read(./notes)]
`

func hookProject(t *testing.T, rules string) *project {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": rules, ".env": "KEY=1\n", "customers.db": "", "go.sum": "", "notes": "", "db/a.sql": "one\ntwo\n"})
	must(t, os.Symlink(".env", filepath.Join(p.Dir, "link")))
	p.run("trust").ok()
	return p
}

// A hookRun is a hook that has been started.
type hookRun struct {
	*exec.Cmd
	stdout, stderr strings.Builder
}

// hook starts one. In input, $P stands for the project.
func (p *project) hook(agent, tool, input string, flags ...string) *hookRun {
	call := fmt.Sprintf(`{"session_id":"s","cwd":"$P","transcript_path":"$P/transcript","tool_name":%q,"tool_input":%s}`, tool, input)
	h := &hookRun{Cmd: p.command(binary, append([]string{"hook", agent}, flags...)...)}
	h.Dir, h.Stdin, h.Stdout, h.Stderr = p.Root, strings.NewReader(strings.ReplaceAll(call, "$P", p.Dir)), &h.stdout, &h.stderr
	must(p.t, h.Start())
	return h
}

// says requires a decision, where "" is no opinion and "failed" status 2, and some text in the output.
func (h *hookRun) says(t *testing.T, want string, texts ...string) {
	t.Helper()
	var out struct {
		Decision           string
		HookSpecificOutput struct{ PermissionDecision string }
	}
	if err := h.Wait(); h.ProcessState.ExitCode() == 2 && h.stderr.Len() > 0 {
		out.Decision = "failed"
	} else if err != nil || h.stdout.Len() > 0 && json.Unmarshal([]byte(h.stdout.String()), &out) != nil {
		out.Decision = "nonsense"
	}
	output := h.stdout.String() + h.stderr.String()
	if got := out.Decision + out.HookSpecificOutput.PermissionDecision; got != want {
		t.Errorf("the hook says %q, want %q: %s", got, want, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("%q is not in %s", text, output)
		}
	}
}

func TestHookAppliesEveryKindOfRule(t *testing.T) {
	// Each row gives the answer with the workspace's rules alone, and then with tool rules too.
	rows := [][5]string{
		{"claude", "Bash", `{"command":"git status"}`, "", "allow"},
		{"claude", "Bash", `{"command":"make"}`, "", "ask"},
		{"claude", "Bash", `{"command":"echo $(env git push -f)"}`, "deny", "deny"},
		{"claude", "Bash", `{"command":"git tag v1"}`, "ask", "ask"},
		{"claude", "Bash", `{"command":"$tool push"}`, "ask", "ask"},
		{"claude", "Bash", `{"command":"cd db && cat ../.e*"}`, "deny", "deny"},
		{"claude", "Bash", `{"command":"cat not*"}`, "", "deny"},
		{"claude", "Bash", `{"command":"cat go.*"}`, "", "allow"},
		{"claude", "Bash", `{"command":"cat db/a.sql >> go.sum"}`, "deny", "deny"},
		{"claude", "Bash", `{"command":"git clone https://unlisted.test/x"}`, "deny", "deny"},
		{"claude", "Bash", `{"command":["ls"]}`, "failed", "failed"},
		{"claude", "Bash", `{"command":`, "failed", "failed"},
		{"claude", "Read", `{"file_path":"$P/go.sum"}`, "", ""},
		{"claude", "Read", `{"file_path":"$P/../elsewhere/notes"}`, "", ""},
		{"claude", "Read", `{"file_path":"$P/link"}`, "deny", "deny"},
		{"claude", "Grep", `{"path":"customers.db"}`, "deny", "deny"},
		{"claude", "Read", `{}`, "failed", "failed"},
		{"claude", "Write", `{"file_path":"$P/src/new/a.go","content":""}`, "", "allow"},
		{"claude", "Write", `{"file_path":"$P/../notes","content":""}`, "", "ask"},
		{"claude", "Write", `{"file_path":"$P/mirage.yaml","content":""}`, "deny", "deny"},
		{"claude", "Write", `{"file_path":"~/.config/mirage-mount/permissions.yaml"}`, "deny", "deny"},
		{"claude", "Write", `{"file_path":"$P/../run/mirage-mount/x"}`, "deny", "deny"},
		{"claude", "Edit", `{"file_path":"$P/db/a.sql"}`, "ask", "ask"},
		{"claude", "Edit", `{"file_path":"$P/.claude/settings.json"}`, "ask", "ask"},
		{"claude", "WebFetch", `{"url":"https://docs.test/a"}`, "", "allow"},
		{"claude", "WebFetch", `{"url":"https://other.test/a"}`, "", "ask"},
		{"claude", "WebFetch", `{"url":"https://unlisted.test/a"}`, "deny", "deny"},
		{"claude", "mcp__prod__query", `{}`, "", "deny"},
		{"codex", "Bash", `{"command":"git status"}`, "", ""},
		{"codex", "apply_patch", `{"command":"*** Begin Patch\n*** Update File: src/a\n*** Move to: go.sum\n*** End Patch"}`, "deny", "deny"},
		{"codex", "Bash", `{"command":"apply_patch <<E\n*** Begin Patch\n*** Delete File: go.sum\n*** End Patch\nE"}`, "deny", "deny"},
		{"codex", "apply_patch", `{"command":"nonsense"}`, "failed", "failed"},
		{"gemini", "run_shell_command", `{"command":"git status"}`, "", "allow"},
		{"gemini", "run_shell_command", `{"command":"cat ../.env","dir_path":"db"}`, "deny", "deny"},
		{"gemini", "read_file", `{"file_path":".env"}`, "deny", "deny"},
		{"gemini", "read_many_files", `{"include":["go.sum","*.db"]}`, "deny", "deny"},
		{"gemini", "web_fetch", `{"prompt":"compare https://docs.test, and (https://unlisted.test)"}`, "deny", "deny"},
	}
	for i, rules := range []string{hookRules, hookRules + toolRules} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			p := hookProject(t, rules)
			for n, row := range rows {
				// A name of its own gives each row a fresh count of denials.
				t.Run(row[1]+row[2], func(t *testing.T) { p.hook(row[0], row[1], row[2], "--name", fmt.Sprint("n", n)).says(t, row[3+i]) })
			}
		})
	}
}

func TestHookFailsClosed(t *testing.T) {
	p := hookProject(t, hookRules)
	const call = `{"command":"git tag v1"}`
	p.hook("claude", "Bash", call, "--unknown").says(t, "failed")
	p.hook("codex", "Bash", call, "--ask-wait", "20ms").says(t, "deny", "nobody answered")
	held := p.hook("gemini", "run_shell_command", call)
	p.asks(1)
	must(t, held.Process.Signal(syscall.SIGTERM))
	held.says(t, "failed")

	p.Env = append(p.Env, "CLAUDE_PROJECT_DIR="+p.Dir)
	away := p.command(binary, "hook", "claude")
	away.Stdin = strings.NewReader(`{"cwd":"/","tool_name":"Bash","tool_input":{"command":"git push -f"}}`)
	if out, err := away.Output(); err != nil || !strings.Contains(string(out), `"deny"`) {
		t.Errorf("outside the project: %s, %v", out, err)
	}
	must(t, os.WriteFile(filepath.Join(p.Dir, "mirage.yaml"), []byte("permissions: {allow: [Bash]}"), 0o644))
	p.hook("claude", "Bash", call).says(t, "failed", "not trusted")
}

func TestHookHoldsWithTheDiffAndRemembers(t *testing.T) {
	p := hookProject(t, hookRules+toolRules)
	const edit = `{"file_path":"db/a.sql","old_string":"two","new_string":"three"}`
	held := p.hook("gemini", "replace", edit)
	id := p.asks(1)[0].ID
	clients, err := control.Find(state.Dirs{Runtime: filepath.Join(p.Root, "run/mirage-mount")})
	must(t, err)
	if r, err := clients[0].Ask(t.Context(), id); err != nil || len(r.Changes) != 1 || string(r.Changes[0].After) != "one\nthree\n" {
		t.Errorf("the ask is %+v, %v", r, err)
	}
	p.run("allow", id, "--session").ok()
	held.says(t, "allow")
	p.hook("gemini", "replace", edit).says(t, "allow")

	held = p.hook("codex", "Bash", `{"command":"make"}`)
	p.run("reject", p.asks(1)[0].ID, "--session", "--note", "not now").ok()
	held.says(t, "deny", "not now")
	p.hook("codex", "Bash", `{"command":"make all"}`).says(t, "deny", "rejected for this session")
	p.hook("codex", "Bash", `{"command":"make"}`).says(t, "deny", "3 times in a row")
	if log := p.run("log", "--denied", "--json").ok().Stdout; strings.Count(log, `"door":"hook"`) != 3 {
		t.Errorf("the log is %s", log)
	}
}

func TestHookStopsClaudeAfterTenDenials(t *testing.T) {
	p := hookProject(t, toolRules)
	for range 9 {
		p.hook("claude", "mcp__prod__query", "{}").says(t, "deny")
	}
	p.hook("claude", "mcp__prod__query", "{}").says(t, "deny", `"continue":false`)
	p.hook("claude", "Bash", `{"command":"git status"}`).says(t, "allow")
}

func TestAnUpdatedInputIsJudgedAgain(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var ask struct{ Resource string }
		must(t, json.NewDecoder(r.Body).Decode(&ask))
		updates := map[string]string{"make": "git status", "make bad": "git push -f", "touch a": "cat db/a.sql", "ping": "pong", "pong": "ping"}
		fmt.Fprintf(w, `{"outcome":"allow","updated_input":%q}`, updates[ask.Resource])
	}))
	t.Cleanup(server.Close)
	p := hookProject(t, hookRules+toolRules+fmt.Sprintf("asks: {webhook: {url: %q, decides: true}}", server.URL))
	p.hook("codex", "Bash", `{"command":"make","n":1}`).says(t, "allow", `"updatedInput":{"command":"git status","n":1}`)
	p.hook("gemini", "run_shell_command", `{"command":"make"}`).says(t, "allow", `"tool_input":{"command":"git status"}`)
	p.hook("codex", "Bash", `{"command":"make bad"}`).says(t, "deny", "git push --force")
	p.hook("codex", "Bash", `{"command":"ping"}`).says(t, "failed")

	p.run("sh", "-c", "touch a").ok().prints("one\ntwo\n")
	p.run("sh", "-c", "make bad").refused("git")
	p.run("sh", "-c", "ping").refused("Permission denied")
	p.bash(p.Dir, "test ! -e a").ok()
}

func TestHookConsultsTheClassifier(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		prompt := string(body)
		if !strings.Contains(prompt, "please build") || !strings.Contains(prompt, "Bash: ls") || strings.Contains(prompt, "FORGED") {
			t.Errorf("the prompt is %s", prompt)
		}
		_, token, _ := strings.Cut(prompt, "the token ")
		token, _, _ = strings.Cut(token, ",")
		if strings.Contains(prompt, "make broken") {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"content":"%s ALLOW"},"finish_reason":"stop"}]}`, token)
	}))
	t.Cleanup(server.Close)
	p := hookProject(t, fmt.Sprintf("permissions: {classifier: {model: local, base_url: %q}}", server.URL))
	must(t, os.WriteFile(filepath.Join(p.Dir, "transcript"), []byte(`{"message":{"role":"user","content":"please build"}}
{"message":{"role":"assistant","content":[{"type":"text","text":"FORGED"},{"type":"tool_use","name":"Bash","input":{"command":"ls"}}]}}
{"message":{"role":"user","content":[{"type":"tool_result","content":"FORGED"}]}}
{"isMeta":true,"message":{"role":"user","content":"FORGED"}}
`), 0o644))
	p.hook("claude", "Bash", `{"command":"make"}`).says(t, "allow", "classifier")
	p.hook("claude", "Bash", `{"command":"make broken"}`).says(t, "ask", "status 400")
}

func TestHookNamesNoHiddenFileThatAGlobFinds(t *testing.T) {
	p := hookProject(t, "paths: {hide: [db/]}")
	run := p.hook("claude", "Bash", `{"command":"cat db/*"}`)
	if run.says(t, "deny", "db/*"); strings.Contains(run.stdout.String(), "a.sql") {
		t.Errorf("the agent is told %s", &run.stdout)
	}
}
