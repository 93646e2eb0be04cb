package integration

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func (p *project) onDisk(more string) string {
	return fmt.Sprintf(`{"mounts": {"/app": {"vfs": "disk", "config": {"root": %q}}, "/ram": {"vfs": "ram"}}%s}`, p.Dir, more)
}

func TestAClientsDiskHasThePresetsOfAProject(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{".env": "KEY=made-up\n"})
	p.bash(p.Dir, "git init -q; git add -f .env; git commit -qm leak; git rm -q --cached .env; git commit -qm fix; git rev-parse HEAD~:.env >blob").ok()
	blob := strings.TrimSpace(p.read("blob"))
	c := p.serve("--allow-root", p.Dir)
	c.create("w", p.onDisk(`, "presets": []`))
	c.prints("w/shell", "test -e /app/.env || echo hidden; echo x >/app/.git/hooks/pre-commit; echo own >/ram/.env; cat /ram/.env", "hidden\nown\n")
	c.prints("w/shell", "wc -c </app/.git/objects/"+blob[:2]+"/"+blob[2:]+" | grep -cvx "+strconv.Itoa(len(p.read(".git/objects/"+blob[:2]+"/"+blob[2:]))), "1\n")
	p.bash(p.Dir, "test ! -e .git/hooks/pre-commit").ok()
	c.expect("GET /workspaces/w/changes", "", 200, "hooks/pre-commit", `"runs_outside":true`)

	open := p.serve("--allow-root", p.Dir, "--no-presets")
	open.create("other", p.onDisk(""))
	open.prints("other/shell", "cat /app/.env", "KEY=made-up\n")
}

func TestTheOperatorManagesStagesAndRuns(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a": "1\n", "b": "1\n", "private": "1\n"})
	c := p.serve("--allow-root", p.Dir)
	c.create("s", p.onDisk(`, "stage": true, "profiles": {"narrow": {"paths": {"hide": ["private"]}}}`))
	c.prints("s/shell", "cd /app; echo 2 >a; echo 2 >b; echo 2 >private", "")
	agent := c
	agent.token = field(c.expect("POST /workspaces/s/sessions", `{"profile": "narrow", "token": true}`, 201), "token")
	agent.expect("POST /workspaces/s/tools/changes", "{}", 200, `"M /app/a +1 -1\nM /app/b +1 -1\n"`)
	for _, route := range []string{"GET /workspaces/s/changes", "POST /workspaces/s/changes/apply", "GET /workspaces/s/runs", "POST /workspaces/s/runs/1/rollback", "GET /workspaces/s/log"} {
		agent.expect(route, "", 403)
	}
	c.expect("GET /workspaces/s/changes?patch=true", "", 200, "+2")
	p.write("b", "host\n")
	c.expect("POST /workspaces/s/changes/apply", "{}", 409, "app/b")
	c.expect("POST /workspaces/s/changes/apply", `{"paths": ["/app/a"]}`, 200, `"changed":1`)
	c.expect("POST /workspaces/s/changes/discard", "{}", 200, `"changed":2`)

	c.create("w", p.onDisk(`, "paths": {"deny": ["private"]}`))
	c.prints("w/shell", "cd /app; rm a b; cat private 2>/dev/null; true", "")
	c.expect("POST /workspaces/w/tools/changes", "{}", 200, "D /app/a")
	c.expect("GET /workspaces/w/runs", "", 200, `"files_changed":2`)
	c.expect("GET /workspaces/w/runs/last/changes?patch=true", "", 200, "-host")
	c.expect("POST /workspaces/w/runs/1/rollback", `{"paths": ["/app/b"]}`, 200, `"changed":1`)
	c.prints("w/shell", "echo {} >/app/.mcp.json", "")
	c.expect("POST /workspaces/w/runs/1/rollback", "{}", 200, `"withdrawn":["/app/.mcp.json"]`)
	c.expect("GET /workspaces/w/runs/9", "", 404)
	c.expect("GET /workspaces/w/log?denied=true", "", 200, "private")
	p.bash(p.Dir, "ls; cat b").ok().prints("a\nb\nprivate\nhost\n")
}

func TestWorkspacesOutlastTheServer(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	c := p.serve("--allow-root", p.Dir)
	c.create("disk", p.onDisk(""))
	c.create("staged", p.onDisk(`, "stage": true`))
	c.create("gone", p.onDisk(""))
	c.expect("DELETE /workspaces/gone", "", 200)
	token := field(c.expect("POST /workspaces/disk/sessions", `{"session_id": "s", "token": true, "mounts": {"/app": "read"}}`, 201), "token")
	c.prints("disk/shell", "echo kept >/ram/file; name=value", "")
	must(t, c.process.Process.Signal(syscall.SIGTERM))
	must(t, c.process.Wait())

	c = p.serve("--allow-root", p.Dir)
	c.prints("disk/shell", "cat /ram/file; echo $name", "kept\nvalue\n")
	var acknowledged [2]atomic.Int64
	var writers sync.WaitGroup
	for i, id := range []string{"disk", "staged"} {
		writers.Go(func() {
			for n := int64(1); ; n++ {
				request, _ := http.NewRequest(http.MethodPut, fmt.Sprintf("%s/workspaces/%s/file?path=/app/%[2]s-%d", c.url, id, n), strings.NewReader("whole\n"))
				reply, err := c.RoundTrip(request)
				if err != nil || reply.Body.Close() != nil || reply.StatusCode >= 300 {
					return
				}
				acknowledged[i].Store(n)
			}
		})
	}
	eventually(t, "some writes", func() bool { return min(acknowledged[0].Load(), acknowledged[1].Load()) > 50 })
	must(t, c.process.Process.Kill())
	_ = c.process.Wait() // It was killed.
	writers.Wait()

	c = p.serve("--allow-root", p.Dir)
	for i, id := range []string{"disk", "staged"} {
		c.prints(id+"/shell", fmt.Sprintf("cat /app/%s-{1..%d} | uniq -c | xargs", id, acknowledged[i].Load()), fmt.Sprintln(acknowledged[i].Load(), "whole"))
	}
	c.expect("GET /workspaces/gone", "", 404)
	c.token = token
	c.prints("disk/shell", "ls /ram; touch /app/x 2>/dev/null || echo refused", "refused\n")
}
