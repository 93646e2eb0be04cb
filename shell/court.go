package shell

import (
	"maps"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A court is a session under one policy. One court judges all the commands and variables of a
// line, since its worker is told beforehand what to ask about. File calls and requests are judged
// by the policy in force when each is made.
type court struct {
	*Session
	policy *inforce.Policy
	// agentGates takes the place of gates in a line for an agent.
	gates, agentGates wire.Gates
}

// court returns the session under the policy now in force.
func (s *Session) court() *court {
	p := s.opts.View.Policy()
	if latest := s.latest.Load(); latest != nil && latest.policy == p {
		return latest
	}
	c := &court{Session: s, policy: p}
	c.gates, c.agentGates = c.gatesFor(s.opts.Limits), c.gatesFor(s.agentLimits)
	s.latest.Store(c)
	return c
}

// gatesFor works out what the worker must ask about.
func (s *court) gatesFor(limits []CommandLimit) wire.Gates {
	has := s.policy.Hooks.Has
	g := wire.Gates{
		Plan: has(policy.PreExecute) || has(policy.PostExecute), Results: has(policy.PostExecute),
		Finish: has(policy.PostCommand), BeforeVar: has(policy.PreSession), AfterVar: has(policy.PostSession),
	}
	g.Programs, g.All = s.policy.Commands.Programs()
	g.Reads, g.Writes = s.policy.Paths.Restricts()
	for _, l := range limits {
		g.Programs = append(g.Programs, l.Command)
		g.All = g.All || l.Command == AllCommands || l.Command == WholeLine && l.WalkLimit > 0
	}
	g.All = g.All || g.Finish || has(policy.PreCommand)
	return g
}

// adopt makes a state the session's own. Hidden variables never reach a worker.
func (s *court) adopt(next wire.State) *state {
	next.Vars = maps.Clone(next.Vars)
	maps.DeleteFunc(next.Vars, func(name string, _ interp.Variable) bool { return s.policy.Vars.Hides(name) })
	return &state{next, s.policy.Vars}
}
