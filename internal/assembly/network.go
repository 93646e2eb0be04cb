package assembly

import (
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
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

// compileNetwork lets the file's top level and the flags grant, also by naming a host for a secret or
// listing its requests. A profile, or a file further up, only narrows.
func (w *Workspace) compileNetwork(layers []config.Layer, secrets standin.Set) (*netrules.Rules, error) {
	implied := w.tree.host.Hosts()
	for _, secret := range secrets {
		if secret.Grants {
			implied = append(implied, secret.Hosts.Grants()...)
		}
	}
	var all []netrules.Layer
	for _, layer := range layers {
		n, grants := layer.Network, !layer.Profile && layer.Base == ""
		if n == nil {
			continue
		}
		own := netrules.Layer{Allow: broker.Rules(n.Allowed), Deny: broker.Rules(n.Denied), Source: n.Source, Narrows: n.HasAllowed && !grants}
		own.Closed = n.Off
		for _, requests := range n.Requests {
			host := netrules.Rule{Pattern: requests.Host.Text, Source: requests.Host.Source}
			own.Requests = append(own.Requests, netrules.Requests{Host: host, Allowed: broker.Rules(requests.Allowed)})
			hosts, err := netrules.CompileHosts(host)
			if err != nil {
				return nil, err
			}
			if grants {
				implied = append(implied, hosts.Grants()...)
			}
		}
		all = append(all, own)
	}
	builtIn := netrules.Layer{Allow: implied}
	_, quiet := w.tree.host.Agents()
	for _, pattern := range quiet {
		builtIn.Quiet = append(builtIn.Quiet, netrules.Rule{Pattern: pattern})
	}
	return netrules.Compile(append([]netrules.Layer{builtIn}, all...)...)
}
