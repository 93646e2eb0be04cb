package chain

import (
	"context"
	"errors"
	"io/fs"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// answering gives the same answer at every hook.
type answering struct {
	name   string
	answer func() ([]policy.Action, error)
}

func says(name string, actions ...policy.Action) answering {
	return answering{name, func() ([]policy.Action, error) { return actions, nil }}
}

func (a answering) Name() string { return a.name }

func (a answering) PreExecute(context.Context, policy.ExecuteContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PostExecute(context.Context, policy.ExecuteResultContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PreCommand(context.Context, policy.CommandContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PostCommand(context.Context, policy.CommandResultContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PreVFS(context.Context, policy.VFSContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PostVFS(context.Context, policy.VFSResultContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PreNetwork(context.Context, policy.NetworkContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PostNetwork(context.Context, policy.NetworkResultContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PreSession(context.Context, policy.SessionContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PostSession(context.Context, policy.SessionResultContext) ([]policy.Action, error) {
	return a.answer()
}
func (a answering) PreWorkspace(context.Context, policy.WorkspaceContext) ([]policy.Action, error) {
	return a.answer()
}

func everyHook(ctx context.Context, c *Chain) map[policy.Hook]Verdict {
	read := policy.VFSContext{Call: policy.CallRead}
	return map[policy.Hook]Verdict{
		policy.PreExecute:   c.PreExecute(ctx, policy.ExecuteContext{}),
		policy.PostExecute:  c.PostExecute(ctx, policy.ExecuteResultContext{}),
		policy.PreCommand:   c.PreCommand(ctx, policy.CommandContext{}),
		policy.PostCommand:  c.PostCommand(ctx, policy.CommandResultContext{}),
		policy.PreVFS:       c.PreVFS(ctx, read),
		policy.PostVFS:      c.PostVFS(ctx, policy.VFSResultContext{VFSContext: read}),
		policy.PreNetwork:   c.PreNetwork(ctx, policy.NetworkContext{}),
		policy.PostNetwork:  c.PostNetwork(ctx, policy.NetworkResultContext{}),
		policy.PreSession:   c.PreSession(ctx, policy.SessionContext{}),
		policy.PostSession:  c.PostSession(ctx, policy.SessionResultContext{}),
		policy.PreWorkspace: c.PreWorkspace(ctx, policy.WorkspaceContext{}),
	}
}

func chainOf(t *testing.T, opts Options, policies ...policy.Policy) *Chain {
	t.Helper()
	c, err := New(opts, policies...)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestEachHookTakesOnlyItsOwnAnswers(t *testing.T) {
	for _, c := range []struct {
		action  policy.Action
		allowed func(policy.Hook) bool
	}{
		{policy.Deny{}, func(policy.Hook) bool { return true }},
		{policy.Ask{}, func(h policy.Hook) bool { return h != policy.PreWorkspace }},
		{policy.Route{Runtime: "r"}, func(h policy.Hook) bool { return h == policy.PreExecute }},
		{policy.Limit{MaxLines: 1}, func(h policy.Hook) bool { return h == policy.PostExecute }},
		{policy.Route{}, func(policy.Hook) bool { return false }},
		{policy.Limit{MaxBytes: -1}, func(policy.Hook) bool { return false }},
		{&policy.Deny{}, func(policy.Hook) bool { return false }},
		{nil, func(policy.Hook) bool { return false }},
	} {
		for hook, v := range everyHook(t.Context(), chainOf(t, Options{}, says("p", c.action))) {
			failed := v.Refusal != nil && v.Refusal.Kind == policy.Failed && v.Refusal.Policy == "p"
			if failed == c.allowed(hook) || reflect.DeepEqual(v, Verdict{}) {
				t.Errorf("%s answering %#v: %+v", hook, c.action, v)
			}
		}
	}
}

func TestBrokenHooksFailClosed(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	for cause, answer := range map[string]func() ([]policy.Action, error){
		"broke":             func() ([]policy.Action, error) { return nil, errors.New("broke") },
		"panic: boom":       func() ([]policy.Action, error) { panic("boom") },
		"without an answer": func() ([]policy.Action, error) { runtime.Goexit(); return nil, nil },
		"no answer in time": func() ([]policy.Action, error) { <-never; return nil, nil },
	} {
		opts := Options{}
		if cause == "no answer in time" {
			opts.Timeout = time.Millisecond
		}
		for hook, v := range everyHook(t.Context(), chainOf(t, opts, answering{"guard", answer})) {
			if r := v.Refusal; r == nil || r.Kind != policy.Failed || r.Policy != "guard" || !strings.Contains(r.Reason, cause) {
				t.Errorf("%s, %s: %+v", hook, cause, r)
			}
		}
	}
}

func TestAnswersCombine(t *testing.T) {
	unreached := answering{"late", func() ([]policy.Action, error) { t.Error("a policy ran after a Deny"); return nil, nil }}
	v := chainOf(t, Options{}, says("a", policy.Ask{}), says("b", policy.Ask{}, policy.Deny{Reason: "first"}, policy.Deny{Reason: "second"}), unreached).
		PreCommand(t.Context(), policy.CommandContext{})
	if want := (Verdict{Refusal: &policy.Refusal{Kind: policy.Denied, Reason: "first", Policy: "b", Scope: policy.WholeCommand}}); !reflect.DeepEqual(v, want) {
		t.Errorf("deny and asks: %+v", v)
	}
	if !errors.Is(v.Refusal, fs.ErrPermission) {
		t.Error("a refusal is not a permission error")
	}

	v = chainOf(t, Options{}, says("a", policy.Limit{MaxLines: 5, MaxBytes: 9}), says("b", policy.Limit{MaxLines: 7, MaxBytes: 3}, policy.Limit{Timeout: 1, Fail: true})).
		PostExecute(t.Context(), policy.ExecuteResultContext{})
	if want := (policy.Limit{MaxLines: 5, MaxBytes: 3, Timeout: 1, Fail: true}); v.Limit != want || !v.Clear() {
		t.Errorf("limits: %+v", v)
	}

	for other, refused := range map[string]bool{"x": false, "y": true} {
		v = chainOf(t, Options{}, says("a", policy.Route{Runtime: "x"}), says("b", policy.Route{Runtime: other})).PreExecute(t.Context(), policy.ExecuteContext{})
		if v.Clear() == refused || (v.Runtime == "x") == refused {
			t.Errorf("routes x and %s: %+v", other, v)
		}
	}
}

type approveOnly string

func (rule approveOnly) Approve(_ context.Context, questions []policy.Question, _ Subject) *policy.Refusal {
	for _, q := range questions {
		if q.Rule != string(rule) {
			return q.Refusal(policy.Denied)
		}
	}
	return nil
}

func TestEveryAskNeedsApproval(t *testing.T) {
	asks := says("p", policy.Ask{Reason: "one"}, policy.Ask{Reason: "two"}, policy.Ask{Reason: "one"})
	alone, attended := chainOf(t, Options{}, asks), chainOf(t, Options{Approver: approveOnly("one")}, asks)
	v := alone.PreSession(t.Context(), policy.SessionContext{})
	if len(v.Questions) != 2 {
		t.Fatalf("questions: %+v", v.Questions)
	}
	if r := alone.Settle(t.Context(), v, Subject{}); r == nil || r.Kind != policy.Pending {
		t.Errorf("with no approver: %+v", r)
	}
	if r := attended.Settle(t.Context(), v, Subject{}); r == nil || r.Rule != "two" {
		t.Errorf("with one of two approved: %+v", r)
	}
	if r := attended.Settle(t.Context(), v, Subject{Caller: policy.Caller{Approved: v.Questions[1:]}}); r != nil {
		t.Errorf("with the other approved before: %+v", r)
	}
}

type narrow struct{ answering }

func (narrow) TakesHook(h policy.Hook) bool { return h == policy.PreVFS }
func (narrow) TakesCall(c policy.Call) bool { return c.Changes() }

type mistyped struct{}

func (mistyped) Name() string                                                       { return "typo" }
func (mistyped) PreVfs(context.Context, policy.VFSContext) ([]policy.Action, error) { return nil, nil }

func TestRegistration(t *testing.T) {
	c := chainOf(t, Options{}, narrow{says("n", policy.Deny{})})
	for hook, v := range everyHook(t.Context(), c) {
		if !v.Clear() || c.Has(hook) != (hook == policy.PreVFS) {
			t.Errorf("%s reached a policy that filters it out", hook)
		}
	}
	if name, _ := c.Taker(policy.CallWrite); name != "n" || c.PreVFS(t.Context(), policy.VFSContext{Call: policy.CallWrite}).Clear() {
		t.Error("a write did not reach the policy that takes it")
	}
	if _, err := New(Options{}, mistyped{}); err == nil || !strings.Contains(err.Error(), "typo") {
		t.Errorf("a policy with no hook: %v", err)
	}
}
