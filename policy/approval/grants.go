package approval

import (
	"fmt"
	"maps"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	// Processes end unannounced, so what they were allowed is forgotten when it grows past this.
	maxProcessGrants = 4096
	// savePause is the pause in a process's writes that ends a save.
	savePause = time.Second
)

// A coverage is what an answer for the session is about.
type coverage struct{ session, tool, policy, rule string }

func coverageOf(session, tool string, q policy.Question) coverage {
	return coverage{session, tool, q.Policy, q.Rule}
}

// A processGrant is what an answer for once leaves with a process on a FUSE mount.
type processGrant struct {
	coverage
	process, path string
	hook          policy.Hook
}

// A save is how far a process has come with the change that it was allowed.
type save struct {
	last    time.Time
	written bool
}

// takes reports whether a call is still part of the save.
func (s save) takes(about chain.Subject) bool {
	if about.Tool != "write" {
		return true
	}
	begins := about.Call != policy.CallWrite && about.Call != policy.CallSetAttr
	return time.Since(s.last) < savePause && (!begins || !s.written)
}

// grants holds the answers that outlast their request.
type grants struct {
	standing  map[coverage]Answer
	processes map[processGrant]save
}

// apply is cover for a call that is being made.
func (g *grants) apply(questions []policy.Question, about chain.Subject) (open []policy.Question, settled Answer) {
	open, settled = g.cover(questions, about)
	for _, q := range questions {
		if key := coverageOf(about.SessionID, about.Tool, q); g.coversProcess(key, about) {
			g.grantProcess(key, about.Process, about.Paths, about.Hook, about.Call)
		}
	}
	return open, settled
}

// cover returns the questions that no earlier answer covers, and the answer if that settles the call.
func (g *grants) cover(questions []policy.Question, about chain.Subject) (open []policy.Question, settled Answer) {
	for _, q := range questions {
		key := coverageOf(about.SessionID, about.Tool, q)
		switch answer := g.standing[key]; {
		case answer.Outcome == Deny:
			return nil, answer
		case answer.Outcome == Allow:
			settled = answer
		case g.coversProcess(key, about):
			settled = Answer{Outcome: Allow, Scope: Once}
		default:
			open = append(open, q)
		}
	}
	if len(open) > 0 {
		return open, Answer{Outcome: Pending}
	}
	return nil, settled
}

func (g *grants) coversProcess(key coverage, about chain.Subject) bool {
	for _, path := range about.Paths {
		if s, ok := g.processes[processGrant{key, about.Process, path, about.Hook}]; !ok || !s.takes(about) {
			return false
		}
	}
	return len(about.Paths) > 0 && about.Digest == ""
}

func (g *grants) grantProcess(key coverage, process string, paths []string, hook policy.Hook, call policy.Call) {
	for _, path := range paths {
		grant := processGrant{key, process, path, hook}
		opens := call == policy.CallCreate || call == policy.CallOpen || call == policy.CallTruncate || call == policy.CallSetAttr
		ongoing := g.processes[grant].written && call == policy.CallSetAttr
		g.processes[grant] = save{last: time.Now(), written: !opens || ongoing}
	}
}

// remember keeps what an answered request goes on to cover.
func (g *grants) remember(r Request, process string) {
	if g.standing == nil {
		g.standing = map[coverage]Answer{}
	}
	if g.processes == nil || len(g.processes) > maxProcessGrants {
		g.processes = map[processGrant]save{}
	}
	for _, q := range r.Questions {
		key := coverageOf(r.SessionID, r.Tool, q)
		if r.Scope == Session {
			g.standing[key] = r.Answer
		} else if r.Outcome == Allow && r.UpdatedInput == "" && process != "" {
			g.grantProcess(key, process, r.Paths, r.Hook, r.Call)
		}
	}
}

func (g *grants) clear(ofSession func(string) bool) {
	maps.DeleteFunc(g.standing, func(key coverage, _ Answer) bool { return ofSession(key.session) })
	maps.DeleteFunc(g.processes, func(key processGrant, _ save) bool { return ofSession(key.session) })
}

// Always says what an answer for the session would cover.
func (r Request) Always() string {
	rules := r.Questions[0].Rule
	if r.IsHost {
		return "every connection to " + rules + ", for this session"
	}
	for _, q := range r.Questions[1:] {
		rules += " and " + q.Rule
	}
	return fmt.Sprintf("every %s under %s, for this session", r.Tool, rules)
}
