package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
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
	takers   map[slot][]Policy
	approver Approver
	timeout  time.Duration
}

// A slot is a hook and, for the file hooks, one kind of call.
type slot struct {
	hook Hook
	call Call
}

// A Verdict is the combined answer to one hook. Pass it to [Chain.Settle].
type Verdict struct {
	Refusal   *Refusal
	Questions []Question
	Runtime   string
	Limit     Limit
}

// Clear reports whether the call may go ahead with nothing to ask.
func (v Verdict) Clear() bool { return v.Refusal == nil && len(v.Questions) == 0 }

// NewChain finds the hooks of each policy. A policy with none is an error, since a
// mistyped method would otherwise switch a guard off unseen.
func NewChain(opts Options, policies ...Policy) (*Chain, error) {
	c := &Chain{
		takers:   map[slot][]Policy{},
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
	}
	return c, nil
}

func slotsOf(p Policy) []slot {
	var slots []slot
	for hook, implemented := range implementedBy(p) {
		if filter, ok := p.(HookFilter); !implemented || ok && !filter.TakesHook(hook) {
			continue
		}
		slots = append(slots, slot{hook: hook})
		if hook != PreVFS && hook != PostVFS {
			continue
		}
		for _, call := range Calls() {
			if filter, ok := p.(CallFilter); !ok || filter.TakesCall(call) {
				slots = append(slots, slot{hook, call})
			}
		}
	}
	return slots
}

// Has reports whether any policy takes the hook.
func (c *Chain) Has(hook Hook) bool { return len(c.at(slot{hook: hook})) > 0 }

// Taker returns the name of the first policy whose PreVFS or PostVFS takes the call.
func (c *Chain) Taker(call Call) (name string, ok bool) {
	for _, hook := range []Hook{PreVFS, PostVFS} {
		if takers := c.at(slot{hook, call}); len(takers) > 0 {
			return takers[0].Name(), true
		}
	}
	return "", false
}

func (c *Chain) at(s slot) []Policy {
	if c == nil {
		return nil
	}
	return c.takers[s]
}

func consult[H, In any](
	ctx context.Context, c *Chain, s slot, method func(H, context.Context, In) ([]Action, error), in In,
) Verdict {
	var v Verdict
	for _, p := range c.at(s) {
		actions, err := c.guarded(ctx, func(ctx context.Context) ([]Action, error) {
			return method(p.(H), ctx, in)
		})
		for _, action := range actions {
			if err == nil && v.Refusal == nil {
				err = v.add(s.hook, p.Name(), action)
			}
		}
		if err != nil {
			reason := fmt.Sprintf("policy %s failed in %s: %v", p.Name(), s.hook, err)
			v.Refusal = &Refusal{Kind: Failed, Reason: reason, Policy: p.Name(), Scope: WholeCommand}
		}
		if v.Refusal != nil {
			return Verdict{Refusal: v.Refusal}
		}
	}
	return v
}

// guarded runs a hook on a goroutine of its own, so that one which ignores its
// context, panics or exits the goroutine cannot take the caller with it.
func (c *Chain) guarded(ctx context.Context, hook func(context.Context) ([]Action, error)) ([]Action, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()

	type answer struct {
		actions []Action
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
func (v *Verdict) add(hook Hook, name string, action Action) error {
	switch a := action.(type) {
	case Deny:
		v.Refusal = &Refusal{Kind: Denied, Reason: cmp.Or(a.Reason, "denied by policy"), Policy: name, Scope: WholeCommand, Rule: a.Rule}
		if a.Operand != "" {
			v.Refusal.Scope, v.Refusal.Operand = OneOperand, a.Operand
		}
		return nil
	case Ask:
		if hook != PreWorkspace {
			reason := cmp.Or(a.Reason, "no standing approval")
			v.Ask(Question{Policy: name, Rule: cmp.Or(a.Rule, reason), Reason: reason, Risk: a.Risk, Suggestion: a.Suggestion})
			return nil
		}
	case Route:
		if hook == PreExecute {
			return v.route(name, a.Runtime)
		}
	case Limit:
		if !a.valid() {
			return errors.New("a Limit is negative")
		}
		if hook == PostExecute {
			v.Limit = v.Limit.Merge(a)
			return nil
		}
	}
	return fmt.Errorf("this hook may not answer with %T", action)
}

// Ask adds a question to the verdict, unless it is already there.
func (v *Verdict) Ask(q Question) {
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
		v.Refusal = &Refusal{Kind: Denied, Reason: reason, Policy: name, Scope: WholeCommand}
	default:
		v.Runtime = runtime
	}
	return nil
}
