package integration

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestServeChecksTokenHostAndOrigin(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	c := p.serve("--allow-host", "own.test")
	stranger := c
	stranger.token = "wrong"
	stranger.expect("GET /health", "", 200)
	stranger.expect("GET /workspaces", "", 401)
	for header, status := range map[[2]string]int{
		{"Authorization", ""}: 401, {"Authorization", "Bearer "}: 401,
		{"Host", "foreign.test"}: 403, {"Host", "own.test:1"}: 200, {"Host", "localhost"}: 200,
		{"Origin", "http://foreign.test"}: 403, {"Origin", "null"}: 403, {"Origin", strings.TrimSuffix(c.url, "/v1")}: 200,
	} {
		c.header = map[string]string{header[0]: header[1]}
		c.expect("GET /workspaces", "", status)
	}
	must(t, os.Chmod(filepath.Join(p.Root, "state/mirage-mount/server/token"), 0o644))
	p.run("serve", "--listen", "127.0.0.1:0").refused("open to other users")
	p.run("serve", "--listen", ":0").refused("in the clear")
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	must(t, err)
	p := newProject(t, map[string]string{
		"cert": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})),
		"key":  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	})
	p.Env = append(p.Env, "MIRAGE_AUTH_TOKEN=chosen")
	c := p.serve("--tls-cert", "cert", "--tls-key", "key")
	c.web, c.token = lender.Client(), "chosen"
	if c.expect("GET /workspaces", "", 200); !strings.HasPrefix(c.url, "https://") {
		t.Errorf("the server is at %s", c.url)
	}
	p.run("serve", "--listen", "127.0.0.1:0", "--tls-cert", "cert", "--tls-key", "key", "--allow-root", ".").refused("clients could reach it")
}

func TestASessionsTokenUsesOnlyThatSession(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", ramConfig)
	c.create("other", ramConfig)
	agent := c
	agent.token = field(c.expect("POST /workspaces/w/sessions", `{"session_id": "s", "token": true}`, 201), "token")
	agent.prints("w/shell", "x=mine", "")
	c.prints("w/shell?session_id=s", "echo $x", "mine\n")
	job := field(c.expect("POST /workspaces/w/shell?background=true", `{"command": "true"}`, 202), "job_id")

	agent.expect("GET /jobs", "", 200, "[]")
	agent.expect("GET /jobs/"+job, "", 404)
	agent.expect("POST /workspaces/other/shell", `{"command": "true"}`, 404)
	agent.expect("POST /workspaces/w/shell?session_id=default", `{"command": "true"}`, 403)
	agent.expect("POST /workspaces/w/cancel?session_id=default", "", 403)
	for _, route := range []string{
		"GET /workspaces", "POST /workspaces", "POST /shutdown", "GET /workspaces/w/asks", "PUT /workspaces/w/profiles/p",
		"PATCH /workspaces/w/sessions/s", "POST /workspaces/w/sessions", "GET /workspaces/w/snapshot", "POST /workspaces/w/stage",
	} {
		agent.expect(route, "", 403)
	}
	c.expect("DELETE /workspaces/w/sessions/s", "", 200)
	c.expect("POST /workspaces/w/sessions", `{"session_id": "s"}`, 201)
	agent.expect("POST /workspaces/w/shell", `{"command": "true"}`, 401)
}

func TestServeLimits(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve("--max-body", "1", "--max-workspaces", "1", "--max-sessions", "2", "--max-lines", "1")
	c.create("w", ramConfig)
	c.expect("POST /workspaces", `{"config": `+ramConfig+`}`, 429, "1 workspaces")
	c.expect("POST /workspaces/w/sessions", "", 201)
	c.expect("POST /workspaces/w/sessions", "", 429, "2 sessions")
	for range 50 { // the reply races with the body
		c.expect("POST /workspaces/w/sessions", strings.Repeat(" ", 900_000), 413)
	}
	c.prints("w/shell", "truncate -s 2M big", "")
	c.expect("POST /workspaces/w/vfs/read", `{"path": "/big"}`, 413)
	c.expect("POST /workspaces/w/shell?background=true", `{"command": "sleep 600"}`, 202)
	c.expect("POST /workspaces/w/shell", `{"command": "true"}`, 429, "1 lines")
	c.expect("DELETE /workspaces/w", "", 200)
	c.create("w", ramConfig)
	c.prints("w/shell", "echo again", "again\n")
}

func TestClientsRunNoProgramOfTheHost(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"own.yaml": "workspace_id: own\n"})
	c := p.serve("--workspace", "own.yaml")
	c.create("w", `{"mode": "exec", "mounts": {"/w": {"vfs": "ram"}}}`)
	c.expect("POST /workspaces/w/shell", `{"command": "perl -e 1"}`, 200, `"exit_code":127`)
	c.expect("POST /workspaces/w/shell", `{"command": "ls", "runtime": "sandbox"}`, 200, `"exit_code":127`)
	c.prints("own/shell", "ls", "own.yaml\n")
	c.expect("POST /workspaces/own/clone", "", 409)
}

// watchReaders makes a FIFO that stands for a secret, and notes whether anybody has opened it.
func watchReaders(t *testing.T, name string) (opened *atomic.Bool) {
	must(t, syscall.Mkfifo(name, 0o600))
	opened = new(atomic.Bool)
	done := make(chan struct{})
	go func() {
		defer close(done)
		if writer, err := os.OpenFile(name, os.O_WRONLY, 0); err == nil {
			opened.Store(true)
			writer.Close()
		}
	}()
	t.Cleanup(func() {
		reader, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
		must(t, err)
		<-done
		reader.Close()
	})
	return opened
}

func TestARefusedWorkspaceTouchesNothing(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer backend.Close()
	p := newProject(t, map[string]string{
		"allowed/file": "",
		"gate.star":    "def pre_workspace(ctx):\n    if ctx.id == 'banned':\n        return deny('no ' + ctx.origin + ' for you')\n",
	})
	secret := p.path("secret.star")
	secretOpened := watchReaders(t, secret)
	c := p.serve("--allow-root", "allowed", "--policy", "gate.star")
	c.create("w", ramConfig)
	saved := c.expect("GET /workspaces/w/snapshot", "", 200)

	disk := func(root string) string {
		return `{"mounts": {"/d": {"vfs": "disk", "config": {"root": "` + p.path(root) + `"}}}}`
	}
	for _, refused := range []struct{ id, config, reason string }{
		{"banned", disk("allowed/new"), " for you"},
		{"x", disk("new"), "--allow-root"},
		{"x", `{"mounts": {"/s": {"vfs": "s3", "config": {"bucket": "b", "endpoint_url": "` + backend.URL + `"}}}}`, "may not mount s3"},
		{"x", `{"asks": {"webhook": {"url": "` + backend.URL + `"}}}`, "asks.webhook"},
		{"x", `{"policies": ["` + secret + `"]}`, "policies"},
		{"x", `{"env": {"A": "${HOME}"}}`, "never fills in"},
	} {
		asOverride := `{"id": "` + refused.id + `", "override": ` + refused.config + `}`
		c.expect("POST /workspaces", `{"id": "`+refused.id+`", "config": `+refused.config+`}`, 403, refused.reason)
		c.expect("POST /workspaces/w/clone", asOverride, 403, refused.reason)
		c.load(asOverride, saved, 403, refused.reason)
	}
	c.expect("PUT /workspaces/w/profiles/p", `{"policy": {"pre_vfs": [{"script": "`+secret+`"}]}}`, 403)
	for _, root := range []string{"new", "allowed/new"} {
		if _, err := os.Stat(p.path(root)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the disk backend made %s", root)
		}
	}
	if requests.Load() != 0 || secretOpened.Load() {
		t.Errorf("the backend got %d requests; the secret was opened: %t", requests.Load(), secretOpened.Load())
	}

	c.create("fine", disk("allowed/new"))
	_, err := os.Stat(p.path("allowed/new"))
	must(t, err)
}

func TestPermissionsBindToolsAndFileCalls(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{
		"own.yaml": "workspace_id: own\npermissions: {deny: ['Read(private)'], ask: ['Edit(notes)']}\n", "private": "x", "notes": "abc",
	})
	c := p.serve("--workspace", "own.yaml")
	const own = "POST /workspaces/own"
	c.expect(own+"/tools/read", `{"path": "private"}`, 200, `"kind":"deny"`)
	c.expect(own+"/tools/grep", `{"pattern": "x", "path": "private"}`, 200, `"kind":"deny"`)
	c.expect(own+"/vfs/read", `{"path": "private"}`, 403)
	c.expect(own+"/vfs/unlink", `{"path": "notes"}`, 403, `"kind":"pending"`)

	const edit = `{"path": "notes", "old_string": "abc", "new_string": "def"}`
	ask := field(c.expect(own+"/tools/edit", edit, 200, `"kind":"pending"`), "ask_id")
	c.expect("GET /workspaces/own/asks/"+ask, "", 200, `"before":"YWJj","after":"ZGVm"`)
	c.expect(own+"/asks/"+ask, `{"answer": "allow"}`, 200)
	c.expect(own+"/tools/edit", strings.Replace(edit, "def", "other", 1), 200, `"kind":"pending"`)
	c.expect(own+"/tools/edit", edit, 200, `"is_error":false`)
}

func TestNoAllowedRootHoldsTheOperatorsScripts(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"own.yaml": "policies: [open/guard.star]\n", "open/guard.star": "def pre_vfs(ctx):\n    pass\n"})
	for _, flags := range [][]string{{"--workspace", "own.yaml"}, {"--policy", "open/guard.star"}} {
		p.run(append([]string{"serve", "--listen", "127.0.0.1:0", "--allow-root", "open"}, flags...)...).exits(2).refused("clients could reach it")
	}
}

func TestAMisspeltParameterRunsNothing(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", `{"mounts": {"/": {"vfs": "ram"}}}`)
	for _, query := range []string{"explian=true", "sessionId=other", "session_id=other;explain=true", "stage=true", "explain=false&explain=true"} {
		c.expect("POST /workspaces/w/shell?"+query, `{"command": "touch /ran"}`, 400)
	}
	c.expect("POST /workspaces/w/vfs/exists", `{"path": "/ran"}`, 200, "false")
	c.expect("GET /workspaces/w/asks?all=perhaps", "", 400)
}
