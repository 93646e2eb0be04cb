package checker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/analysis"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

// PolicyName is the name under which a checker refuses and asks.
const PolicyName = "permissions"

var (
	_ policy.PreExecuteHook = (*Checker)(nil)
	_ policy.PreCommandHook = (*Checker)(nil)
	_ policy.PreNetworkHook = (*Checker)(nil)
	_ policy.HookFilter     = (*Checker)(nil)
)

// Name returns "permissions".
func (*Checker) Name() string { return PolicyName }

// TakesHook spares each command a round trip unless some rule can deny one.
func (c *Checker) TakesHook(hook policy.Hook) bool {
	return hook != policy.PreCommand || slices.ContainsFunc(c.matchers, deniesCommands)
}

func deniesCommands(m *matcher) bool {
	return m.Decision == permission.Deny && (m.Tool == permission.Bash || m.Tool == permission.Read) && m.content != nil
}

// PreExecute judges a line as a call of [Bash].
func (c *Checker) PreExecute(ctx context.Context, in policy.ExecuteContext) ([]policy.Action, error) {
	s, call := c.Session(in.SessionID), permission.Call{Tool: permission.Bash, Resource: in.Line, Dir: in.Dir}
	if in.DryRun {
		return s.Judge(call).actions(call, ""), nil
	}
	v, warning := s.Check(ctx, call), ""
	switch v.Decision {
	case permission.Allow:
		s.Allowed()
	case permission.Deny:
		warning = s.Refused(call)
	case permission.Ask: // it is counted when it is answered
	}
	return v.actions(call, warning), nil
}

// PreCommand applies the deny rules to an expanded command, which may come from a script, and
// to the files that it names.
func (c *Checker) PreCommand(_ context.Context, in policy.CommandContext) ([]policy.Action, error) {
	s := c.Session(in.SessionID)
	s.mu.Lock()
	matchers := slices.Concat(c.matchers, s.matchers)
	s.mu.Unlock()
	parts := []part{{tool: permission.Bash, class: permission.ClassBash, command: &analysis.Command{Argv: in.Argv}}}
	for _, name := range in.Paths {
		parts = append(parts, part{tool: permission.Read, class: permission.ClassReadOnly, paths: []string{name}})
	}
	for _, p := range parts {
		m := decide(matchers, p)
		if m != nil && deniesCommands(m) {
			return []policy.Action{policy.Deny{Reason: fmt.Sprintf("%s is denied by %s", in.Command, m.Rule), Rule: m.describe()}}, nil
		}
	}
	return nil, nil
}

// PreNetwork judges a request as a call of [WebFetch]. The network rules have allowed its
// host already, so the want of a rule here is no reason to ask.
func (c *Checker) PreNetwork(_ context.Context, in policy.NetworkContext) ([]policy.Action, error) {
	if in.Mount != "" {
		return nil, nil
	}
	call := permission.Call{Tool: permission.WebFetch, Resource: net.JoinHostPort(in.Host, strconv.Itoa(in.Port))}
	h := c.Session(in.SessionID).hear(call)
	h.findings = slices.DeleteFunc(h.findings, func(f Finding) bool { return f.routine })
	if in.Caller.Door != policy.DoorProxy && in.Method != "" && in.Method != http.MethodGet && in.Method != http.MethodHead {
		h.refuseInPlan("a " + in.Method + " request")
	}
	return h.verdict().actions(call, ""), nil
}

func (v Verdict) actions(call permission.Call, warning string) (actions []policy.Action) {
	if v.Decision == permission.Deny {
		return []policy.Action{policy.Deny{Reason: v.Reason() + warning, Rule: v.Findings[0].Rule}}
	}
	for _, q := range v.Questions(call) {
		actions = append(actions, policy.Ask{Reason: q.Reason, Rule: q.Rule, Risk: q.Risk, Suggestion: q.Suggestion})
	}
	return actions
}

// Refusal returns the record of a denied call, or nil for any other.
func (v Verdict) Refusal() *policy.Refusal {
	if v.Decision != permission.Deny {
		return nil
	}
	return &policy.Refusal{Kind: policy.Denied, Reason: v.Reason(), Policy: PolicyName, Scope: policy.WholeCommand, Rule: v.Findings[0].Rule}
}

// Questions returns what a person must be asked about the call. An answer of "always" covers
// the rule that asked or that is suggested, and without either only this very call.
func (v Verdict) Questions(call permission.Call) (questions []policy.Question) {
	if v.Decision != permission.Ask {
		return nil
	}
	// A rule's name reaches the audit log, and the call may hold credentials.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{call.Tool, cmp.Or(call.Resource, call.Input), call.Dir}))
	itself := fmt.Sprintf("this very call, %x", sum[:16])
	for _, f := range v.Findings {
		questions = append(questions, policy.Question{
			Policy: PolicyName, Rule: cmp.Or(f.Rule, f.Suggestion, itself), Reason: f.Reason, Risk: string(v.Risk), Suggestion: f.Suggestion,
		})
	}
	return questions
}

// Learning returns an approver that passes questions on to next, and tells the sessions how
// the checker's own were answered.
func (c *Checker) Learning(next chain.Approver) chain.Approver { return learner{c, next} }

func (l learner) Foresee(questions []policy.Question, about chain.Subject) chain.Prospect {
	if next, ok := l.next.(chain.Foreseer); ok {
		return next.Foresee(questions, about)
	}
	return chain.Unheld
}

type learner struct {
	checker *Checker
	next    chain.Approver
}

func (l learner) Approve(ctx context.Context, questions []policy.Question, about chain.Subject) *policy.Refusal {
	revised := false
	if revise := about.Revise; revise != nil {
		about.Revise = func(resource string) {
			revised = resource != about.Resource
			revise(resource)
		}
	}
	refusal := l.next.Approve(ctx, questions, about)
	var asked Verdict
	for _, q := range questions {
		if q.Policy == PolicyName {
			asked.Findings = append(asked.Findings, Finding{Suggestion: q.Suggestion})
		}
	}
	if revised || len(asked.Findings) == 0 || refusal != nil && refusal.Kind != policy.Denied {
		return refusal
	}
	s := l.checker.Session(about.SessionID)
	if s.Answered(asked, refusal == nil); refusal != nil {
		tool := map[policy.Hook]string{policy.PreExecute: permission.Bash, policy.PreNetwork: permission.WebFetch}[about.Hook]
		refusal.Reason += s.Refused(permission.Call{Tool: cmp.Or(tool, about.Tool), Resource: about.Resource})
	}
	return refusal
}
