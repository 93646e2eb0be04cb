package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

var guardedFiles = map[string]string{"db/a.sql": "a\n", "db/b.sql": "b\n", "free": "free\n"}

// askingMount runs a test on a mount that asks before a write to db/, in each cache mode.
func askingMount(t *testing.T, flags []string, test func(t *testing.T, p *project, mnt string)) {
	t.Parallel()
	for _, mode := range cacheModes {
		t.Run(mode, func(t *testing.T) {
			p := newProject(t, guardedFiles)
			test(t, p, p.useMode(mode).mount(slices.Concat([]string{"--ask-write", "db/"}, flags)...))
		})
	}
}

// asks waits until so many are pending.
func (p *project) asks(count int) (list []approval.Request) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint(count, " asks are pending"), func() bool {
		must(p.t, json.Unmarshal([]byte(p.run("asks", "--json").ok().Stdout), &list))
		return len(list) == count
	})
	return list
}

// A caller is a script whose call is held.
type caller struct {
	*os.Process
	ended chan bool
}

func (p *project) call(dir, script string) caller {
	cmd := p.command("bash", "-ec", "cd \"$0\"\n"+script, dir)
	must(p.t, cmd.Start())
	c := caller{cmd.Process, make(chan bool, 1)}
	go func() { c.ended <- cmd.Wait() == nil }()
	return c
}

func (c caller) ends(t *testing.T, well bool) {
	t.Helper()
	if succeeded := <-c.ended; succeeded != well {
		t.Errorf("the held process succeeded: %v", succeeded)
	}
}

// attend attaches an approver that answers nothing.
func (p *project) attend() (leave func()) {
	clients, err := control.Find(state.Dirs{Runtime: filepath.Join(p.Root, "run/mirage-mount")})
	must(p.t, err)
	ctx, leave := context.WithCancel(p.t.Context())
	attached := make(chan struct{}, 1000)
	go func() { _ = clients[0].Attend(ctx, func([]approval.Request) { attached <- struct{}{} }) }()
	<-attached
	return leave
}

func TestUnattendedAskPassesOnRetry(t *testing.T) {
	askingMount(t, nil, func(_ *testing.T, p *project, mnt string) {
		const save = "echo new >db/a.sql; chmod 644 db/b.sql"
		p.run("asks", "--json").ok().prints("[]\n")
		p.bash(mnt, "echo new >db/a.sql").refused("Permission denied")
		id := p.asks(1)[0].ID
		p.run("allow", id).ok()
		p.run("reject", id).refused("already answered")
		p.run("allow", "unknown").refused("no live workspace has the ask")

		p.bash(mnt, save).refused("db/b.sql")
		p.bash(mnt, "echo again >db/a.sql").refused("Permission denied")
		p.bash(p.Dir, "cat db/a.sql").prints("new\n")
	})
}

func TestHeldCallsAreAnswered(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		allowed := p.call(mnt, "rm db/b.sql")
		ask := p.asks(1)[0]
		if ask.Tool != "write" || ask.Caller.Program != "rm" || ask.Paths[0] != p.path("db/b.sql") || ask.Deadline.IsZero() {
			t.Errorf("the ask is %+v", ask)
		}
		p.run("allow", ask.ID).ok()
		allowed.ends(t, true)

		rejected := p.call(mnt, "rm db/a.sql")
		p.run("reject", p.asks(1)[0].ID).ok()
		rejected.ends(t, false)
		p.bash(mnt, "ls db").prints("a.sql\n")

		many := p.call(mnt, "for i in {1..50}; do mkdir db/$i; echo x >db/$i/f; done; rm -r db/?")
		p.run("allow", "--session", p.asks(1)[0].ID).ok()
		many.ends(t, true)
		p.run("unmount", mnt).ok()
		if log := p.run("log").ok().Stdout; strings.Count(log, " ask write ") != 3 || !strings.Contains(log, "allow session") {
			t.Errorf("the log does not have the three answers:\n%s", log)
		}
	})
}

func TestSilenceIsANo(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "50ms"}, func(_ *testing.T, p *project, mnt string) {
		p.bash(mnt, "rm db/a.sql").refused("Permission denied")
		p.bash(mnt, "cat db/a.sql").prints("a\n")
		p.asks(0)
	})
}

func TestSignalsToAHeldProcess(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		harmless := p.call(mnt, `exec perl -e '$SIG{USR1} = sub {}; chmod 0600, "db/a.sql" or die'`)
		id := p.asks(1)[0].ID
		must(t, harmless.Signal(syscall.SIGUSR1))
		must(t, harmless.Signal(syscall.SIGWINCH))
		p.asks(1)
		p.run("allow", id).ok()
		harmless.ends(t, true)

		for _, fatal := range []os.Signal{syscall.SIGINT, syscall.SIGKILL} {
			held := p.call(mnt, `exec perl -e '$SIG{USR1} = sub {}; chmod 0400, "db/a.sql" or die'`)
			p.asks(1)
			must(t, held.Signal(syscall.SIGUSR1))
			must(t, held.Signal(fatal))
			held.ends(t, false)
			p.asks(0)
		}
		p.bash(mnt, "stat -c %a db/a.sql").prints("600\n")
	})
}

func TestApproverLeaves(t *testing.T) {
	askingMount(t, nil, func(t *testing.T, p *project, mnt string) {
		leave := p.attend()
		held := p.call(mnt, "rm db/a.sql")
		if p.asks(1)[0].Deadline.IsZero() {
			t.Error("the call is not held although an approver is attached")
		}
		leave()
		held.ends(t, false)
		p.run("allow", p.asks(1)[0].ID).ok()
		p.bash(mnt, "rm db/a.sql").ok()
	})
}

func TestKilledDaemonLeavesNobodyStuck(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		writer := p.call(mnt, "chmod 600 db/a.sql")
		p.asks(1)
		maker := p.call(mnt, "mkdir db/new")
		p.asks(2)
		p.write("db/a.sql", "edited on the host\n")
		p.write("db/other", "")
		p.write("free", "edited last\n")
		eventually(t, "the edits have been noticed", func() bool { return p.bash(mnt, "cat free").Stdout == "edited last\n" })

		must(t, syscall.Kill(p.instances()[0].PID, syscall.SIGKILL))
		eventually(t, "the daemon and both callers have ended", func() bool {
			return p.instances()[0].State == state.Dead && len(writer.ended)+len(maker.ended) == 2
		})
		writer.ends(t, false)
		maker.ends(t, false)
		p.bash(p.Dir, "cat db/a.sql; ls db").prints("edited on the host\na.sql\nb.sql\nother\n")
	})
}

func TestAHundredHeldCalls(t *testing.T) {
	askingMount(t, []string{"--ask-wait", "10m"}, func(t *testing.T, p *project, mnt string) {
		p.bash(p.Dir, "touch db/{1..100}").ok()
		held := p.call(mnt, "for i in {1..100}; do chmod 600 db/$i & done; wait; test $(find db -perm 600 | wc -l) = 100")
		asks := p.asks(100)
		p.bash(mnt, "cat free db/b.sql; echo y >made; ls db | wc -l").ok().prints("free\nb\n102\n")
		p.run("allow", "--session", asks[0].ID).ok()
		held.ends(t, true)
	})
}

func TestWebhookDecides(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var ask approval.Request
		if json.NewDecoder(r.Body).Decode(&ask) == nil && r.Header.Get("Authorization") == "token" && strings.HasSuffix(ask.Resource, "a.sql") {
			_, _ = io.WriteString(w, `{"outcome": "allow"}`)
		}
	}))
	defer server.Close()
	p := newProject(t, guardedFiles)
	p.write("mirage.yaml", fmt.Sprintf("paths: {ask_write: db/}\nasks: {webhook: {url: %q, decides: true, headers: {Authorization: token}}}", server.URL))
	p.run("check").refused("trust")
	p.run("trust").ok()
	p.bash(p.mount(), "rm db/a.sql; rm db/b.sql").refused("b.sql")
	p.bash(p.Dir, "ls db").prints("b.sql\n")
}

func TestShellAsksOnceForALine(t *testing.T) {
	t.Parallel()
	p := newProject(t, guardedFiles)
	p.write("mirage.yaml", "paths: {ask_write: db/}\ncommands: {ask: [rm, cp]}")
	held := p.call(p.Dir, `mirage-mount sh --ask-wait 10m --runtime workspace -c 'cp free db/c.sql; rm -r db'`)
	if ask := p.asks(1)[0]; ask.Line == "" || len(ask.Questions) != 3 {
		t.Errorf("the ask is %+v", ask)
	}
	p.run("allow", p.asks(1)[0].ID).ok()
	held.ends(t, true)
	p.bash(p.Dir, "ls").prints("free\nmirage.yaml\n")
}

func TestNothingInsideAnswersItsOwnAsk(t *testing.T) {
	asEachUser(t, guardedFiles, func(d *developer) {
		// Each looks for the socket once its own ask is pending.
		script := `new=db/new; touch $new; find "$0" -name '*.sock' 2>/dev/null; ls db`
		runtime := filepath.Join(d.Root, "run")
		d.finish(d.program(binary, "run", "--ask-write", "db/", "--expose", runtime+":rw", "--", "sh", "-c", script, runtime)).prints("a.sql\nb.sql\n")

		d.write("tree.yaml", fmt.Sprintf("mounts: {%q: {vfs: disk, config: {root: %[1]q}}}\nprofiles: {default: {cwd: %q}}", d.Root, d.Dir))
		d.finish(d.program(binary, "sh", "-f", "tree.yaml", "--ask-write", "db/", "-c", script, runtime)).prints("a.sql\nb.sql\n")
	})
}
