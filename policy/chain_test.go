package policy

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

// answering gives the same answer at every hook.
type answering struct {
	name   string
	answer func() ([]Action, error)
}

func says(name string, actions ...Action) answering {
	return answering{name, func() ([]Action, error) { return actions, nil }}
}

func (a answering) Name() string { return a.name }

func (a answering) PreExecute(context.Context, ExecuteContext) ([]Action, error) { return a.answer() }
func (a answering) PostExecute(context.Context, ExecuteResultContext) ([]Action, error) {
	return a.answer()
}
func (a answering) PreCommand(context.Context, CommandContext) ([]Action, error) { return a.answer() }
func (a answering) PostCommand(context.Context, CommandResultContext) ([]Action, error) {
	return a.answer()
}
func (a answering) PreVFS(context.Context, VFSContext) ([]Action, error)         { return a.answer() }
func (a answering) PostVFS(context.Context, VFSResultContext) ([]Action, error)  { return a.answer() }
func (a answering) PreNetwork(context.Context, NetworkContext) ([]Action, error) { return a.answer() }
func (a answering) PostNetwork(context.Context, NetworkResultContext) ([]Action, error) {
	return a.answer()
}
func (a answering) PreSession(context.Context, SessionContext) ([]Action, error) { return a.answer() }
func (a answering) PostSession(context.Context, SessionResultContext) ([]Action, error) {
	return a.answer()
}
func (a answering) PreWorkspace(context.Context, WorkspaceContext) ([]Action, error) {
	return a.answer()
}

func everyHook(ctx context.Context, c *Chain) map[Hook]Verdict {
	read := VFSContext{Call: CallRead}
	return map[Hook]Verdict{
		PreExecute:   c.PreExecute(ctx, ExecuteContext{}),
		PostExecute:  c.PostExecute(ctx, ExecuteResultContext{}),
		PreCommand:   c.PreCommand(ctx, CommandContext{}),
		PostCommand:  c.PostCommand(ctx, CommandResultContext{}),
		PreVFS:       c.PreVFS(ctx, read),
		PostVFS:      c.PostVFS(ctx, VFSResultContext{VFSContext: read}),
		PreNetwork:   c.PreNetwork(ctx, NetworkContext{}),
		PostNetwork:  c.PostNetwork(ctx, NetworkResultContext{}),
		PreSession:   c.PreSession(ctx, SessionContext{}),
		PostSession:  c.PostSession(ctx, SessionResultContext{}),
		PreWorkspace: c.PreWorkspace(ctx, WorkspaceContext{}),
	}
}

func chainOf(t *testing.T, opts Options, policies ...Policy) *Chain {
	t.Helper()
	c, err := NewChain(opts, policies...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachHookTakesOnlyItsOwnAnswers(t *testing.T) {
	for _, c := range []struct {
		action  Action
		allowed func(Hook) bool
	}{
		{Deny{}, func(Hook) bool { return true }},
		{Ask{}, func(h Hook) bool { return h != PreWorkspace }},
		{Route{Runtime: "r"}, func(h Hook) bool { return h == PreExecute }},
		{Limit{MaxLines: 1}, func(h Hook) bool { return h == PostExecute }},
		{Route{}, func(Hook) bool { return false }},
		{Limit{MaxBytes: -1}, func(Hook) bool { return false }},
		{&Deny{}, func(Hook) bool { return false }},
		{nil, func(Hook) bool { return false }},
	} {
		for hook, v := range everyHook(t.Context(), chainOf(t, Options{}, says("p", c.action))) {
			failed := v.Refusal != nil && v.Refusal.Kind == Failed && v.Refusal.Policy == "p"
			if failed == c.allowed(hook) || reflect.DeepEqual(v, Verdict{}) {
				t.Errorf("%s answering %#v: %+v", hook, c.action, v)
			}
		}
	}
}

func TestBrokenHooksFailClosed(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	for cause, answer := range map[string]func() ([]Action, error){
		"broke":             func() ([]Action, error) { return nil, errors.New("broke") },
		"panic: boom":       func() ([]Action, error) { panic("boom") },
		"without an answer": func() ([]Action, error) { runtime.Goexit(); return nil, nil },
		"no answer in time": func() ([]Action, error) { <-never; return nil, nil },
	} {
		opts := Options{}
		if cause == "no answer in time" {
			opts.Timeout = time.Millisecond
		}
		for hook, v := range everyHook(t.Context(), chainOf(t, opts, answering{"guard", answer})) {
			if r := v.Refusal; r == nil || r.Kind != Failed || r.Policy != "guard" || !strings.Contains(r.Reason, cause) {
				t.Errorf("%s, %s: %+v", hook, cause, r)
			}
		}
	}
}

func TestAnswersCombine(t *testing.T) {
	unreached := answering{"late", func() ([]Action, error) { t.Error("a policy ran after a Deny"); return nil, nil }}
	v := chainOf(t, Options{}, says("a", Ask{}), says("b", Ask{}, Deny{Reason: "first"}, Deny{Reason: "second"}), unreached).
		PreCommand(t.Context(), CommandContext{})
	if want := (Verdict{Refusal: &Refusal{Kind: Denied, Reason: "first", Policy: "b", Scope: WholeCommand}}); !reflect.DeepEqual(v, want) {
		t.Errorf("deny and asks: %+v", v)
	}
	if !errors.Is(v.Refusal, fs.ErrPermission) {
		t.Error("a refusal is not a permission error")
	}

	v = chainOf(t, Options{}, says("a", Limit{MaxLines: 5, MaxBytes: 9}), says("b", Limit{MaxLines: 7, MaxBytes: 3}, Limit{Timeout: 1, Fail: true})).
		PostExecute(t.Context(), ExecuteResultContext{})
	if want := (Limit{MaxLines: 5, MaxBytes: 3, Timeout: 1, Fail: true}); v.Limit != want || !v.Clear() {
		t.Errorf("limits: %+v", v)
	}

	for other, refused := range map[string]bool{"x": false, "y": true} {
		v = chainOf(t, Options{}, says("a", Route{"x"}), says("b", Route{other})).PreExecute(t.Context(), ExecuteContext{})
		if v.Clear() == refused || (v.Runtime == "x") == refused {
			t.Errorf("routes x and %s: %+v", other, v)
		}
	}
}

type approveOnly string

func (rule approveOnly) Approve(_ context.Context, questions []Question, _ Subject) *Refusal {
	for _, q := range questions {
		if q.Rule != string(rule) {
			return q.Refusal(Denied)
		}
	}
	return nil
}

func TestEveryAskNeedsApproval(t *testing.T) {
	asks := says("p", Ask{Reason: "one"}, Ask{Reason: "two"}, Ask{Reason: "one"})
	alone, attended := chainOf(t, Options{}, asks), chainOf(t, Options{Approver: approveOnly("one")}, asks)
	v := alone.PreSession(t.Context(), SessionContext{})
	if len(v.Questions) != 2 {
		t.Fatalf("questions: %+v", v.Questions)
	}
	if r := alone.Settle(t.Context(), v, Subject{}); r == nil || r.Kind != Pending {
		t.Errorf("with no approver: %+v", r)
	}
	if r := attended.Settle(t.Context(), v, Subject{}); r == nil || r.Rule != "two" {
		t.Errorf("with one of two approved: %+v", r)
	}
	if r := attended.Settle(t.Context(), v, Subject{Caller: Caller{Approved: v.Questions[1:]}}); r != nil {
		t.Errorf("with the other approved before: %+v", r)
	}
}

type narrow struct{ answering }

func (narrow) TakesHook(h Hook) bool { return h == PreVFS }
func (narrow) TakesCall(c Call) bool { return c.Changes() }

type mistyped struct{}

func (mistyped) Name() string                                         { return "typo" }
func (mistyped) PreVfs(context.Context, VFSContext) ([]Action, error) { return nil, nil }

func TestRegistration(t *testing.T) {
	c := chainOf(t, Options{}, narrow{says("n", Deny{})})
	for hook, v := range everyHook(t.Context(), c) {
		if !v.Clear() || c.Has(hook) != (hook == PreVFS) {
			t.Errorf("%s reached a policy that filters it out", hook)
		}
	}
	if name, _ := c.Taker(CallWrite); name != "n" || c.PreVFS(t.Context(), VFSContext{Call: CallWrite}).Clear() {
		t.Error("a write did not reach the policy that takes it")
	}
	if _, err := NewChain(Options{}, mistyped{}); err == nil || !strings.Contains(err.Error(), "typo") {
		t.Errorf("a policy with no hook: %v", err)
	}
}
