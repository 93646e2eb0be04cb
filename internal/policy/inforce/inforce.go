// Package inforce holds the policy that binds a session as one value, and replaces it as one.
//
// A door loads the [Policy] once for each call, and judges all of that call by it. So a call sees
// the old policy or the new one and never parts of both, and one that began before a [Swap] may
// end after it. What outlasts a call, as the kernel's caches do, is a [Dependent].
//
// The shell loads it once for the commands and variables of a line. An open file is judged again at its next use; an open connection is
// not. What something live cannot follow is named, and errs on the safe side: a cached mount hides what a new deny or ask covers.
package inforce

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/checker"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A Policy is all that judges a session. It never changes once it is in a [Slot]. The zero value
// allows no connection, and restricts nothing else.
type Policy struct {
	Paths *ruleset.Set
	// Modes lowers the mode of mounts, by prefix.
	Modes    map[string]mounts.Mode
	Commands *ruleset.Commands
	Vars     *ruleset.Vars
	Network  *netrules.Rules
	Secrets  standin.Set
	Hooks    *chain.Chain
	// Permissions is nil unless they are configured. It is also the last of Hooks.
	Permissions *checker.Checker
	// Published holds the ports on which the host may reach the session's job, as PORT or HOSTPORT:PORT.
	Published []string
}

// JudgesCommands reports whether the policy could refuse to start some program.
func (p *Policy) JudgesCommands() bool {
	return !p.Commands.Empty() || p.Hooks.Has(policy.PreCommand) || p.Paths.BindsCommands()
}

// OpensTLS reports whether the gate must read the requests to some host.
func (p *Policy) OpensTLS() bool {
	return len(p.Secrets) > 0 || p.Network.HasRequests() || p.Hooks.ReadsRequests()
}

// A Dependent has built something on the policy that outlasts a call.
type Dependent interface {
	// CanEnforce says why it could not hold callers to next, or returns nil. The slot is locked.
	CanEnforce(next *Policy) error
	// Swapped returns once nothing that an earlier policy let through is served again unjudged. Its
	// error names what it cannot follow.
	Swapped() error
}

// A Slot holds the policy in force. It is safe for concurrent use.
type Slot struct {
	policy atomic.Pointer[Policy]

	mu         sync.Mutex
	dependents []*Dependent // replaced, never changed in place
}

// NewSlot returns a slot that holds p.
func NewSlot(p Policy) *Slot {
	s := &Slot{}
	s.policy.Store(&p)
	return s
}

// Load returns the policy in force. Its address tells it from every other.
func (s *Slot) Load() *Policy { return s.policy.Load() }

// Add gives d a say in each swap until remove is called. It fails if a swap has already brought
// in what d cannot enforce.
func (s *Slot) Add(d Dependent) (remove func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := d.CanEnforce(s.Load()); err != nil {
		return func() {}, err
	}
	s.dependents = append(slices.Clip(s.dependents), &d)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dependents = slices.DeleteFunc(slices.Clone(s.dependents), func(other *Dependent) bool { return other == &d })
	}, nil
}

// Swap puts each policy in force in its slot, calls then unless it is nil, and returns once every dependent
// has followed as far as it can. If one could not enforce its policy at all, no slot changes.
//
// Preconditions: no other Swap of several of these slots is under way.
func Swap(next map[*Slot]Policy, then func()) (unfollowed []error, err error) {
	dependents, err := store(next)
	if err == nil && then != nil {
		then()
	}
	for _, d := range dependents {
		if err := (*d).Swapped(); err != nil {
			unfollowed = append(unfollowed, err)
		}
	}
	return unfollowed, err
}

func store(next map[*Slot]Policy) (dependents []*Dependent, err error) {
	for s, p := range next {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, d := range s.dependents {
			if err := (*d).CanEnforce(&p); err != nil {
				return nil, err
			}
		}
		dependents = append(dependents, s.dependents...)
	}
	for s, p := range next {
		s.policy.Store(&p)
	}
	return dependents, nil
}
