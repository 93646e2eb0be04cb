package sandbox

import (
	"errors"
	"fmt"
	"path"

	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

var _ inforce.Dependent = (*Sandbox)(nil)

// CanEnforce refuses a policy about what this sandbox lets past the doors.
func (s *Sandbox) CanEnforce(next *inforce.Policy) error {
	if s.config.Judge == nil && next.JudgesCommands() {
		return errors.New("a sandbox that was started with no command rule does not report its programs: start it again")
	}
	for _, d := range s.config.Host.Settings.File.Direct {
		if err := checkUnruled(next.Paths, path.Join(s.config.Host.Settings.Project, d.Text)); err != nil {
			return fmt.Errorf("%s is direct: %w", d.Text, err)
		}
	}
	return nil
}

// Swapped has nothing to drop: the sandbox's mount follows the swap by itself.
func (*Sandbox) Swapped() {}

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
