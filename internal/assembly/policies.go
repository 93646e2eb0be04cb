package assembly

import (
	"fmt"
	"os"
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/script"
	"github.com/mirage-mount/mirage-mount/policy"
)

// policiesOf returns the chain of a profile: the route policy, its own scripts, the file's, the
// policies given in Go, and then the permission checker.
func (w *Workspace) policiesOf(from source, name string) (*chain.Chain, error) {
	profile, _, err := from.scripts.Layers(name)
	if err != nil {
		return nil, err
	}
	var all []policy.Policy
	for _, s := range slices.Concat(from.scripts.File.RoutePolicy, profile.Policies, from.scripts.File.Policies) {
		p, err := loadScript(s)
		if err != nil {
			return nil, &config.Error{Source: s.Name.Source, Err: err}
		}
		all = append(all, p)
	}
	all = append(all, w.coded...)
	if from.checker == nil {
		return chain.New(chain.Options{Approver: w.asks}, all...)
	}
	return chain.New(chain.Options{Approver: from.checker.Learning(w.asks)}, append(all, from.checker)...)
}

func loadScript(s config.Script) (policy.Policy, error) {
	source, err := os.ReadFile(s.Path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read the policy: %w", err)
	case s.IsStarlark():
		return script.Starlark(s.Name.Text, source)
	}
	argv := append(slices.Clip(s.Interpreter), s.Path)
	return script.Program{Name: s.Name.Text, Argv: argv, Env: s.Env, Hooks: s.Hooks, Calls: s.Calls, Requests: s.Requests}.Policy()
}
