package netrules

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const maxNameLength = 253

// A Host is a name or an address, in the one spelling that rules and hooks see.
type Host struct {
	Name string
	Addr netip.Addr // valid if Name spells an address
}

// HostOf returns the host that an address is.
func HostOf(addr netip.Addr) Host {
	switch addr = addr.Unmap().WithZone(""); addr {
	case netip.IPv4Unspecified(): // a connection to it goes to loopback
		addr = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		addr = netip.IPv6Loopback()
	}
	return Host{addr.String(), addr}
}

// WithPort spells host:port.
func (h Host) WithPort(port int) string { return net.JoinHostPort(h.Name, strconv.Itoa(port)) }

// ParseHost normalises case, a trailing dot, international names and spellings of addresses.
func ParseHost(text string) (Host, error) {
	invalid := fmt.Errorf("%.80q is not a host name or address", text)
	if strings.Contains(text, ":") {
		addr, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
		if err != nil || addr.Zone() != "" {
			return Host{}, invalid
		}
		return HostOf(addr), nil
	}
	if len(text) > 4*maxNameLength || !utf8.ValidString(text) {
		return Host{}, invalid
	}
	name, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false)).ToASCII(text)
	name = strings.TrimSuffix(name, ".")
	labels := strings.Split(name, ".")
	if err != nil || len(name) > maxNameLength || slices.ContainsFunc(labels, badLabel) {
		return Host{}, invalid
	}
	if !isNumber(labels[len(labels)-1]) {
		return Host{Name: name}, nil
	}
	addr, ok := parseLooseIPv4(labels)
	if !ok {
		return Host{}, invalid
	}
	return HostOf(addr), nil
}

func badLabel(label string) bool {
	return label == "" || strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") != ""
}

func isNumber(label string) bool {
	if digits, isHex := strings.CutPrefix(label, "0x"); isHex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

// parseLooseIPv4 reads what inet_aton reads, such as 127.1, 0x7f000001 and 0177.0.0.1.
func parseLooseIPv4(parts []string) (netip.Addr, bool) {
	if len(parts) > 4 {
		return netip.Addr{}, false
	}
	var value uint64
	for i, part := range parts {
		size := 8
		if i == len(parts)-1 {
			size = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, size)
		if err != nil || !isNumber(part) {
			return netip.Addr{}, false
		}
		value = value<<size | n
	}
	return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(value)))), true
}

// ParsePort reads a port from 1 to 65535.
func ParsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("%.20q is not a port from 1 to 65535", text)
	}
	return int(port), nil
}

// SplitPort splits host:port. The port is 0 if there is none.
func SplitPort(text string) (name string, port int, err error) {
	name, digits, err := net.SplitHostPort(text)
	if err != nil {
		return text, 0, nil
	}
	port, err = ParsePort(digits)
	return name, port, err
}

// PortOf returns the port that a URL leads to.
func PortOf(u *url.URL) (int, error) {
	switch {
	case u.Port() != "":
		return ParsePort(u.Port())
	case u.Scheme == "http":
		return 80, nil
	case u.Scheme == "https":
		return 443, nil
	}
	return 0, fmt.Errorf("a %.20q URL needs a port", u.Scheme)
}

// carried returns the IPv4 address to which a NAT64 or 6to4 address leads, or else addr.
func carried(addr netip.Addr) netip.Addr {
	switch b := addr.As16(); {
	case netip.MustParsePrefix("64:ff9b::/96").Contains(addr):
		return netip.AddrFrom4([4]byte(b[12:]))
	case netip.MustParsePrefix("2002::/16").Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// isInward reports whether an address leads to this machine or its own networks.
func isInward(addr netip.Addr) bool {
	addr = carried(addr)
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	return !addr.IsGlobalUnicast() || addr.IsPrivate() ||
		slices.ContainsFunc([]string{"0.0.0.0/8", "100.64.0.0/10", "192.0.0.0/24", "fec0::/10", "64:ff9b:1::/48"}, within)
}

// isLocal reports whether a host is plainly this machine or on its own networks.
func (h Host) isLocal() bool {
	if h.Addr.IsValid() {
		return isInward(h.Addr)
	}
	hasSuffix := func(suffix string) bool { return strings.HasSuffix(h.Name, suffix) }
	return !strings.Contains(h.Name, ".") || slices.ContainsFunc([]string{".localhost", ".localdomain", ".local", ".internal", ".arpa"}, hasSuffix)
}
