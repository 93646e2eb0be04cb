package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var _ inforce.Dependent = (*Sandbox)(nil)

// CanEnforce refuses nothing. What the sandbox lets past the doors is named by [Sandbox.Swapped].
func (*Sandbox) CanEnforce(*inforce.Policy) error { return nil }

// Swapped follows the policy with the sandbox's binds and listeners. Its mount follows by itself.
func (s *Sandbox) Swapped() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.config.View.Policy()
	failures := []error{s.bindNewMounts(), s.unbindRuled(now.Paths), s.nameOutruled(), s.bridge.Follow()}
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

// unbindRuled gives back to the dispatcher the direct directories on which a rule now bears.
func (s *Sandbox) unbindRuled(set *ruleset.Set) (failures error) {
	s.entries = slices.DeleteFunc(s.entries, func(e confine.Entry) bool {
		if e.Kind != confine.Host || e.Source != e.Path || !posix.Holds(s.config.Host.Settings.Project, e.Path) || checkUnruled(set, e.Path) == nil {
			return false
		}
		failures = errors.Join(failures, s.box.Detach(e.Path),
			fmt.Errorf("%s is no longer direct, since a rule bears on it; a program that is already in it is not bound", e.Path))
		return true
	})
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

// checkUnruled fails if some rule bears on a directory that is bound past the dispatcher.
func checkUnruled(set *ruleset.Set, dir string) error {
	query := ruleset.Query{Path: dir, Dir: true}
	d := set.Judge(query)
	for _, rule := range append([]*rules.PathRule{d.Hidden, d.Write.Deny, set.Beneath(query).Deny, set.Review(dir, true).Rule}, d.Write.Asks...) {
		if rule != nil {
			return fmt.Errorf("the rule %s could not hold there: drop one of the two", rule)
		}
	}
	return nil
}
