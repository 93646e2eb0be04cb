package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/policy/approval"
)

// behindAProxy has every host be a server of the test's, which answers with the host's name. It counts the requests.
func (p *project) behindAProxy() *atomic.Int32 {
	var requests atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if r.Method != http.MethodConnect {
			fmt.Fprintln(w, "hello from", r.URL.Hostname())
			return
		}
		conn, stream, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		if inner, err := http.ReadRequest(stream.Reader); err == nil {
			fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\nhello from ", inner.Host, "\n")
		}
	}))
	p.t.Cleanup(proxy.Close)
	p.Env = append(p.Env, "HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL)
	return &requests
}

// live starts a run that only waits, for exec to work in.
func (p *project) live(flags ...string) {
	p.t.Helper()
	testenv.NeedSandbox(p.t)
	cmd := p.command(binary, slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", "echo; exec cat"})...)
	input, err := cmd.StdinPipe()
	must(p.t, err)
	output, err := cmd.StdoutPipe()
	must(p.t, err)
	must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		input.Close()
		_ = cmd.Wait()
	})
	_, err = output.Read(make([]byte, 1))
	must(p.t, err)
}

func (p *project) exec(script string) result { return p.run("exec", "--", "bash", "-ec", script) }

func TestAnUnknownHostIsAnAsk(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": "network: {denied_domains: [bad.test]}", "mirage.local.yaml": "# mine\nvars: {hide: [X]} # too\n"})
	p.bash(p.Dir, "git init -q").ok()
	requests := p.behindAProxy()
	p.live()
	p.exec("curl -s http://a.test/page?key=1 http://bad.test http://10.1.2.3 http://printer.local").tells()
	ask := p.asks(1)[0]
	if ask.Resource != "a.test:80" || ask.Caller.Program != "curl" || ask.Detail != "GET http://a.test/page" || requests.Load() > 0 {
		t.Errorf("after %d requests, the ask is %+v", requests.Load(), ask)
	}
	p.run("allow", ask.ID).ok()
	p.exec("curl -sf http://a.test http://a.test").prints("hello from a.test\nhello from a.test\n")

	p.exec("curl -sf http://b.test").exits(22)
	p.run("reject", p.asks(1)[0].ID).ok()
	p.exec("curl -sf http://b.test").exits(22)
	p.asks(0)

	const direct = "curl -sf --noproxy '*' http://c.test"
	p.exec(direct).exits(6)
	p.run("allow", "--save", p.asks(1)[0].ID).ok()
	p.exec(direct).prints("hello from c.test\n")
	p.bash(p.Dir, "cat mirage.local.yaml; git status --short").prints("# mine\nvars: {hide: [X]} # too\nnetwork:\n  allowed_domains:\n    - \"c.test\"\n?? mirage.yaml\n")
	p.run("run", "--", "sh", "-c", "curl -sf http://c.test; curl -sf http://a.test").exits(22).prints("hello from c.test\n")
}

func TestAClosedNetworkNeverAsks(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"mirage.yaml": "network: false"})
	p.live()
	p.exec("curl -sf http://a.test || getent hosts a.test").exits(2)
	p.run("asks", "--json").prints("[]\n")
}

func TestManyConnectionsMakeOneAskAndManyHostsHideNone(t *testing.T) {
	t.Parallel()
	p := newProject(t, guardedFiles)
	p.behindAProxy()
	p.live("--ask-write", "db/")
	defer p.attend()()
	const atOnce = "mirage-mount exec -- curl -sf -Z --parallel-immediate --parallel-max 200 "
	held := p.call(p.Dir, atOnce+"'http://one.test/[1-200]' >out; test $(grep -c hello out) = 200")
	id := p.asks(1)[0].ID
	time.Sleep(time.Second)
	p.asks(1)
	p.run("allow", id).ok()
	held.ends(t, true)

	flood := p.call(p.Dir, atOnce+"'http://h[1-200].test/'")
	isHeld := func(r approval.Request) bool { return !r.Deadline.IsZero() }
	shown := slices.DeleteFunc(p.asks(200), func(r approval.Request) bool { return !isHeld(r) })
	if len(shown) != 3 {
		t.Errorf("%d asks are held", len(shown))
	}
	removal := p.call(p.Dir, "mirage-mount exec -- rm db/a.sql")
	p.asks(201)
	screen := p.pane("mirage-mount approve")
	screen.press("", "1 of 201", "db/a.sql", answerKeys)
	screen.press("a", "1 of 200", "Allow for this run")
	removal.ends(t, true)
	for _, r := range shown {
		p.run("reject", r.ID).ok()
	}
	flood.ends(t, false)
}
