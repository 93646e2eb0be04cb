package agenthook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/classify"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/permission"
)

const (
	// maxRevisions bounds how often approvals may replace the input of one call.
	maxRevisions = 3
	maxDiffBytes = 4 << 20
)

// A hearing is one request before a workspace.
type hearing struct {
	request *Request
	ws      *assembly.Workspace
	session *assembly.Session
	// checker is nil if no permissions are configured.
	checker *checker.Session
	memory  *memory
	caller  policy.Caller
	wait    time.Duration
	// lasting is set if the session outlives the request. It then remembers for itself, and has a control socket.
	lasting bool
}

// hear judges a request. For an agent that cannot ask, it holds an ask on the workspace's queue:
// for h.wait, or else as long as the configuration or the agent's default says.
func (h *hearing) hear(ctx context.Context, r *Request) (Answer, error) {
	h.request, h.ws, h.checker = r, h.session.Workspace(), h.session.Permissions()
	h.caller = policy.Caller{Door: policy.DoorHook, Program: r.agent.Name}
	h.wait = cmp.Or(h.wait, h.ws.Settings().File.Asks.Wait, r.agent.Wait)
	switch {
	case h.checker == nil:
	case h.lasting:
		h.memory.History = h.checker.History()
	default:
		h.checker.SetHistory(h.memory.History)
	}
	return h.decide(classify.WithConversation(ctx, r.conversation))
}

// conclude gives an answer that counts in the session's memory. Nothing slow may happen in it.
func (h *hearing) conclude(answer func() Answer) (Answer, error) {
	if h.lasting || h.checker == nil && len(h.memory.Standing) == 0 {
		return answer(), nil
	}
	before := h.memory.History
	done, err := h.memory.catchUp()
	if err != nil {
		return Answer{}, err
	}
	defer done()
	if h.checker == nil {
		return answer(), h.memory.keep()
	}
	h.checker.SetHistory(replay(h.memory.History, before, h.checker.History()))
	given := answer()
	h.memory.History = h.checker.History()
	return given, h.memory.keep()
}

func (h *hearing) decide(ctx context.Context) (Answer, error) {
	for revisions := range maxRevisions + 1 {
		uses, err := h.request.agent.uses(h.request)
		if err != nil {
			return Answer{}, err
		}
		verdict, allowedBy, err := h.judge(ctx, uses)
		switch h.memory.apply(&verdict, h.request.Tool); {
		case err != nil:
			return Answer{}, err
		case verdict.Refusal != nil:
			return h.conclude(func() Answer { return h.refuse(verdict.Refusal, uses[0]) })
		case verdict.Clear():
			return h.conclude(func() Answer { return h.allow(allowedBy, revisions > 0) })
		case h.request.agent.Wait == 0:
			return Answer{Decision: permission.Ask, Reason: describe(verdict.Questions)}, nil
		}
		revised, refusal, err := h.hold(ctx, verdict, uses)
		switch {
		case err != nil:
			return Answer{}, err
		case refusal != nil:
			return h.conclude(func() Answer { return h.refuse(refusal, uses[0]) })
		case !revised:
			return h.conclude(func() Answer { return h.allow("a person approved it", revisions > 0) })
		}
	}
	return Answer{}, errors.New("the approver keeps changing the input")
}

// judge returns the word of all the rules, and why the checker allows the request if it says so outright.
func (h *hearing) judge(ctx context.Context, uses []use) (_ chain.Verdict, allowedBy string, _ error) {
	r := &ruling{sight: h.request.sight, ws: h.ws, session: h.session}
	for _, u := range uses {
		if err := r.add(ctx, u); err != nil {
			return chain.Verdict{}, "", err
		}
	}
	if h.checker != nil {
		r.addMatches(h.checker)
	}
	outright := true
	for _, u := range uses {
		if h.checker == nil || r.Refusal != nil {
			break
		}
		if u.restricts {
			continue
		}
		v := h.checker.Check(ctx, u.Call)
		r.Refusal = v.Refusal()
		for _, q := range v.Questions(u.Call) {
			r.Ask(q)
		}
		outright, allowedBy = outright && len(v.Findings) > 0, v.Reason()
	}
	if !outright {
		allowedBy = ""
	}
	return r.Verdict, allowedBy, nil
}

func describe(questions []policy.Question) string {
	var reasons, suggestions []string
	risk := ""
	for _, q := range questions {
		if reasons, risk = append(reasons, q.Reason), cmp.Or(risk, q.Risk); q.Suggestion != "" {
			suggestions = append(suggestions, q.Suggestion)
		}
	}
	text := strings.Join(reasons, "; ")
	if risk != "" {
		text = risk + " risk: " + text
	}
	if len(suggestions) == len(questions) {
		text += ". To stop asking, add to permissions.allow: " + strings.Join(slices.Compact(suggestions), ", ")
	}
	return text
}

func (h *hearing) allow(reason string, revised bool) Answer {
	if h.checker != nil {
		h.checker.Allowed()
	}
	if reason == "" && !revised {
		return Answer{}
	}
	return Answer{Decision: permission.Allow, Reason: cmp.Or(reason, "a person approved it"), Revised: revised}
}

func (h *hearing) refuse(refusal *policy.Refusal, u use) Answer {
	answer := Answer{Decision: permission.Deny, Reason: refusal.Reason}
	event := policy.Event{Caller: h.caller, Action: "tool", Resource: h.request.Tool, Refusal: refusal}
	class := checker.ClassOf(u.Tool)
	if class == permission.ClassFile || class == permission.ClassReadOnly {
		event.Path = u.Resource
	}
	h.session.Record(event)
	if h.checker == nil {
		return answer
	}
	if h.checker.History().Denials == h.memory.History.Denials { // the checker counts its own rejected asks
		answer.Reason += h.checker.Refused(u.Call)
	}
	// We never hear the answer to such an agent's own asks, so it is stopped and the count starts again.
	history := h.checker.History()
	if history.Denials >= checker.StopAfter && h.request.agent.Wait == 0 {
		answer.Stop, history.Denials = true, 0
		h.checker.SetHistory(history)
	}
	return answer
}

// hold waits for a person. If the approval gives another input, the request is changed to that.
func (h *hearing) hold(ctx context.Context, verdict chain.Verdict, uses []use) (revised bool, _ *policy.Refusal, _ error) {
	if !h.lasting {
		socket, err := control.Serve(h.session)
		if err != nil {
			return false, nil, err
		}
		defer socket.Close()
	}
	defer h.ws.Asks().Attach()() // so that the ask is held until an approver finds this process

	about, first := h.subject(uses), uses[0]
	if first.field != "" && !slices.ContainsFunc(uses[1:], func(u use) bool { return u.field != "" }) {
		about.Revise = func(resource string) {
			revised = resource != first.Resource
			h.request.Input[first.field], _ = json.Marshal(resource) // text always encodes
		}
	}
	refusal := h.session.View().Policy().Hooks.Settle(ctx, verdict, about)
	for _, q := range verdict.Questions {
		if answer, ok := h.ws.Asks().Standing(about.SessionID, about.Tool, q); ok {
			h.memory.Standing = append(h.memory.Standing, standing{keyOf(h.request.Tool, q), answer.Outcome})
		}
	}
	if refusal != nil && refusal.Kind == policy.Pending && !h.lasting {
		// The ask ends with this process, so there is nothing to come back for.
		refusal.Kind, refusal.AskID = policy.Denied, ""
		refusal.Reason += `: nobody answered: the user can answer with "mirage-mount approve"`
	}
	return revised, refusal, nil
}

func (h *hearing) subject(uses []use) chain.Subject {
	first := uses[0]
	about := chain.Subject{
		SessionID: h.session.ID(), Caller: h.caller, Tool: first.Tool, Resource: cmp.Or(first.Resource, first.Input), Dir: first.Dir,
		MaxHold: h.wait,
	}
	if first.Tool == permission.Bash {
		about.Line = first.Resource
	}
	var changes []policy.Change
	for _, u := range uses {
		if u.change == nil {
			continue
		}
		name := h.request.sight.realPath(absolute(u.Dir, u.Resource))
		before, whole := h.request.sight.readEnd(name, maxDiffBytes)
		change := policy.Change{Kind: policy.Modified}
		if whole || !h.request.sight.exists(name) {
			change = u.change(before)
		}
		change.Path = name
		about.Paths, changes = append(about.Paths, name), append(changes, change)
	}
	about.Changes = func() []policy.Change { return changes }
	return about
}
