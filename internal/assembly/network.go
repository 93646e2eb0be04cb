package assembly

import (
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/netgate"
)

// Gate returns the session's way to the network.
func (s *Session) Gate() *netgate.Gate {
	opts := s.workspace.gate
	opts.Policy = s.seat.slot
	return netgate.New(opts).As(netgate.Origin{Scope: s.view.Scope()})
}

func allowNet(patterns []string) *config.Network {
	if len(patterns) == 0 {
		return nil
	}
	network := &config.Network{HasAllowed: true, Source: "--allow-net"}
	for _, pattern := range patterns {
		network.Allowed = append(network.Allowed, config.Entry{Text: pattern, Source: network.Source})
	}
	return network
}

// compileNetwork lets the file's top level and the flags grant. A profile, or a file further
// up, only narrows.
func (w *Workspace) compileNetwork(layers []config.Layer) (*netrules.Rules, error) {
	all := []netrules.Layer{{Allow: w.tree.host.Hosts()}}
	_, quiet := w.tree.host.Agents()
	for _, pattern := range quiet {
		all[0].Quiet = append(all[0].Quiet, netrules.Rule{Pattern: pattern})
	}
	for _, layer := range layers {
		if n := layer.Network; n != nil {
			all = append(all, netrules.Layer{
				Allow: networkRules(n.Allowed), Deny: networkRules(n.Denied), Source: n.Source, Closed: n.Off,
				Narrows: n.HasAllowed && (layer.Profile || layer.Base != ""),
			})
		}
	}
	return netrules.Compile(all...)
}

func networkRules(entries []config.Entry) []netrules.Rule {
	rules := make([]netrules.Rule, len(entries))
	for i, entry := range entries {
		rules[i] = netrules.Rule{Pattern: entry.Text, Source: entry.Source}
	}
	return rules
}
