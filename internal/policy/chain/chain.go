// Package chain consults a list of policies, combines their answers as package policy describes, and
// puts what they ask to an [Approver].
package chain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// defaultTimeout is how long a hook may take unless [Options] says otherwise.
const defaultTimeout = 10 * time.Second

// Options tunes a [Chain].
type Options struct {
	// Approver answers asks. Without one, every ask is refused as pending.
	Approver Approver
	// Timeout bounds each call of a hook. The default is 10 seconds.
	Timeout time.Duration
}

// A Chain consults policies in order and combines their answers. It is safe for
// concurrent use. A nil Chain has no policies.
type Chain struct {
	takers   map[slot][]policy.Policy
	approver Approver
	timeout  time.Duration
	// readsRequests is set if a policy is a policy.RequestReader.
	readsRequests bool
}

// A slot is a hook and, for the file hooks, one kind of call.
type slot struct {
	hook policy.Hook
	call policy.Call
}

// A Verdict is the combined answer to one hook. Pass it to [Chain.Settle].
type Verdict struct {
	Refusal   *policy.Refusal
	Questions []policy.Question
	Runtime   string
	Limit     policy.Limit
}

// Clear reports whether the call may go ahead with nothing to ask.
func (v Verdict) Clear() bool { return v.Refusal == nil && len(v.Questions) == 0 }

// New finds the hooks of each policy. A policy with none is an error, since a
// mistyped method would otherwise switch a guard off unseen.
func New(opts Options, policies ...policy.Policy) (*Chain, error) {
	c := &Chain{
		takers:   map[slot][]policy.Policy{},
		approver: opts.Approver,
		timeout:  cmp.Or(opts.Timeout, defaultTimeout),
	}
	for _, p := range policies {
		if p == nil {
			return nil, errors.New("a policy is nil")
		}
		slots := slotsOf(p)
		if len(slots) == 0 {
			return nil, fmt.Errorf("policy %q takes no hook: check its methods against the hook interfaces", p.Name())
		}
		for _, s := range slots {
			c.takers[s] = append(c.takers[s], p)
		}
		if reader, ok := p.(policy.RequestReader); ok && reader.ReadsRequests() {
			c.readsRequests = true
		}
	}
	return c, nil
}

func slotsOf(p policy.Policy) []slot {
	var slots []slot
	for hook, implemented := range implementedBy(p) {
		if filter, ok := p.(policy.HookFilter); !implemented || ok && !filter.TakesHook(hook) {
			continue
		}
		slots = append(slots, slot{hook: hook})
		if hook != policy.PreVFS && hook != policy.PostVFS {
			continue
		}
		for _, call := range policy.Calls() {
			if filter, ok := p.(policy.CallFilter); !ok || filter.TakesCall(call) {
				slots = append(slots, slot{hook, call})
			}
		}
	}
	return slots
}

// Has reports whether any policy takes the hook.
func (c *Chain) Has(hook policy.Hook) bool { return len(c.at(slot{hook: hook})) > 0 }

// ReadsRequests reports whether any policy asks to see each request that is sent over TLS.
func (c *Chain) ReadsRequests() bool { return c != nil && c.readsRequests }

// Taker returns the name of the first policy whose PreVFS or PostVFS takes the call.
func (c *Chain) Taker(call policy.Call) (name string, ok bool) {
	for _, hook := range []policy.Hook{policy.PreVFS, policy.PostVFS} {
		if takers := c.at(slot{hook, call}); len(takers) > 0 {
			return takers[0].Name(), true
		}
	}
	return "", false
}

func (c *Chain) at(s slot) []policy.Policy {
	if c == nil {
		return nil
	}
	return c.takers[s]
}

func consult[H, In any](
	ctx context.Context, c *Chain, s slot, method func(H, context.Context, In) ([]policy.Action, error), in In,
) Verdict {
	var v Verdict
	for _, p := range c.at(s) {
		actions, err := c.guarded(ctx, func(ctx context.Context) ([]policy.Action, error) {
			return method(p.(H), ctx, in)
		})
		for _, action := range actions {
			if err == nil && v.Refusal == nil {
				err = v.add(s.hook, p.Name(), action)
			}
		}
		if err != nil {
			reason := fmt.Sprintf("policy %s failed in %s: %v", p.Name(), s.hook, err)
			v.Refusal = &policy.Refusal{Kind: policy.Failed, Reason: reason, Policy: p.Name(), Scope: policy.WholeCommand}
		}
		if v.Refusal != nil {
			return Verdict{Refusal: v.Refusal}
		}
	}
	return v
}

// guarded runs a hook on a goroutine of its own, so that one which ignores its
// context, panics or exits the goroutine cannot take the caller with it.
func (c *Chain) guarded(ctx context.Context, hook func(context.Context) ([]policy.Action, error)) ([]policy.Action, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	type answer struct {
		actions []policy.Action
		err     error
	}
	done := make(chan answer, 1)
	go func() {
		a := answer{err: errors.New("it ended without an answer")}
		defer func() {
			if cause := recover(); cause != nil {
				a.err = fmt.Errorf("panic: %v", cause)
			}
			done <- a
		}()
		a.actions, a.err = hook(ctx)
	}()

	select {
	case a := <-done:
		return a.actions, a.err
	case <-ctx.Done():
		return nil, fmt.Errorf("no answer in time: %w", ctx.Err())
	}
}

// add folds one answer into the verdict, or says why this hook may not give it.
func (v *Verdict) add(hook policy.Hook, name string, action policy.Action) error {
	switch a := action.(type) {
	case policy.Deny:
		v.Refusal = &policy.Refusal{Kind: policy.Denied, Reason: cmp.Or(a.Reason, "denied by policy"), Policy: name, Scope: policy.WholeCommand, Rule: a.Rule}
		if a.Operand != "" {
			v.Refusal.Scope, v.Refusal.Operand = policy.OneOperand, a.Operand
		}
		return nil
	case policy.Ask:
		if hook != policy.PreWorkspace {
			reason := cmp.Or(a.Reason, "no standing approval")
			v.Ask(policy.Question{Policy: name, Rule: cmp.Or(a.Rule, reason), Reason: reason, Risk: a.Risk, Suggestion: a.Suggestion})
			return nil
		}
	case policy.Route:
		if hook == policy.PreExecute {
			return v.route(name, a.Runtime)
		}
	case policy.Limit:
		if min(a.MaxLines, a.MaxBytes, int64(a.Timeout), a.WalkLimit) < 0 {
			return errors.New("a Limit is negative")
		}
		if hook == policy.PostExecute {
			v.Limit = v.Limit.Merge(a)
			return nil
		}
	}
	return fmt.Errorf("this hook may not answer with %T", action)
}

// Ask adds a question to the verdict, unless it is already there.
func (v *Verdict) Ask(q policy.Question) {
	if !slices.Contains(v.Questions, q) {
		v.Questions = append(v.Questions, q)
	}
}

func (v *Verdict) route(name, runtime string) error {
	switch {
	case runtime == "":
		return errors.New("a Route names no runtime")
	case v.Runtime != "" && v.Runtime != runtime:
		reason := fmt.Sprintf("the line is routed to both %s and %s", v.Runtime, runtime)
		v.Refusal = &policy.Refusal{Kind: policy.Denied, Reason: reason, Policy: name, Scope: policy.WholeCommand}
	default:
		v.Runtime = runtime
	}
	return nil
}
