package integration

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// The two policies refuse the same calls: the first by its rules, and the second by hooks that come
// later in a call. So a call that met the second's rules and then the first's hooks would pass.
var twoPolicies = map[string]string{
	"0.yaml": `
paths: {deny_write: [guarded], hide: [hidden-first]}
commands: {deny: [uname, nproc]}
vars: {hide: [KEY]}
network: {allowed_domains: ["192.0.2.2"]}
permissions: {allow: [Bash], deny: [mcp__db]}
`,
	"1.yaml": `
paths: {hide: [hidden-second]}
network: {allowed_domains: ["192.0.2.1"]}
permissions: {allow: [Bash], ask: [mcp__db]}
policies: [late.star]
`,
	"late.star": `
vfs_calls = ["changes"]
def post_vfs(ctx): return deny("late") if ctx.path.endswith("guarded") else None
def pre_command(ctx): return deny("late") if ctx.command == "nproc" else None
def post_command(ctx): return deny("late") if ctx.command == "uname" else None
def post_session(ctx): return deny("late") if ctx.key == "KEY" else None
def post_network(ctx): return deny("late")
`,
	"guarded": "", "hidden-first": "text", "hidden-second": "text", "starter": "#!/bin/sh\nexec nproc\n",
}

// A dawdler keeps each call between its rules and its post hooks long enough for swaps to land there.
type dawdler struct{}

func dawdle() ([]policy.Action, error) {
	time.Sleep(2 * time.Millisecond)
	return nil, nil
}

func (dawdler) Name() string                    { return "dawdler" }
func (dawdler) TakesCall(call policy.Call) bool { return call.Changes() }

func (dawdler) PreVFS(context.Context, policy.VFSContext) ([]policy.Action, error) { return dawdle() }

func (dawdler) PreCommand(context.Context, policy.CommandContext) ([]policy.Action, error) {
	return dawdle()
}

func (dawdler) PreNetwork(context.Context, policy.NetworkContext) ([]policy.Action, error) {
	return dawdle()
}

// A swapped is a live workspace whose configuration can be exchanged for another file's.
type swapped struct {
	*project
	*assembly.Session
	ws   *assembly.Workspace
	opts assembly.Options
}

func openSwapped(t *testing.T, files map[string]string, opts assembly.Options) *swapped {
	p := newProject(t, files)
	t.Setenv("XDG_STATE_HOME", p.Root+"/state")
	t.Setenv("XDG_RUNTIME_DIR", p.Root+"/run")
	t.Setenv("HOME", p.Home)
	opts.Dir, opts.File, opts.NoPresets = p.Dir, "0.yaml", true
	ws, err := assembly.Open(opts)
	must(t, err)
	t.Cleanup(func() { must(t, ws.Close()) })
	session, err := ws.NewSession(assembly.SessionOptions{})
	must(t, err)
	return &swapped{p, session, ws, opts}
}

func (s *swapped) swapTo(file string) error {
	opts := s.opts
	opts.File = file
	unapplied, err := s.ws.Rebind(opts)
	if len(unapplied) > 0 {
		return errors.New(strings.Join(unapplied, "\n"))
	}
	return err
}

func (s *swapped) mounted(opts vfs.Options) string {
	testenv.NeedFUSE(s.t)
	mountpoint := s.Root + "/mnt"
	must(s.t, os.Mkdir(mountpoint, 0o755))
	opts.Root = s.project.Dir
	server, err := vfs.Mount(s.View(), mountpoint, opts)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, server.Unmount()) })
	return mountpoint
}

// line returns who refused a line.
func (s *swapped) line(runtime, text string) string {
	result, err := s.Shell().Run(context.Background(), shell.Line{Text: text, Runtime: runtime})
	if result.Refusal != nil {
		return refuser(result.Refusal)
	}
	return fmt.Sprintf("%d %s%s%v", result.ExitCode, result.Stdout, result.Stderr, err)
}

func refuser(err error) string {
	if refusal, ok := errors.AsType[*policy.Refusal](err); ok && refusal != nil {
		return refusal.Policy + " " + string(refusal.Kind)
	}
	return "passed"
}

// A probe makes one call, and says what came of it.
type probe struct {
	call func() string
	// want is the outcome under each of the two policies.
	want [2]string
}

func mountProbes(mountpoint string) []probe {
	const passed, refused, missing = "errno 0", "permission denied", "no such file or directory"
	read := func(name string) func() string {
		return func() string {
			if _, err := os.ReadFile(mountpoint + name); err != nil {
				return missing // or EACCES, if it was hidden between the open and the read
			}
			return passed
		}
	}
	return []probe{
		{func() string { return mounts.Errno(os.Chtimes(mountpoint+"/guarded", time.Now(), time.Now())).Error() }, [2]string{refused, refused}},
		{read("/hidden-first"), [2]string{missing, passed}},
		{read("/hidden-second"), [2]string{passed, missing}},
	}
}

const lateHook = "late.star deny"

var probesByDoor = map[string]func(*swapped) []probe{
	"go": func(s *swapped) []probe {
		must(s.t, s.swapTo("1.yaml"))
		file, err := s.View().OpenFile(s.path("guarded"), os.O_WRONLY, 0)
		must(s.t, errors.Join(err, s.swapTo("0.yaml")))
		s.t.Cleanup(func() { file.Close() })
		write := func() string {
			_, err := file.WriteAt([]byte("x"), 0)
			return refuser(err)
		}
		return []probe{
			{func() string { return refuser(s.View().Chmod(s.path("guarded"), 0o644)) }, [2]string{"paths deny", lateHook}},
			{write, [2]string{"paths deny", lateHook}},
		}
	},
	"cached mount":  func(s *swapped) []probe { return mountProbes(s.mounted(vfs.Options{})) },
	"checked mount": func(s *swapped) []probe { return mountProbes(s.mounted(vfs.Options{Checked: true})) },
	"shell": func(s *swapped) []probe {
		return []probe{
			{func() string { return s.line(shell.Workspace, "uname") }, [2]string{"commands deny", lateHook}},
			{func() string { return s.line(shell.Workspace, "KEY=1") }, [2]string{"vars deny", lateHook}},
		}
	},
	"gate": func(s *swapped) []probe {
		gate := s.Gate()
		dial := func() string {
			conn, err := gate.DialContext(context.Background(), "tcp", "192.0.2.1:80")
			if err == nil {
				err = conn.Close()
			}
			return refuser(err)
		}
		return []probe{{dial, [2]string{"network deny", lateHook}}}
	},
	"execve": func(s *swapped) []probe {
		testenv.NeedSandbox(s.t)
		must(s.t, os.Chmod(s.path("starter"), 0o755))
		return []probe{{func() string { return s.line(shell.Sandbox, "./starter") }, [2]string{"commands deny", lateHook}}}
	},
	"permissions": func(s *swapped) []probe {
		admit := func() string {
			defer s.ws.ForgetSession(s.ID()) // or ten denials would turn every answer into an ask
			return refuser(s.AdmitTool(context.Background(), policy.Caller{}, permission.Call{Tool: "mcp__db__query"}))
		}
		return []probe{{admit, [2]string{"permissions deny", "permissions pending"}}}
	},
}

func TestEachCallSeesOnePolicyWhole(t *testing.T) {
	direct := func(*url.URL) (*url.URL, error) { return nil, nil }
	// The gate opens no socket.
	nowhere := netgate.Uplink{Proxy: direct, Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		return near, far.Close()
	}}
	for door, probesOf := range probesByDoor {
		t.Run(door, func(t *testing.T) {
			s := openSwapped(t, twoPolicies, assembly.Options{Policies: []policy.Policy{dawdler{}}, Uplink: nowhere})
			s.swapUnder(probesOf(s))
		})
	}
}

// swapUnder swaps the policies while the probes are called. A call that overlaps a swap may meet either,
// and any other must meet the one in force.
func (s *swapped) swapUnder(probes []probe) {
	const swaps = 30
	// phase is odd during a swap, and otherwise twice the number of swaps made.
	var phase atomic.Int64
	settled := make([]atomic.Int64, len(probes))
	ctx, stop := context.WithCancel(s.t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for i, p := range probes {
		settled[i].Store(-1)
		callers.Go(func() {
			for ctx.Err() == nil {
				before := phase.Load()
				got, want := p.call(), p.want[:]
				if before%2 == 0 && before == phase.Load() {
					want = want[before/2%2:][:1]
					settled[i].Store(before)
				}
				if got != want[0] && got != want[len(want)-1] {
					s.t.Errorf("probe %d after %d swaps: got %q, want one of %q", i, before/2, got, want)
					stop()
				}
			}
		})
	}
	for n := 1; n <= swaps; n++ {
		for i := range probes {
			for settled[i].Load() != phase.Load() && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
		}
		phase.Add(1)
		must(s.t, s.swapTo(fmt.Sprintf("%d.yaml", n%2)))
		phase.Add(1)
	}
}

func TestWhatCannotHoldIsNamedAndTheRestDoes(t *testing.T) {
	testenv.NeedSandbox(t)
	const hide = "paths: {hide: [seen]}\n"
	for text, want := range map[string]string{
		"paths: {deny: [seen]}":               "limits reading, which needs the checked mode: until then, what it covers is hidden",
		"paths: {hide: [seen, build/out]}":    "<nil>",
		hide + "commands: {deny: [rm]}":       "do not bind the programs that were started without any",
		hide + "permissions: {mode: plan}":    "the mode of a mount",
		hide + "policies: [reads.star]":       "the hooks stay as they were",
		hide + "mounts: {./data: {vfs: ram}}": "the change to mounts",
	} {
		s := openSwapped(t, map[string]string{
			"0.yaml": "direct: [build]", "1.yaml": text + "\ndirect: [build]", "seen": "text", "build/out": "built", "reads.star": "def pre_vfs(ctx):\n    pass\n",
		}, assembly.Options{})
		if got := s.line(shell.Sandbox, "cat seen build/out"); got != "0 textbuilt<nil>" {
			t.Fatalf("under the first policy: %s", got)
		}
		if err := s.swapTo("1.yaml"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
		got := s.line(shell.Sandbox, "perl -e 'print <>' seen build/out")
		if strings.Contains(got, "text") || strings.Contains(got, "built") && strings.Contains(text, "build/out") {
			t.Errorf("%s: after the swap: %s", text, got)
		}
	}
}

func TestWhatASessionHoldsOutlastsASwap(t *testing.T) {
	s := openSwapped(t, map[string]string{
		"0.yaml": "permissions: {allow: [Bash]}", "1.yaml": "permissions: {allow: [Bash]}\nvars: {hide: [KEY]}",
	}, assembly.Options{})
	s.line(shell.Workspace, "KEY=secret kept=1")
	must(t, s.Permissions().AddRule(permission.Rule{Decision: permission.Deny, Tool: "Bash", Content: "prefix:date"}))
	must(t, s.swapTo("1.yaml"))
	if value, ok := s.Shell().Lookup("KEY"); ok {
		t.Errorf("a hook would see the hidden variable: %q", value)
	}
	for line, want := range map[string]string{`echo "[$KEY$kept]"`: "0 [1]\n<nil>", "date": "permissions deny"} {
		if got := s.line(shell.Workspace, line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
