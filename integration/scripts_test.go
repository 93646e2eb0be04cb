package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func withExample(t *testing.T, name string) *project {
	t.Parallel()
	source, err := os.ReadFile("../examples/starlark/" + name)
	must(t, err)
	p := newProject(t, map[string]string{name: string(source), "mirage.yaml": "policies: [" + name + "]", "plain": "plain\n"})
	p.run("check").refused("trust")
	p.run("trust").ok()
	return p
}

func TestStarlarkExampleWithholdsKeys(t *testing.T) {
	p := withExample(t, "keys.star")
	p.write("notes", "-----BEGIN MADE-UP PRIVATE KEY-----\n")
	p.run("sh", "-c", "cat plain notes").refused("notes: Permission denied").prints("plain\n")
	mnt := p.mount()
	p.bash(mnt, "cat plain notes").refused("notes: Permission denied").prints("plain\n")
	p.bash(mnt, "mv plain keys.star").refused("Permission denied")
}

func TestStarlarkExampleCapsOutput(t *testing.T) {
	p := withExample(t, "output.star")
	for line, want := range map[string]int{"seq 500": 20, "seq 500; false": 200} {
		if got := strings.Count(p.run("sh", "-c", line).Stdout, "\n"); got != want {
			t.Errorf("%s printed %d lines, want %d", line, got, want)
		}
	}
}

func TestStarlarkExampleBudgetsBytesSent(t *testing.T) {
	p := withExample(t, "budget.star")
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer server.Close()
	p.write("upload", strings.Repeat("x", 40<<10))
	p.run("sh", "--allow-net", server.Listener.Addr().String(), "-c", "for i in 1 2 3; do curl -sT upload "+server.URL+"; echo $?; done").prints("0\n0\n7\n")
}

func TestScriptThatTakesOnlyChangesKeepsTheMountCached(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{
		"mirage.yaml": "policies: guard.star\ncache: cached",
		"guard.star":  "vfs_calls = ['changes']\ndef pre_vfs(ctx):\n  if 'TODO' in ctx.data: return deny('finish it')",
	})
	p.run("trust").ok()
	p.bash(p.mount(), "echo fine >a; echo TODO >>a").refused("Permission denied")
	if mode := p.instances()[0].Mode; mode != "cached" || p.read("a") != "fine\n" {
		t.Errorf("the mode is %s and the file holds %q", mode, p.read("a"))
	}
	p.write("guard.star", "def pre_vfs(ctx):\n  oops(")
	p.run("check").exits(2).refused("guard.star:2:")
}

func TestProgramHooksOfAProfile(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "python3")
	p := newProject(t, map[string]string{
		"policy.yaml": "route_policy: {script: route, runtime: sh}\nprofiles: {strict: {policy: {pre_command: [{script: check.py, env: {BANNED: rm}}]}}}",
		"route":       `echo '{"kind": "route", "runtime": "workspace"}'`,
		"check.py":    "import json, os, sys\nif json.load(sys.stdin)['command'] == os.environ['BANNED']: print(json.dumps({'kind': 'deny'}))",
		"json.py":     "raise SystemExit('a file of the project was imported')",
	})
	p.run("sh", "-f", "policy.yaml", "--profile", "strict", "-c", "touch a; echo made; rm a").exits(126).prints("made\n")
	p.run("sh", "-f", "policy.yaml", "-c", "rm a; python3 --version").exits(127)
}
