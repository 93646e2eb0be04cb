package netrules

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
)

const localhost = "localhost"

// Hosts is a list of particular hosts, such as those to which a secret may go. Its entries are
// those of an allow list, short of "*" and networks.
type Hosts struct{ patterns []pattern }

// CompileHosts checks and compiles a list. An error starts with the source of the bad entry.
func CompileHosts(rules ...Rule) (Hosts, error) {
	var hosts Hosts
	for _, rule := range rules {
		p := pattern{Rule: rule}
		err := p.parse()
		if err == nil && p.name == "" && p.suffix == "" && !p.network.IsSingleIP() {
			err = fmt.Errorf("%.80q names no particular host", rule.Pattern)
		}
		if err != nil {
			return Hosts{}, fmt.Errorf("%s: %w: write a host, *.host or an address, with :port if you like", cmp.Or(rule.Source, "host"), err)
		}
		hosts.patterns = append(hosts.patterns, p)
	}
	return hosts, nil
}

// Covers reports whether a host is listed. The name localhost and its addresses count as one.
func (hs Hosts) Covers(h Host, port int) bool {
	return slices.ContainsFunc(hs.patterns, func(p pattern) bool {
		if p.isLocalhost() && h.IsLocalhost() {
			return p.port == 0 || p.port == port
		}
		if p.network.IsValid() && p.network.Addr() != h.Addr { // an address that only carries this one is another machine's
			return false
		}
		return p.covers(h, port)
	})
}

// Grants returns the entries of an allow list that lets these hosts be reached.
func (hs Hosts) Grants() (rules []Rule) {
	for _, p := range hs.patterns {
		rules = append(rules, p.Rule)
		if p.name != localhost {
			continue
		}
		address := Rule{Pattern: "127.0.0.1", Source: p.Source}
		if p.port != 0 {
			address.Pattern += fmt.Sprint(":", p.port)
		}
		rules = append(rules, address)
	}
	return rules
}

func (p pattern) isLocalhost() bool { return Host{p.name, p.network.Addr()}.IsLocalhost() }

// IsLocalhost reports whether the host is the name localhost, or an address that it stands for.
func (h Host) IsLocalhost() bool {
	return h.Name == localhost || h.Addr == netip.IPv6Loopback() || h.Addr == netip.AddrFrom4([4]byte{127, 0, 0, 1})
}

// Same reports whether two hosts are one site.
func (h Host) Same(other Host) bool { return h == other || h.IsLocalhost() && other.IsLocalhost() }
