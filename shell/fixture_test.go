package shell

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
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

// A setup describes a world: a disk mount at /w, where sessions start, and a ram mount at /m.
type setup struct {
	files      map[string]string
	paths      []rules.PathRule
	commands   ruleset.CommandLayer
	hiddenVars *ruleset.Vars
	hooks      *hooks
	approver   chain.Approver
	limits     Limits
	session    SessionOptions
}

type world struct {
	*Session
	t   *testing.T
	dir string
	log *collector[policy.Event]
}

// A collector keeps what concurrent calls give it.
type collector[T any] struct {
	mu    sync.Mutex
	items []T
}

func (c *collector[T]) Record(item T) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items = append(c.items, item)
}

func (c *collector[T]) take() []T {
	c.mu.Lock()
	defer c.mu.Unlock()
	items := c.items
	c.items = nil
	return items
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s setup) open(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, dir: t.TempDir(), log: &collector[policy.Event]{}}
	for name, text := range s.files {
		name = filepath.Join(w.dir, name)
		must(0, os.MkdirAll(filepath.Dir(name), 0o755))
		must(0, os.WriteFile(name, []byte(text), 0o644))
	}
	files := must(disk.Open(w.dir))
	table := must(mounttable.New(
		mounts.Mount{Prefix: "/w", FS: files, Mode: mounts.Exec}, mounts.Mount{Prefix: "/m", FS: ram.New(0), Mode: mounts.Write},
	))
	var policies []policy.Policy
	if s.hooks != nil {
		policies = append(policies, s.hooks)
	}
	s.session.View = dispatcher.New(table, w.log).View(dispatcher.Session{ID: "test", Policy: inforce.NewSlot(inforce.Policy{
		Paths:    must(ruleset.Compile(ruleset.Roots{Project: "/w"}, ruleset.Layer{Paths: s.paths})),
		Hooks:    must(chain.New(chain.Options{Approver: s.approver}, policies...)),
		Commands: must(ruleset.CompileCommands(s.commands)), Vars: s.hiddenVars,
	})})
	s.session.Dir = "/w"
	sh := must(New(Options{Limits: s.limits, Recorder: w.log}))
	t.Cleanup(func() {
		sh.Close()
		files.Close()
	})
	w.Session = must(sh.NewSession(s.session))
	return w
}

// expect runs a line. Its standard error must contain stderr, or be empty if that is.
func (w *world) expect(text string, status int, stdout, stderr string) Result {
	w.t.Helper()
	return w.expectLine(Line{Text: text}, status, stdout, stderr)
}

func (w *world) expectLine(line Line, status int, stdout, stderr string) Result {
	w.t.Helper()
	got, err := w.Run(w.t.Context(), line)
	if err != nil || got.ExitCode != status || string(got.Stdout) != stdout ||
		!strings.Contains(string(got.Stderr), stderr) || stderr == "" && len(got.Stderr) > 0 {
		w.t.Errorf("$ %.200s\nwant %d, %.300q, %q\n got %d, %.300q, %.300q (%v)",
			line.Text, status, stdout, stderr, got.ExitCode, got.Stdout, got.Stderr, err)
	}
	return got
}

// expectFile checks a file on the host; "absent" stands for none.
func (w *world) expectFile(name, want string) {
	w.t.Helper()
	data, err := os.ReadFile(filepath.Join(w.dir, name))
	if err != nil {
		data = []byte("absent")
	}
	if string(data) != want {
		w.t.Errorf("%s holds %q, want %q", name, data, want)
	}
}

func expectRefusal(t *testing.T, got Result, kind policy.Kind, reason string) {
	t.Helper()
	if r := got.Refusal; r == nil || r.Kind != kind || !strings.Contains(r.Reason, reason) {
		t.Errorf("the refusal is %+v, want %s for %q", r, kind, reason)
	}
	if strings.Contains(string(got.Stderr), reason) {
		t.Errorf("the reason reached standard error: %q", got.Stderr)
	}
}

func expectList[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf(" got %#v\nwant %#v", got, want)
	}
}

func commandRules(effect rules.Effect, patterns ...string) (layer ruleset.CommandLayer) {
	for _, pattern := range patterns {
		layer.Rules = append(layer.Rules, ruleset.CommandRule{Effect: effect, Pattern: pattern, Reason: "house rule", Source: "test:1"})
	}
	return layer
}

// hooks is a policy made of the functions that are set. Each may return nil.
type hooks struct {
	preExecute  func(policy.ExecuteContext) policy.Action
	postExecute func(policy.ExecuteResultContext) policy.Action
	preCommand  func(policy.CommandContext) policy.Action
	postCommand func(policy.CommandResultContext) policy.Action
	preSession  func(policy.SessionContext) policy.Action
	postSession func(policy.SessionResultContext) policy.Action
	preVFS      func(policy.VFSContext) policy.Action
}

func (*hooks) Name() string { return "hooks" }

func (h *hooks) TakesHook(hook policy.Hook) bool {
	return map[policy.Hook]bool{
		policy.PreExecute: h.preExecute != nil, policy.PostExecute: h.postExecute != nil,
		policy.PreCommand: h.preCommand != nil, policy.PostCommand: h.postCommand != nil,
		policy.PreSession: h.preSession != nil, policy.PostSession: h.postSession != nil, policy.PreVFS: h.preVFS != nil,
	}[hook]
}

func only(action policy.Action) ([]policy.Action, error) {
	if action == nil {
		return nil, nil
	}
	return []policy.Action{action}, nil
}

func when(condition bool, action policy.Action) policy.Action {
	if condition {
		return action
	}
	return nil
}

func (h *hooks) PreExecute(_ context.Context, in policy.ExecuteContext) ([]policy.Action, error) {
	return only(h.preExecute(in))
}

func (h *hooks) PostExecute(_ context.Context, in policy.ExecuteResultContext) ([]policy.Action, error) {
	return only(h.postExecute(in))
}

func (h *hooks) PreCommand(_ context.Context, in policy.CommandContext) ([]policy.Action, error) {
	return only(h.preCommand(in))
}

func (h *hooks) PostCommand(_ context.Context, in policy.CommandResultContext) ([]policy.Action, error) {
	return only(h.postCommand(in))
}

func (h *hooks) PreSession(_ context.Context, in policy.SessionContext) ([]policy.Action, error) {
	return only(h.preSession(in))
}

func (h *hooks) PostSession(_ context.Context, in policy.SessionResultContext) ([]policy.Action, error) {
	return only(h.postSession(in))
}

func (h *hooks) PreVFS(_ context.Context, in policy.VFSContext) ([]policy.Action, error) {
	return only(h.preVFS(in))
}

// A person answers asks: yes, unless the function says otherwise.
type person func(chain.Subject) *policy.Refusal

func (p person) Approve(_ context.Context, _ []policy.Question, about chain.Subject) *policy.Refusal {
	return p(about)
}
