package vfs

import (
	"fmt"
	"slices"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A plan says what the kernel may be trusted with under one policy.
type plan struct {
	// checked is why every open must be judged, or "" in the cached mode.
	checked string

	statsHooked, listingsHooked, readsHooked, writesHooked bool
	// listingsExpire is set if some directories can change before we hear of it.
	listingsExpire bool
	// sharesLocks is set if some files may be the host's.
	sharesLocks bool
	lateErrors  bool
	readOnly    bool
	noExec      bool
	// checkExec is set if only some of the files may be executed.
	checkExec bool
}

// mountsUnder returns the mounts that hold some of the tree at root.
func mountsUnder(view *dispatcher.View, root string) []dispatcher.Mount {
	var under []dispatcher.Mount
	for _, m := range view.Mounts() {
		if _, holdsRoot := posix.Within(m.Prefix, root); holdsRoot {
			return append(under, m)
		}
		if _, inside := posix.Within(root, m.Prefix); inside {
			under = append(under, m)
		}
	}
	return under
}

func makePlan(view *dispatcher.View, under []dispatcher.Mount, opts Options, watches *watches) plan {
	var p plan
	check := func(format string, args ...any) {
		if p.checked == "" {
			p.checked = fmt.Sprintf(format, args...)
		}
	}
	if opts.Checked {
		check("the configuration asks for it")
	}
	if rule := view.Policy().Paths.LimitsReading(); rule != nil {
		check("the rule %s limits reading", rule)
	}
	hooked := func(call policy.Call) bool {
		name, taken := view.Policy().Hooks.Taker(call)
		if taken {
			check("the policy %s takes %s calls", name, call)
		}
		return taken
	}
	hooked(policy.CallOpen)
	p.readsHooked, p.statsHooked = hooked(policy.CallRead), hooked(policy.CallStat)
	p.listingsHooked = hooked(policy.CallReadDir)
	hooked(policy.CallReadlink)
	_, p.writesHooked = view.Policy().Hooks.Taker(policy.CallWrite)

	for _, m := range under {
		switch s, _ := watches.find(m.Prefix); {
		case s.why != "":
			check("changes to %s go unannounced: %s", m.Prefix, s.why)
			p.listingsExpire = true
		case s.recheck:
			check("the host can change %s, and a caller could learn of that first (\"cache: cached\" takes the risk)", m.Prefix)
			p.listingsExpire = true
		}
		p.sharesLocks = p.sharesLocks || !m.Traits.Private && m.Traits.TTL == 0
		if m.Traits.LateErrors {
			check("a write to %s can fail as late as close", m.Prefix)
			p.lateErrors = true
		}
	}

	executes := func(m dispatcher.Mount) bool { return m.Mode == mounts.Exec }
	p.noExec = !slices.ContainsFunc(under, executes)
	if i := slices.IndexFunc(under, func(m dispatcher.Mount) bool { return !executes(m) }); i >= 0 && !p.noExec && !opts.ExecEnforced {
		check("%s may not execute while other mounts may", under[i].Prefix)
		p.checkExec = true
	}
	// A show can exceed the mode that a profile gave, so a lowered mount may still be written.
	lowered := len(view.Session().Modes)+len(view.Policy().Modes) > 0
	p.readOnly = !lowered && !slices.ContainsFunc(under, func(m dispatcher.Mount) bool { return m.Mode > mounts.Read })
	return p
}

func (p plan) cached() bool { return p.checked == "" }
