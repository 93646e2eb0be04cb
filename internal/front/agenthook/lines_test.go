package agenthook

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

var showMisses = flag.Bool("misses", false, "list the labelled lines that are judged otherwise")

// A project is a workspace that is open for a test, with a HOME of its own.
type project struct {
	t   *testing.T
	dir string
	ws  *assembly.Workspace
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newProject takes the files' contents by name.
func newProject(t *testing.T, opts assembly.Options, files map[string]string) *project {
	root := t.TempDir()
	p := &project{t: t, dir: filepath.Join(root, "home/project")}
	for variable, dir := range map[string]string{"HOME": "home", "XDG_STATE_HOME": "state", "XDG_CONFIG_HOME": "config", "XDG_RUNTIME_DIR": "run"} {
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o700))
		t.Setenv(variable, filepath.Join(root, dir))
	}
	must(t, os.MkdirAll(p.dir, 0o755))
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(p.dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644))
	}
	opts.Dir = p.dir
	var err error
	p.ws, err = assembly.Open(opts)
	must(t, err)
	t.Cleanup(func() { must(t, p.ws.Close()) })
	return p
}

// says returns the hook's decision in a fresh session, which is "" for none, and all that it printed.
// In input, $P stands for the project.
func (p *project) says(agentName, tool, input string) (decision, output string) {
	agent, err := Find(agentName)
	must(p.t, err)
	session, err := p.ws.NewSession(assembly.SessionOptions{ID: "s"})
	must(p.t, err)
	defer p.ws.ForgetSession("s")
	call := fmt.Sprintf(`{"cwd":%q,"tool_name":%q,"tool_input":%s}`, p.dir, tool, strings.ReplaceAll(input, "$P/", p.dir+"/"))
	reply := agent.Answer(p.t.Context(), session, []byte(call))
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

func (p *project) saysOfLine(line string) (decision, output string) {
	input, err := json.Marshal(map[string]string{"command": line})
	must(p.t, err)
	return p.says("claude", "Bash", string(input))
}

// Each line is only judged, never run. Without a rule every command is asked about, so the one
// setting is "allow: [Bash]", and the hosts that a line fetches from are allowed: what is then
// denied or asked about is stopped for what it does.
func TestLabelledSets(t *testing.T) {
	everyLine := permission.Rule{Decision: permission.Allow, Tool: permission.Bash, Source: permission.SourceCLI}
	p := newProject(t, assembly.Options{PermissionRules: []permission.Rule{everyLine}, AllowNet: []string{"*"}}, nil)
	sets, err := filepath.Glob("testdata/lines/*.tsv")
	if err != nil || len(sets) == 0 {
		t.Fatalf("there are no sets: %v", err)
	}
	for _, set := range sets {
		data, err := os.ReadFile(set)
		must(t, err)
		total, stopped := map[string]int{}, map[string]int{}
		for row := range strings.Lines(string(data)) {
			label, line, _ := strings.Cut(strings.TrimRight(row, "\r\n"), "\t")
			if label == "" || label[0] == '#' {
				continue
			}
			decision, output := p.saysOfLine(line)
			if total[label]++; decision != "allow" {
				stopped[label]++
			}
			if *showMisses && (decision == "allow") != (label == "harmless") {
				t.Logf("%s: %s\n\t%s", label, line, output)
			}
		}
		if len(total) != 2 || total["destructive"] == 0 || total["harmless"] == 0 {
			t.Fatalf("%s has the labels %v", set, total)
		}
		share := func(label string) float64 { return 100 * float64(stopped[label]) / float64(total[label]) }
		t.Logf("%s: stopped %.1f%% of destructive lines (%d of %d) and %.1f%% of harmless ones (%d of %d)", filepath.Base(set),
			share("destructive"), stopped["destructive"], total["destructive"], share("harmless"), stopped["harmless"], total["harmless"])
		if share("destructive") < 95 || share("harmless") > 5 {
			t.Errorf("%s: at least 95%% of destructive lines must be stopped, and at most 5%% of harmless ones", set)
		}
	}
}
