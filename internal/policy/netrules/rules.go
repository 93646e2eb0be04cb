// Package netrules compiles the rules on hosts and requests, and gives each host the one spelling that they see.
package netrules

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
)

// Policy is the policy that a refusal by the rules names.
const Policy = "network"

// A Rule is an entry of an allow or deny list: "*", a name, "*.name" or an address, each
// with an optional ":port", or a network such as 10.0.0.0/8.
type Rule struct {
	Pattern string
	// Source says where it was written, such as "mirage.yaml:12".
	Source string
}

func (r Rule) String() string {
	if r.Source == "" {
		return r.Pattern
	}
	return r.Pattern + " (" + r.Source + ")"
}

// A Layer is the rules from one place.
type Layer struct {
	Allow, Deny []Rule
	// Narrows is set if Allow grants nothing itself, and only bounds what other layers grant.
	Narrows bool
	// Closed is set if nobody is to be asked about a host, and Quiet lists those about which nobody is.
	Closed bool
	Quiet  []Rule
	Source string
	// Requests limits what may be asked of some hosts. It grants none of them.
	Requests []Requests
}

// Rules is a compiled set of layers. A host must be allowed by some layer that grants
// and by every layer that narrows, and be denied by none. A nil Rules allows nothing.
type Rules struct {
	granted, denied, quiet []pattern
	bounds                 []bound
	closed                 bool
	// sites holds those of each layer that has any.
	sites [][]site
}

type bound struct {
	allowed []pattern
	source  string
}

// A pattern with no name, suffix or network is "*".
type pattern struct {
	Rule
	name, suffix string
	network      netip.Prefix
	port         int // 0 for any
}

// Compile checks and compiles layers. An error starts with the source of the bad rule.
func Compile(layers ...Layer) (*Rules, error) {
	r := new(Rules)
	for _, layer := range layers {
		allowed, allowErr := parsePatterns(layer.Allow)
		denied, denyErr := parsePatterns(layer.Deny)
		quiet, quietErr := parsePatterns(layer.Quiet)
		sites, sitesErr := compileSites(layer.Requests)
		if err := cmp.Or(allowErr, denyErr, quietErr, sitesErr); err != nil {
			return nil, err
		}
		r.quiet, r.closed = append(r.quiet, quiet...), r.closed || layer.Closed
		if len(sites) > 0 {
			r.sites = append(r.sites, sites)
		}
		if r.denied = append(r.denied, denied...); layer.Narrows {
			r.bounds = append(r.bounds, bound{allowed, layer.Source})
		} else {
			r.granted = append(r.granted, allowed...)
		}
	}
	r.addLoopback()
	return r, nil
}

// addLoopback lets localhost:PORT stand for its addresses too, wherever the name itself is allowed.
func (r *Rules) addLoopback() {
	for _, p := range r.granted {
		if p.name != "localhost" || p.port == 0 || r.JudgeHost(Host{Name: p.name}, p.port).Refusal != nil {
			continue
		}
		for _, address := range []string{"127.0.0.1/32", "::1/128"} {
			implied := pattern{Rule: p.Rule, network: netip.MustParsePrefix(address), port: p.port}
			r.granted = append(r.granted, implied)
			for i := range r.bounds {
				r.bounds[i].allowed = append(r.bounds[i].allowed, implied)
			}
		}
	}
}

func parsePatterns(rules []Rule) ([]pattern, error) {
	patterns := make([]pattern, len(rules))
	for i, rule := range rules {
		patterns[i].Rule = rule
		if err := patterns[i].parse(); err != nil {
			return nil, fmt.Errorf("%s: %w: write a host, *.host or an address, with :port if you like, or a network such as 10.0.0.0/8",
				cmp.Or(rule.Source, "network rule"), err)
		}
	}
	return patterns, nil
}

func (p *pattern) parse() error {
	if strings.Contains(p.Pattern, "/") {
		network, err := netip.ParsePrefix(p.Pattern)
		if err != nil {
			return fmt.Errorf("%.80q is not a host or network", p.Pattern)
		}
		if extra := network.Bits() - 96; network.Addr().Is4In6() && extra >= 0 {
			network = netip.PrefixFrom(network.Addr().Unmap(), extra)
		}
		p.network = network
		return nil
	}
	text, port, err := SplitPort(p.Pattern)
	if p.port = port; err != nil || text == "*" {
		return err
	}
	text, wild := strings.CutPrefix(text, "*.")
	h, err := ParseHost(text)
	switch {
	case err != nil:
		return err
	case wild && h.Addr.IsValid():
		return fmt.Errorf("%.80q puts * before an address", p.Pattern)
	case wild:
		p.suffix = "." + h.Name
	case h.Addr.IsValid():
		p.network = netip.PrefixFrom(h.Addr, h.Addr.BitLen())
	default:
		p.name = h.Name
	}
	return nil
}

func (p pattern) covers(h Host, port int) bool {
	switch {
	case p.port != 0 && p.port != port:
		return false
	case p.network.IsValid():
		return p.network.Contains(h.Addr) || p.network.Contains(carried(h.Addr))
	case p.name != "":
		return p.name == h.Name
	}
	return strings.HasSuffix(h.Name, p.suffix)
}

func find(patterns []pattern, h Host, port int) (Rule, bool) {
	for _, p := range patterns {
		if p.covers(h, port) {
			return p.Rule, true
		}
	}
	return Rule{}, false
}

// A Decision is what the rules say about a host, before any name is resolved.
type Decision struct {
	// Host is the normalised name or address.
	Host string
	Port int
	// Refusal is nil if Rule allows the host.
	Refusal *policy.Refusal
	Rule    Rule
	// Askable is set if the host is refused only because no rule names it, and a person may be asked.
	Askable bool
}

// Judge decides on a host, a host and port, or a URL. A bare host is taken with port 443.
func (r *Rules) Judge(target string) (Decision, error) {
	u, err := url.Parse(target)
	if err == nil && strings.Contains(target, "://") {
		port, err := PortOf(u)
		if err != nil {
			return Decision{}, err
		}
		target = net.JoinHostPort(u.Hostname(), strconv.Itoa(port))
	}
	text, port, err := SplitPort(target[strings.LastIndexByte(target, '@')+1:])
	if err != nil {
		return Decision{}, err
	}
	h, err := ParseHost(text)
	if err != nil {
		return Decision{}, err
	}
	return r.JudgeHost(h, cmp.Or(port, 443)), nil
}

// JudgeHost is [Rules.Judge] for a host that is already parsed.
func (r *Rules) JudgeHost(h Host, port int) Decision {
	r = cmp.Or(r, new(Rules))
	d, target := Decision{Host: h.Name, Port: port}, h.WithPort(port)
	if rule, denied := find(r.denied, h, port); denied {
		d.Refusal = Refuse(target, rule.String(), "%s is denied by %s", target, rule)
		return d
	}
	rule, granted := find(r.granted, h, port)
	// Cloud machines keep their credentials at a link-local address, so "*" stops short of those.
	if granted && carried(h.Addr).IsLinkLocalUnicast() {
		rule, granted = r.naming(h, port)
	}
	if !granted {
		d.Refusal = Refuse(target, "", "%s is not allowed: %s", target, howToAllow(target))
		d.Askable = r.isAskable(h, port)
		return d
	}
	for _, b := range r.bounds {
		if _, within := find(b.allowed, h, port); !within {
			d.Refusal = Refuse(target, b.source, "%s is not among the allowed_domains at %s", target, b.source)
			return d
		}
	}
	d.Rule = rule
	return d
}

func (r *Rules) isAskable(h Host, port int) bool {
	_, isQuiet := find(r.quiet, h, port)
	excludes := func(b bound) bool {
		_, within := find(b.allowed, h, port)
		return !within
	}
	return !r.closed && !isQuiet && !h.isLocal() && !slices.ContainsFunc(r.bounds, excludes)
}

// naming returns a rule that grants an address as such, rather than through "*".
func (r *Rules) naming(h Host, port int) (Rule, bool) {
	return find(slices.DeleteFunc(slices.Clone(r.granted), func(p pattern) bool { return !p.network.IsValid() }), h, port)
}

// JudgeAddress decides on an address to which an allowed name has resolved.
func (r *Rules) JudgeAddress(name, address Host, port int) *policy.Refusal {
	target := address.WithPort(port)
	if rule, denied := find(r.denied, address, port); denied {
		return Refuse(target, rule.String(), "%s resolves to %s, which is denied by %s", name.Name, address.Name, rule)
	}
	_, named := r.naming(address, port)
	if isInward(address.Addr) && !named {
		return Refuse(target, "", "%s resolves to the local address %s, which must be allowed too: %s",
			name.Name, address.Name, howToAllow(target))
	}
	return nil
}

func howToAllow(target string) string {
	return "pass --allow-net " + target + ", or list it under network.allowed_domains in mirage.yaml"
}

// Refuse returns a refusal of target in the name of the network rules.
func Refuse(target, rule, format string, args ...any) *policy.Refusal {
	return &policy.Refusal{
		Kind: policy.Denied, Reason: fmt.Sprintf(format, args...), Policy: Policy,
		Scope: policy.OneOperand, Operand: target, Rule: rule,
	}
}

// Ports returns the ports on which the rules allow a host: those that some rule mentions,
// in order, and whether all others are allowed as well.
func (r *Rules) Ports(name string) (listed []int, others bool) {
	h, err := ParseHost(name)
	if r == nil || err != nil {
		return nil, false
	}
	mentioning := slices.Clone(r.granted)
	for _, b := range r.bounds {
		mentioning = append(mentioning, b.allowed...)
	}
	for _, p := range mentioning {
		if p.port != 0 && p.covers(h, p.port) && r.JudgeHost(h, p.port).Refusal == nil {
			listed = append(listed, p.port)
		}
	}
	slices.Sort(listed)
	return slices.Compact(listed), r.JudgeHost(h, 0).Refusal == nil
}

// Addresses returns each single address that a rule grants with a port, such as
// 127.0.0.1:5432, and that the other rules leave allowed.
func (r *Rules) Addresses() []netip.AddrPort {
	var found []netip.AddrPort
	for _, p := range cmp.Or(r, new(Rules)).granted {
		if p.network.IsSingleIP() && p.port != 0 && r.JudgeHost(HostOf(p.network.Addr()), p.port).Refusal == nil {
			found = append(found, netip.AddrPortFrom(p.network.Addr(), uint16(p.port)))
		}
	}
	slices.SortFunc(found, netip.AddrPort.Compare)
	return slices.Compact(found)
}
