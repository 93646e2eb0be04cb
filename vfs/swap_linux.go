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
			return fmt.Errorf("%s, which needs the checked mode", needs.checked)
		}
	}
	return nil
}

// Swapped has the kernel drop all that it has cached.
func (f *filesystem) Swapped() error {
	f.watches.follow(mountsUnder(f.quiet, f.tree.rootPath))
	f.stale.Changed(dispatcher.Change{All: true})
	return nil
}
