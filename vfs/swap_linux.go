package vfs

import (
	"fmt"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
)

var _ inforce.Dependent = (*filesystem)(nil)

// CanEnforce refuses a policy that must see calls which the kernel was told to answer by itself.
func (f *filesystem) CanEnforce(next *inforce.Policy) error {
	has, needs := f.plan, makePlan(f.quiet.Under(next), nil, Options{}, nil)
	for _, unseen := range []bool{
		has.cached() && !needs.cached(),
		needs.statsHooked && !has.statsHooked,
		needs.listingsHooked && !has.listingsHooked,
		needs.readsHooked && !has.readsHooked,
	} {
		if unseen {
			return fmt.Errorf("%s, and the kernel's cache would answer past that on a live mount: start it again", needs.checked)
		}
	}
	return nil
}

// Swapped has the kernel drop all that it has cached.
func (f *filesystem) Swapped() { f.stale.Changed(dispatcher.Change{All: true}) }
