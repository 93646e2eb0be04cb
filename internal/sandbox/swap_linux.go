package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
)

var _ inforce.Dependent = (*Sandbox)(nil)

// CanEnforce refuses nothing. What the sandbox lets past the doors is named by [Sandbox.Swapped].
func (*Sandbox) CanEnforce(*inforce.Policy) error { return nil }

// Swapped follows the policy with the sandbox's binds and listeners. Its mount follows by itself.
func (s *Sandbox) Swapped() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.View.Policy()
	failures := []error{s.bindNewMounts(), s.lanes.Reconsider(), s.nameOutruled(), s.bridge.Follow()}
	if s.publishes {
		failures = append(failures, s.bridge.Publish(now.Published))
	}
	if s.trust == nil && now.OpensTLS() {
		failures = append(failures, errors.New("programs that were started with no credential or request rule do not trust the gate, so TLS to those hosts fails"))
	}
	if s.unjudged.Load() && now.JudgesCommands() {
		failures = append(failures, errors.New("the rules on commands do not bind the programs that were started without any, nor what those run"))
	}
	return errors.Join(failures...)
}

// Publish opens the policy's ports on the host's loopback, from now on.
func (s *Sandbox) Publish() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.publishes = true
	return s.bridge.Publish(s.config.View.Policy().Published)
}

func (s *Sandbox) bindNewMounts() (failures error) {
	served, err := s.config.served()
	if err != nil {
		return err
	}
	for _, e := range served {
		i := slices.IndexFunc(s.entries, func(bound confine.Entry) bool { return bound.Path == e.Path && bound.Kind == e.Kind })
		if i >= 0 && s.entries[i].NoExec == e.NoExec {
			continue
		}
		wanted := e
		verdict, _ := s.config.View.Quiet().Explain(e.Path, false)
		wanted.Writable = verdict.Mode >= mounts.Write
		if err := s.box.Extend(wanted); err != nil {
			failures = errors.Join(failures, err)
		} else if i >= 0 {
			s.entries[i] = e
		} else {
			s.entries = append(s.entries, e)
		}
	}
	return failures
}

func (s *Sandbox) nameOutruled() error {
	own, err := s.config.OwnRules()
	if err != nil {
		return err
	}
	if names := s.config.Host.Outruled(s.fittings, own); len(names) > 0 {
		return fmt.Errorf("a rule now bears on what the sandbox took from the host at its start: %s", strings.Join(names, ", "))
	}
	return nil
}
