package dispatcher

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fixture has a directory on disk at "/", and memory at /way/ram and, read-only, at /ro.
type fixture struct {
	*testing.T
	*Dispatcher
	host string

	mu     sync.Mutex
	events []policy.Event
}

func (f *fixture) Record(e policy.Event) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events = append(f.events, e)
}

// newFixture lays out files: "a/b" holds its own name, "d/" is a directory, "l>a/b" a link.
func newFixture(t *testing.T, files string) *fixture {
	f := &fixture{T: t, host: filepath.Join(t.TempDir(), "root")}
	f.check(os.Mkdir(f.host, 0o755))
	for file := range strings.FieldsSeq(files) {
		name, text, isLink := strings.Cut(file, ">")
		dir, base := filepath.Split(f.host + "/" + name)
		f.check(os.MkdirAll(dir, 0o755))
		if isLink {
			f.check(os.Symlink(text, dir+base))
		} else if base != "" {
			f.check(os.WriteFile(dir+base, []byte(name), 0o644))
		}
	}
	root := must(disk.Open(f.host))
	t.Cleanup(func() { root.Close() })
	f.mount(root)
	return f
}

func (f *fixture) mount(root afero.Fs) {
	f.Dispatcher = New(must(mounttable.New(
		mounts.Mount{Prefix: "/", FS: root, Mode: mounts.Exec},
		mounts.Mount{Prefix: "/way/ram", FS: ram.New(0), Mode: mounts.Write},
		mounts.Mount{Prefix: "/ro", FS: ram.New(0), Mode: mounts.Read},
	)), f)
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// layerOf reads rules written as "hide .env; deny_write go.sum".
func layerOf(text string) (layer ruleset.Layer) {
	for rule := range strings.SplitSeq(text, "; ") {
		key, pattern, _ := strings.Cut(rule, " ")
		for effect := rules.Hide; effect <= rules.AskWrite; effect++ {
			if effect.String() == key {
				layer.Paths = append(layer.Paths, rules.PathRule{Effect: effect, Pattern: pattern})
			}
		}
	}
	return layer
}

func (f *fixture) view(ruleText string, policies ...policy.Policy) *View {
	return f.View(Session{ID: "s", Policy: inforce.NewSlot(inforce.Policy{
		Paths: must(ruleset.Compile(ruleset.Roots{}, layerOf(ruleText))),
		Hooks: must(chain.New(chain.Options{}, policies...)),
	})})
}

// snapshot describes the host's files, and those beside the mount's root too.
func (f *fixture) snapshot() string {
	var all strings.Builder
	f.check(filepath.Walk(filepath.Dir(f.host), func(name string, info fs.FileInfo, err error) error {
		content, _ := os.Readlink(name)
		if err == nil && info.Mode().IsRegular() {
			content = string(must(os.ReadFile(name))) + info.ModTime().String()
		}
		fmt.Fprintln(&all, name, info.Mode(), content)
		return err
	}))
	return all.String()
}

// do runs one call written as "mv /a /b", and returns its result or the name of its errno.
func do(v *View, step string) string {
	words := append(strings.Fields(step), "")
	a, b, result := words[1], words[2], "ok"
	var err error
	switch words[0] {
	case "cat":
		var data []byte
		data, err = afero.ReadFile(v, a)
		result = string(data)
	case "ls":
		var entries []Entry
		entries, err = v.ReadDir(a)
		result = ""
		for _, e := range entries {
			result = strings.TrimPrefix(result+","+e.Name, ",")
		}
	case "readlink":
		result, err = v.Readlink(a)
	case "stat":
		_, err = v.Stat(a)
	case "lstat":
		_, err = v.Lstat(a)
	case "getxattr":
		_, err = v.ListXattr(a)
	default:
		err = changes[words[0]](v, a, b)
	}
	if err != nil {
		return unix.ErrnoName(mounts.Errno(err))
	}
	return result
}

var changes = map[string]func(v *View, a, b string) error{
	"write":    func(v *View, a, _ string) error { return afero.WriteFile(v, a, []byte("new"), 0o644) },
	"truncate": func(v *View, a, _ string) error { return v.Truncate(a, 1) },
	"chmod":    func(v *View, a, _ string) error { return v.Chmod(a, 0o700) },
	"setxattr": func(v *View, a, b string) error { return v.SetXattr(a, b, nil, 0) },
	"mkdir":    func(v *View, a, _ string) error { return v.Mkdir(a, 0o755) },
	"mkfifo":   func(v *View, a, _ string) error { return v.Mknod(a, fs.ModeNamedPipe) },
	"rm":       func(v *View, a, _ string) error { return v.Remove(a) },
	"rm-r":     func(v *View, a, _ string) error { return v.RemoveAll(a) },
	"mv":       func(v *View, a, b string) error { return v.Rename(a, b) },
	"swap":     func(v *View, a, b string) error { return v.RenameWith(a, b, mounts.Exchange) },
	"ln":       func(v *View, a, b string) error { return v.Link(a, b) },
	"ln-s":     func(v *View, a, b string) error { return v.Symlink(a, b) },
}

// run takes steps written as "cat /a = ENOENT", one to a line. One that fails must change nothing.
func (f *fixture) run(v *View, steps string) {
	f.Helper()
	for line := range strings.Lines(strings.TrimSpace(steps)) {
		step, want, _ := strings.Cut(strings.TrimSpace(line), " =")
		before := f.snapshot()
		got := do(v, step)
		if got != strings.TrimSpace(want) {
			f.Errorf("%s = %s, want%s", step, got, want)
		}
		if strings.HasPrefix(got, "E") && f.snapshot() != before {
			f.Errorf("%s failed, but changed the files", step)
		}
	}
}

// hook is a policy made of functions, which takes some kinds of call, or all.
type hook struct {
	calls []policy.Call
	pre   func(policy.VFSContext) []policy.Action
	post  func(policy.VFSResultContext) []policy.Action
}

func (hook) Name() string                    { return "test" }
func (h hook) TakesHook(at policy.Hook) bool { return (at == policy.PreVFS) == (h.pre != nil) }
func (h hook) TakesCall(call policy.Call) bool {
	return h.calls == nil || slices.Contains(h.calls, call)
}

func (h hook) PreVFS(_ context.Context, in policy.VFSContext) ([]policy.Action, error) {
	return h.pre(in), nil
}

func (h hook) PostVFS(_ context.Context, in policy.VFSResultContext) ([]policy.Action, error) {
	return h.post(in), nil
}

var deny = []policy.Action{policy.Deny{Reason: "no"}}
