package approval

import (
	"fmt"
	"maps"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
)

// Processes end unannounced, so what they were allowed is forgotten when it grows past this.
const maxProcessGrants = 4096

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

// grants holds the answers that outlast their request.
type grants struct {
	standing  map[coverage]Answer
	processes map[processGrant]bool
}

// apply returns the questions that no earlier answer covers, and the answer if that settles the call.
func (g *grants) apply(questions []policy.Question, about chain.Subject) (open []policy.Question, settled Answer) {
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
		if !g.processes[processGrant{key, about.Process, path, about.Hook}] {
			return false
		}
	}
	return len(about.Paths) > 0
}

// remember keeps what an answered request goes on to cover.
func (g *grants) remember(r Request, process string) {
	if g.standing == nil {
		g.standing = map[coverage]Answer{}
	}
	if g.processes == nil || len(g.processes) > maxProcessGrants {
		g.processes = map[processGrant]bool{}
	}
	for _, q := range r.Questions {
		key := coverageOf(r.SessionID, r.Tool, q)
		if r.Scope == Session {
			g.standing[key] = r.Answer
		} else if r.Outcome == Allow && r.UpdatedInput == "" && process != "" {
			for _, path := range r.Paths {
				g.processes[processGrant{key, process, path, r.Hook}] = true
			}
		}
	}
}

func (g *grants) clear(ofSession func(string) bool) {
	maps.DeleteFunc(g.standing, func(key coverage, _ Answer) bool { return ofSession(key.session) })
	maps.DeleteFunc(g.processes, func(key processGrant, _ bool) bool { return ofSession(key.session) })
}

// Always says what an answer for the session would cover.
func (r Request) Always() string {
	rules := r.Questions[0].Rule
	for _, q := range r.Questions[1:] {
		rules += " and " + q.Rule
	}
	return fmt.Sprintf("every %s under %s, for this session", r.Tool, rules)
}
