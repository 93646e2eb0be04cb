// Package hookname knows the names by which scripts and mirage.yaml choose hooks and file calls.
package hookname

import (
	"fmt"
	"slices"

	"github.com/mirage-mount/mirage-mount/policy"
)

// Hooks returns every hook.
func Hooks() []policy.Hook {
	return []policy.Hook{
		policy.PreExecute, policy.PostExecute, policy.PreCommand, policy.PostCommand, policy.PreVFS, policy.PostVFS,
		policy.PreNetwork, policy.PostNetwork, policy.PreSession, policy.PostSession, policy.PreWorkspace,
	}
}

// ParseCalls reads the names of file calls. "changes" stands for all that change something.
func ParseCalls(names []string) ([]policy.Call, error) {
	calls := []policy.Call{}
	for _, name := range names {
		switch {
		case name == "changes":
			calls = append(calls, slices.DeleteFunc(policy.Calls(), func(c policy.Call) bool { return !c.Changes() })...)
		case slices.Contains(policy.Calls(), policy.Call(name)):
			calls = append(calls, policy.Call(name))
		default:
			return nil, fmt.Errorf("%q is no file call: use changes, or some of %s", name, policy.Calls())
		}
	}
	if len(calls) == 0 {
		return nil, fmt.Errorf("the list of file calls is empty, so the hook would never run: use changes, or some of %s", policy.Calls())
	}
	return calls, nil
}
