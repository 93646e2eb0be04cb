package integration

import (
	"bufio"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestServeWorkspacesAndSessions(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", `{"mounts": {"/": {"vfs": "ram"}}, "profiles": {"dev": {"env": {"KEY": "k"}}}}`)
	c.create("other", ramConfig)
	c.expect("POST /workspaces", `{"id": "other", "config": `+ramConfig+`}`, 200)
	c.expect("POST /workspaces", `{"id": "w", "config": `+ramConfig+`}`, 409)
	c.expect("POST /workspaces", `{"id": "../w", "config": `+ramConfig+`}`, 422)
	c.expect("POST /workspaces", `{"config": {"mode": "wrte"}}`, 422, "wrte")
	c.expect("POST /workspaces", `{"config": {}} x`, 400)
	c.expect("GET /workspaces", "", 200, `"id":"other"`, `"prefix":"/"`)

	const s = "w/shell?session_id=s"
	c.expect("POST /workspaces/w/sessions", `{"session_id": "s", "profile": "dev"}`, 201, `"cwd":"/"`)
	c.expect("POST /workspaces/w/sessions", `{"session_id": "s"}`, 409)
	c.expect("POST /workspaces/w/sessions", `{"profile": "none"}`, 422)
	c.prints(s, "mkdir d; cd d; x=1; echo a > a; echo $KEY", "k\n")
	c.prints("w/shell", `echo "$PWD $x"; cat d/a`, "/ \na\n")
	c.prints("other/shell", "ls", "")

	c.expect("PUT /workspaces/w/profiles/dev", `{"paths": {"hide": ["/d/a"]}}`, 200)
	c.expect("PUT /workspaces/w/profiles/dev", `{"mounts": {"/none": "read"}}`, 422)
	c.prints(s, "ls", "a\n")
	c.expect("PATCH /workspaces/w/sessions/s", `{"profile": "dev"}`, 200, `"cwd":"/d"`)
	c.prints(s, `ls; echo "$x$KEY"`, "1\n")

	c.expect("POST /workspaces/w/sessions", `{"session_id": "r", "mounts": {"/": "read"}}`, 201)
	c.expect("POST /workspaces/w/vfs/mkdir?session_id=r", `{"path": "/e"}`, 403, "EROFS")
	c.expect("DELETE /workspaces/w/sessions/r", "", 200)
	c.expect("DELETE /workspaces/w/sessions/default", "", 409)
	c.expect("GET /metrics", "", 200, "mirage_workspaces 2\n", "mirage_sessions 3\n", "mirage_line_duration_seconds_count 5\n",
		`mirage_http_requests_total{route="POST /v1/workspaces",status="201"} 2`, `mirage_refusals_total{action="mkdir",kind="deny"} 1`)
	c.expect("DELETE /workspaces/w", "", 200)
	c.expect("GET /workspaces/w", "", 404)
}

func TestServeFileCallsAndExplain(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", `{"mounts": {"/": {"vfs": "ram", "config": {"capacity": "64K"}}},
		"paths": {"hide": ["/hidden"], "deny": ["/denied"]}, "commands": {"deny": ["rm"]}}`)
	for _, step := range []struct {
		call, body string
		status     int
		reply      string
	}{
		{"mkdir", `"path": "/d/e", "parents": true`, 200, "{}"},
		{"write", `"path": "d/f", "data": "YWJj"`, 200, "{}"},
		{"write", `"path": "d/f"`, 422, "data"},
		{"append", `"path": "/d/f", "data": "ZGVm"`, 200, "{}"},
		{"pwrite", `"path": "/d/f", "data": "WA==", "offset": 1`, 200, "{}"},
		{"truncate", `"path": "/d/f", "length": 5`, 200, "{}"},
		{"read", `"path": "/d/f", "offset": 1, "length": 3`, 200, `"data":"WGNk"`},
		{"read", `"path": "/d/f", "offset": 9`, 200, `"data":""`},
		{"setattr", `"path": "/d/f", "mode": 384, "mtime": "2020-01-02T03:04:05Z"`, 200, "{}"},
		{"stat", `"path": "/d/f"`, 200, `{"type":"file","size":5,"mode":384,"mtime":"2020-01-02T03:04:05Z"}`},
		{"readdir", `"path": "/d"`, 200, `["e","f"]`},
		{"list_files", `"path": "/d"`, 200, `["f"]`},
		{"is_dir", `"path": "/d"`, 200, "true"},
		{"is_file", `"path": "/d"`, 200, "false"},
		{"setxattr", `"path": "/d/f", "name": "user.a", "data": "YQ=="`, 200, "{}"},
		{"listxattr", `"path": "/d/f"`, 200, "user.a"},
		{"removexattr", `"path": "/d/f", "name": "user.a"`, 200, "{}"},
		{"getxattr", `"path": "/d/f", "name": "user.a"`, 404, "ENODATA"},
		{"symlink", `"path": "/l", "target": "d/f"`, 200, "{}"},
		{"rename", `"path": "/l", "target": "m"`, 200, "{}"},
		{"readlink", `"path": "/m"`, 200, `"target":"d/f"`},
		{"create", `"path": "/d/f"`, 409, "EEXIST"},
		{"rmdir", `"path": "/d"`, 409, "ENOTEMPTY"},
		{"unlink?explain=true", `"path": "/m"`, 200, `"allow"`},
		{"unlink?explain=yes", `"path": "/m"`, 400, "true or false"},
		{"unlink", `"path": "/m"`, 200, "{}"},
		{"exists", `"path": "/m"`, 200, "false"},
		{"read", `"path": "/hidden"`, 404, "ENOENT"},
		{"read?explain=true", `"path": "/hidden"`, 200, `{"outcome":"allow"}`},
		{"create", `"path": "/denied"`, 403, `"kind":"deny"`},
		{"rename?explain=true", `"path": "/d/f", "target": "/denied"`, 200, `"outcome":"deny"`},
		{"write", `"path": "/big", "data": "` + strings.Repeat("QUFB", 40_000) + `"`, 507, "ENOSPC"},
		{"raed", `"path": "/"`, 404, "read"},
	} {
		c.expect("POST /workspaces/w/vfs/"+step.call, "{"+step.body+"}", step.status, step.reply)
	}
	c.expect("POST /workspaces/w/shell?explain=true", `{"command": "rmdir d/e; rm d/f"}`, 200, `{"outcome":"deny"`)
	c.expect("POST /workspaces/w/shell", `{"command": "rm d/f"}`, 200, `"exit_code":126`, `"kind":"deny"`)
	c.expect("POST /workspaces/w/tools/ls", `{"path": "d"}`, 200, `{"text":"e/\nf\n","is_error":false}`)
	c.expect("POST /workspaces/w/tools/none", `{}`, 404)
}

// untilGo is a line that runs until the test makes the file /go.
const untilGo = `until [ -e /go ]; do sleep 0.02; done`

func TestServeStreamsAndJobs(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", ramConfig)
	_, stream := c.open("POST /workspaces/w/shell?stream=true", `{"command": `+quoted(`printf 'a\303'; `+untilGo+`; printf '\251'; exit 3`)+`}`)
	defer stream.Close()
	parts := bufio.NewReader(stream)
	first, err := parts.ReadString('\n')
	must(t, err)
	c.expect("POST /workspaces/w/vfs/create", `{"path": "/go"}`, 200)
	rest, err := io.ReadAll(parts)
	must(t, err)
	if field(first, "data") != "a" || field(string(rest), "data") != "é" || !strings.Contains(string(rest), `"exit_code":3`) {
		t.Errorf("the stream was %s%s", first, rest)
	}

	start := func(body string) string {
		return "/jobs/" + field(c.expect("POST /workspaces/w/shell?background=true", body, 202), "job_id")
	}
	job := start(`{"command": "sleep 600"}`)
	c.expect("POST "+job+"/wait", `{"timeout_s": 0.01}`, 200, `"running"`)
	c.expect("DELETE "+job, "", 200, `"cancelled"`)
	job = start(`{"command": "sleep 600"}`)
	c.expect("POST /workspaces/w/cancel", "", 200, `"cancelled":1`)
	c.expect("POST "+job+"/wait", "", 200, `"cancelled"`)
	c.expect("POST "+start(`{"command": "cat", "stdin": "in"}`)+"/wait", "", 200, `"done"`, `"stdout":"in"`)
	c.expect("GET /jobs", "", 200, `"command":"cat"`)
}

func TestServeHoldsAnEditOverMCP(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", `{"mounts": {"/": {"vfs": "ram"}}, "paths": {"ask_write": ["*.sql"]}}`)
	agent := c
	agent.token = field(c.expect("POST /workspaces/w/sessions", `{"token": true}`, 201), "token")
	call := connectMCP(t, &mcp.StreamableClientTransport{Endpoint: c.url + "/workspaces/w/mcp", HTTPClient: &http.Client{Transport: agent}})

	_, stream := c.open("GET /workspaces/w/asks/events?approver=true", "")
	defer stream.Close()
	result := make(chan string, 1)
	go func() {
		defer close(result)
		text, _ := call("write", `{"path": "a.sql", "content": "abc"}`)
		result <- text
	}()
	events := bufio.NewScanner(stream)
	for events.Scan() && field(events.Text(), "id") == "" {
		t.Log(events.Text())
	}
	ask := " /workspaces/w/asks/" + field(events.Text(), "id")
	c.expect("GET"+ask, "", 200, `"after":"YWJj"`, `"door":"mcp"`)
	agent.expect("POST"+ask, `{"answer": "allow"}`, 403)
	c.expect("POST"+ask, `{"answer": "allow"}`, 200)
	c.expect("POST"+ask, `{"answer": "deny"}`, 409)
	if text := <-result; text != "wrote 3 bytes to /a.sql" {
		t.Errorf("the write gave %q", text)
	}
}

func TestServeLetsAJobFinishAtShutdown(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	c := p.serve("--allow-root", p.Dir)
	c.create("w", `{"mounts": {"/": {"vfs": "disk", "config": {"root": "`+p.Dir+`"}}}}`)
	c.expect("POST /workspaces/w/shell?background=true", `{"command": "`+untilGo+`; echo done > result"}`, 202)
	_, events := c.open("GET /workspaces/w/asks/events", "")
	defer events.Close()
	c.expect("POST /shutdown", "", 200)
	_, err := io.ReadAll(events)
	must(t, err)
	p.write("go", "")
	must(t, c.process.Wait())
	if got := p.read("result"); got != "done\n" {
		t.Errorf("the job left %q", got)
	}
}

func TestServeSnapshotsAndClones(t *testing.T) {
	t.Parallel()
	c := newProject(t, nil).serve()
	c.create("w", `{"mounts": {"/": {"vfs": "ram"}}, "env": {"KEY": "hunter2"}, "profiles": {"blind": {"paths": {"hide": ["/d/f"]}}}}`)
	c.prints("w/shell", `mkdir d; cd d; echo one > f; x=$'\xff'; a=(1 2); greet() { echo hi; }`, "")
	c.expect("POST /workspaces/w/sessions", `{"session_id": "s", "profile": "blind"}`, 201)
	saved := c.expect("GET /workspaces/w/snapshot", "", 200)
	if strings.Contains(saved, "hunter2") || strings.Contains(saved, "aHVudGVyMg") {
		t.Error("the snapshot holds a value of env")
	}

	c.expect("POST /workspaces/w/clone", `{"id": "clone"}`, 201)
	c.load(`{"id": "bare"}`, saved, 201, `"withheld":["env.KEY"]`)
	c.load(`{"id": "full", "override": {"env": {"KEY": "new"}}}`, saved, 201)
	c.prints("w/shell", "echo two > f", "")
	for id, key := range map[string]string{"clone": "hunter2", "bare": "", "full": "new"} {
		c.prints(id+"/shell", `cat f; greet; [ "$x" = $'\xff' ] && echo "${a[1]}$KEY"`, "one\nhi\n2"+key+"\n")
		c.prints(id+"/shell?session_id=s", "ls /d", "")
	}
	c.load(`{"id": "cut"}`, saved[:len(saved)-1536], 422, "damaged")
	c.load(`{"id": "cut"}`, strings.Replace(saved, `"version":1`, `"version":2`, 1), 422, "upgrade")
	c.expect("GET /workspaces/cut", "", 404)
}

func TestThePythonExample(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "python3")
	example, err := filepath.Abs("../examples/python/client.py")
	must(t, err)
	p := newProject(t, nil)
	p.Env = append(p.Env, "MIRAGE_AUTH_TOKEN=chosen")
	p.finish(p.command("python3", example, p.serve().url)).ok().prints("words: 3\npending: removals need a look\nstatus of the retry: 0\n")
}

func TestServeRunsProgramsWhereAllowed(t *testing.T) {
	t.Parallel()
	testenv.NeedSandbox(t)
	testenv.NeedPrograms(t, "perl")
	p := newProject(t, nil)
	p.Env = append(p.Env, "MIRAGE_AUTH_TOKEN=chosen")
	c := p.serve("--allow-programs")
	c.token = "chosen"
	c.create("w", `{"mounts": {"/work": {"vfs": "ram"}}}`)
	c.prints("w/shell", `cd /work; echo a > f; perl -pe 's/a/b$ENV{MIRAGE_AUTH_TOKEN}/' f`, "b\n")
}
