package netgate

import (
	"context"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/policy"
)

// hostQuestion is about a host and port, or about a bare name on all its ports.
func hostQuestion(target string) []policy.Question {
	return []policy.Question{{Policy: netrules.Policy, Rule: target, Reason: "no rule names this host"}}
}

// foresee says what would become of an ask about a target.
func (t *transfer) foresee(target string) chain.Prospect {
	return t.policy.Hooks.Foresee(hostQuestion(target), chain.Subject{SessionID: t.about.SessionID, Tool: "network"})
}

// askAboutHost has a person lift the rules' refusal of a host that none of them names.
func (t *transfer) askAboutHost(ctx context.Context, unnamed *policy.Refusal, target string) *policy.Refusal {
	for _, answered := range []string{target, t.host.Name} {
		switch t.foresee(answered) {
		case chain.Allowed:
			return nil
		case chain.Rejected:
			return netrules.Refuse(target, "", "%s was rejected for this session", answered)
		case chain.Held, chain.Unheld:
		}
	}
	t.about.Caller = t.gate.named(t.about.Caller)
	about := chain.Subject{
		SessionID: t.about.SessionID, Caller: t.about.Caller, Hook: policy.PreNetwork, Tool: "network", Resource: target,
		Detail: strings.TrimSpace(t.about.Method + " " + t.about.URL), IsHost: true,
	}
	if about.Caller.Program == "" && len(about.Caller.Argv) > 0 {
		about.Caller.Program = about.Caller.Argv[0]
	}
	about.NoHold = t.gate.opts.Routine != nil && t.gate.opts.Routine(about.Caller.Program, t.host.Name)
	if target == t.host.Name {
		about.Detail = "a look-up of its name, for a connection to any port"
	}
	refusal := t.policy.Hooks.Settle(ctx, chain.Verdict{Questions: hostQuestion(target)}, about)
	switch {
	case refusal == nil:
		return nil
	case refusal.Kind == policy.Pending:
		pending := *unnamed
		pending.Kind, pending.AskID = policy.Pending, refusal.AskID
		return &pending
	}
	return netrules.Refuse(target, "", "%s is not allowed: %s", target, strings.TrimPrefix(refusal.Reason, "no rule names this host: "))
}

// AdmitLookup decides about a program that has looked up a name, in order to connect without the proxy. It returns the
// ports on which the name may be reached, of which the program has not said which it wants. The name is not resolved.
func (g *Gate) AdmitLookup(ctx context.Context, name string) (ports []int) {
	const web, secureWeb = 80, 443
	h, err := netrules.ParseHost(name)
	if err != nil {
		return nil
	}
	t := &transfer{gate: g, policy: g.opts.Policy.Load(), host: h}
	t.about = policy.NetworkContext{Scope: g.origin.Scope, Host: h.Name, Port: secureWeb}
	ports, others := t.policy.Network.Ports(name)
	withWeb := slices.Compact(slices.Sorted(slices.Values(append(slices.Clip(ports), web, secureWeb))))
	if others {
		return withWeb
	}
	if len(ports) > 0 || !strings.Contains(name, ".") { // one without a dot is mostly the machine's own
		return ports
	}
	d := t.policy.Network.JudgeHost(h, secureWeb)
	if d.Askable && g.opts.Asks {
		if t.foresee(h.WithPort(web)) == chain.Allowed || t.foresee(t.target()) == chain.Allowed {
			return withWeb
		}
		if d.Refusal = t.askAboutHost(ctx, d.Refusal, h.Name); d.Refusal == nil {
			return withWeb
		}
	}
	t.record(d.Refusal)
	return nil
}
