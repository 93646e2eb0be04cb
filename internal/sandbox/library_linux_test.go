package sandbox_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell"
)

// open returns a session in an empty project. Its sandbox's init is this test binary.
func open(t *testing.T, opts assembly.Options) (*assembly.Workspace, *assembly.Session) {
	t.Helper()
	testenv.NeedSandbox(t)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	opts.Dir = t.TempDir()
	ws, err := assembly.Open(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := ws.Close(); err != nil {
			t.Error(err)
		}
	})
	session, err := ws.NewSession(assembly.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return ws, session
}

func expect(t *testing.T, session *assembly.Session, line, want string) {
	t.Helper()
	result, err := session.Shell().Run(t.Context(), shell.Line{Text: line, Runtime: shell.Sandbox})
	if got := string(result.Stdout); err != nil || got != want {
		t.Errorf("%s\nprinted %q, want %q (%v)\n%s", line, got, want, err, result.Stderr)
	}
}

// A world stands for the internet: every name and address in it leads to one server on loopback.
type world struct {
	server string

	mu   sync.Mutex
	seen []string
}

func (w *world) note(what string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, what)
}

func (w *world) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	w.note(host)
	return []netip.Addr{netip.MustParseAddr("203.0.113.7")}, nil
}

func (w *world) dial(_ context.Context, network, address string) (net.Conn, error) {
	w.note(address)
	return net.Dial(network, w.server)
}

func TestProgramsThatIgnoreProxies(t *testing.T) {
	testenv.NeedPrograms(t, "curl", "node")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.Host) }))
	defer server.Close()
	w := &world{server: server.Listener.Addr().String()}
	_, session := open(t, assembly.Options{
		AllowNet: []string{"a.test", "*.b.test:8080", "198.51.100.9:81", "203.0.113.7"},
		Uplink:   netgate.Uplink{Resolver: w, Dial: w.dial, Proxy: func(*url.URL) (*url.URL, error) { return nil, nil }},
	})
	expect(t, session, "curl -sS a.test", "a.test\n")
	expect(t, session, "export no_proxy='*' NO_PROXY='*'; curl -sS A.test x.b.test:8080 198.51.100.9:81",
		"A.test\nx.b.test:8080\n198.51.100.9:81\n")
	expect(t, session, `node -e 'fetch("http://y.b.test:8080").then(r => r.text()).then(console.log)'`, "y.b.test:8080\n\n")
	expect(t, session, "for host in c.test x.b.test 198.51.100.9 198.51.100.8:81; do curl -s $host; echo $?; done", "6\n7\n7\n7\n")

	w.mu.Lock()
	defer w.mu.Unlock()
	want := []string{"198.51.100.9:81", "203.0.113.7:80", "203.0.113.7:8080", "a.test", "x.b.test", "y.b.test"}
	if got := slices.Compact(slices.Sorted(slices.Values(w.seen))); !slices.Equal(got, want) {
		t.Errorf("the world saw %q, want %q", got, want)
	}
}

type noTouching struct{}

func (noTouching) Name() string { return "no touching" }

func (noTouching) PreCommand(_ context.Context, c policy.CommandContext) ([]policy.Action, error) {
	if c.Command == "touch" && c.Caller.Door == policy.DoorExec {
		return []policy.Action{policy.Deny{}}, nil
	}
	return nil, nil
}

func TestPreCommandSeesEachExecve(t *testing.T) {
	_, session := open(t, assembly.Options{Policies: []policy.Policy{noTouching{}}})
	expect(t, session, "touch direct; nice touch nested; echo $?; ls", "126\ndirect\n")
}

func TestEachSessionKeepsASandboxOfItsOwn(t *testing.T) {
	ws, first := open(t, assembly.Options{})
	second, err := ws.NewSession(assembly.SessionOptions{})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, first, "touch /var/tmp/mine /tmp/ours; setsid -f sleep 600", "")
	expect(t, first, "ls /var/tmp /tmp/ours", "/tmp/ours\n\n/var/tmp:\nmine\n")
	expect(t, second, "ls /var/tmp /tmp/ours", "/tmp/ours\n\n/var/tmp:\n")
}

func TestAnAgentsPresetAllowsItsHosts(t *testing.T) {
	_, session := open(t, assembly.Options{Program: "/opt/bin/claude"})
	for host, allowed := range map[string]bool{"api.anthropic.com": true, "api.anthropic.com:22": false, "api.openai.com": false} {
		if d, err := session.Gate().Rules().Judge(host); err != nil || (d.Refusal == nil) != allowed {
			t.Errorf("%s: %v, %v", host, d.Refusal, err)
		}
	}
}

func TestClosingLeavesNoDescriptor(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // A finalizer would hide a leak.
	descriptors := func() int {
		entries, _ := os.ReadDir("/proc/self/fd")
		return len(entries)
	}
	round := func() {
		ws, session := open(t, assembly.Options{Policies: []policy.Policy{noTouching{}}})
		expect(t, session, "echo in | nice cat; setsid -f sleep 600; no-such-program", "in\n")
		if err := ws.Close(); err != nil {
			t.Fatal(err)
		}
	}
	round() // It also opens what Go keeps for good.
	before := descriptors()
	for range 5 {
		round()
	}
	for deadline := time.Now().Add(time.Minute); descriptors() > before; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d descriptors are open, and %d were", descriptors(), before)
		}
	}
}
