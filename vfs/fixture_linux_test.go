package vfs_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// A setup describes a mount of one backend at "/": by default, a new directory on disk.
type setup struct {
	// Unless one of these is set, the mount asks for the cached mode.
	checked, byDefault bool
	backend            func(host string) afero.Fs
	more               []mounts.Mount
	rules              []rules.PathRule
	policies           []policy.Policy
	approver           chain.Approver
	// untraced keeps the server from copying a caller's descriptors.
	untraced bool
	// script makes the starting files, on the host.
	script string
}

type fixture struct {
	*testing.T
	host, mount string
	view        *dispatcher.View
	server      *vfs.Server
}

func inBothModes(t *testing.T, s setup, test func(*fixture)) {
	for mode, checked := range map[string]bool{"cached": false, "checked": true} {
		t.Run(mode, func(t *testing.T) {
			s.checked = checked
			f := mount(t, s)
			if got, why := f.server.Mode(); got != mode {
				t.Fatalf("the mode is %s: %s", got, why)
			}
			test(f)
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s setup) view(t *testing.T, host string) *dispatcher.View {
	onDisk := must(disk.Open(host))
	t.Cleanup(func() { onDisk.Close() })
	var backend afero.Fs = onDisk
	if s.backend != nil {
		backend = s.backend(host)
	}
	table := must(mounttable.New(append([]mounts.Mount{{Prefix: "/", FS: backend, Mode: mounts.Exec}}, s.more...)...))
	return dispatcher.New(table, nil).View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{
		Paths: must(ruleset.Compile(ruleset.Roots{}, ruleset.Layer{Paths: s.rules})),
		Hooks: must(chain.New(chain.Options{Approver: s.approver}, s.policies...)),
	})})
}

// mount makes every test a leak test too: unmounting must close all that the server opened.
func mount(t *testing.T, s setup) *fixture {
	t.Helper()
	testenv.NeedFUSE(t)
	f := &fixture{T: t, host: t.TempDir(), mount: t.TempDir()}
	f.onHost(s.script)
	f.view = s.view(t, f.host)
	before := openUnder(f.host)
	opts := vfs.Options{Checked: s.checked, Cached: !s.checked && !s.byDefault}
	if s.untraced {
		opts.OpenProcess = func(int) (*os.File, error) { return nil, os.ErrPermission }
	}
	var err error
	if f.server, err = vfs.Mount(f.view, f.mount, opts); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := f.server.Unmount(); err != nil {
			t.Error(err)
		}
		if after := openUnder(f.host); s.backend == nil && after != before {
			t.Errorf("%d descriptors are open in the source, and %d were before the mount", after, before)
		}
	})
	return f
}

func openUnder(dir string) (count int) {
	for _, fd := range must(os.ReadDir("/proc/self/fd")) {
		if name, _ := os.Readlink(filepath.Join("/proc/self/fd", fd.Name())); strings.HasPrefix(name, dir) {
			count++
		}
	}
	return count
}

// command changes directory in the shell: a fork of this process must not wait for its own mount.
func (f *fixture) command(dir, script string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	f.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "bash", "-c", `cd "$1" || exit; `+script, "bash", dir)
	cmd.Env = append(os.Environ(), "LC_ALL=C", "HOST="+f.host)
	cmd.WaitDelay = time.Second
	return cmd
}

func (f *fixture) onHost(script string) string {
	f.Helper()
	out, err := f.command(f.host, "set -e; "+script).CombinedOutput()
	if err != nil {
		f.Fatalf("on the host, %s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// inside returns what a script prints on the mount, whether or not it succeeds.
func (f *fixture) inside(script string) string {
	out, _ := f.command(f.mount, script).CombinedOutput()
	return strings.TrimSpace(string(out))
}

func (f *fixture) expect(script, want string) {
	f.Helper()
	if got := f.inside(script); got != want {
		f.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

func (f *fixture) expectPart(script, want string) {
	f.Helper()
	if got := f.inside(script); !strings.Contains(got, want) {
		f.Errorf("%s\n got: %s\nwant a part: %s", script, got, want)
	}
}

// eventually waits for a notice to arrive. Caches last far longer than it waits.
func (f *fixture) eventually(script, want string) {
	f.Helper()
	for start := time.Now(); f.inside(script) != want && time.Since(start) < 10*time.Second; {
		time.Sleep(5 * time.Millisecond)
	}
	f.expect(script, want)
}

// requestsOf counts the requests that a script causes.
func (f *fixture) requestsOf(script string) map[string]uint64 {
	before := f.server.Requests()
	f.inside(script)
	caused := map[string]uint64{}
	for name, n := range f.server.Requests() {
		if n > before[name] {
			caused[name] = n - before[name]
		}
	}
	return caused
}

// hook is a policy made of functions, which takes one kind of call.
type hook struct {
	call policy.Call
	pre  func(context.Context, policy.VFSContext) []policy.Action
	post func(policy.VFSResultContext) []policy.Action
}

func (hook) Name() string                      { return "test" }
func (h hook) TakesCall(call policy.Call) bool { return call == h.call }

func (h hook) TakesHook(at policy.Hook) bool { return (at == policy.PreVFS) == (h.pre != nil) }

func (h hook) PreVFS(ctx context.Context, in policy.VFSContext) ([]policy.Action, error) {
	return h.pre(ctx, in), nil
}

func (h hook) PostVFS(_ context.Context, in policy.VFSResultContext) ([]policy.Action, error) {
	return h.post(in), nil
}

func denyIf(condition bool) []policy.Action {
	if condition {
		return []policy.Action{policy.Deny{}}
	}
	return nil
}
