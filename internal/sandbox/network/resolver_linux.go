package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/netgate"
)

const (
	// maxNames bounds the listeners that a wildcard rule can lead to.
	maxNames     = 1024
	maxQuerySize = 1500
	answerTTL    = 3600
)

func (b *Bridge) startResolver() error {
	var conn net.PacketConn
	file, err := b.socket(unix.SOCK_DGRAM, netip.AddrPortFrom(netip.MustParseAddr(confine.Resolver), 53), unix.Bind)
	if err == nil {
		defer file.Close()
		conn, err = net.FilePacketConn(file)
	}
	if err != nil {
		return fmt.Errorf("cannot start the sandbox's resolver: %w", err)
	}
	context.AfterFunc(b.ctx, func() { conn.Close() })
	b.serving.Go(func() {
		query := make([]byte, maxQuerySize)
		for {
			n, from, err := conn.ReadFrom(query)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			resolve := func(name string) (netip.Addr, dnsmessage.RCode) { return b.resolve(name, from) }
			if reply := answer(query[:n], resolve); reply != nil {
				_, _ = conn.WriteTo(reply, from) // The client asks again if it cares.
			}
		}
	})
	return nil
}

// answer returns the reply to a query, or nil for what is none. No query ever leaves the
// sandbox, so none can carry data out. A name has an IPv4 address and nothing else.
func answer(query []byte, resolve func(name string) (netip.Addr, dnsmessage.RCode)) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	question, err := parser.Question()
	if err != nil {
		return nil
	}
	address, code := resolve(strings.ToLower(strings.TrimSuffix(question.Name.String(), ".")))
	reply := dnsmessage.Message{
		Header: dnsmessage.Header{
			ID: header.ID, Response: true, Authoritative: true, RCode: code,
			RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		},
		Questions: []dnsmessage.Question{question},
	}
	if code == dnsmessage.RCodeSuccess && question.Type == dnsmessage.TypeA {
		reply.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET, TTL: answerTTL},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	packed, _ := reply.Pack() // nil if it fails
	return packed
}

// resolve gives an allowed name an address, and listens there on the ports that the rules
// mention for it, and on those of the web if they allow them.
func (b *Bridge) resolve(name string, from net.Addr) (netip.Addr, dnsmessage.RCode) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if address, ok := b.names[name]; ok {
		return address, dnsmessage.RCodeSuccess
	}
	ports, others := b.gate.Rules().Ports(name)
	if others {
		ports = slices.Compact(slices.Sorted(slices.Values(append(ports, 80, 443))))
	}
	if len(ports) == 0 {
		b.noteRefusal(name, from)
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	number := len(b.names) + 1
	if number > maxNames {
		return netip.Addr{}, dnsmessage.RCodeServerFailure
	}
	address := netip.AddrFrom4([4]byte{127, 77, byte(number >> 8), byte(number)})
	b.names[name] = address
	for _, port := range ports {
		_ = b.forward(netip.AddrPortFrom(address, uint16(port)), name) // A server inside may have the port.
	}
	return address, dnsmessage.RCodeSuccess
}

// noteRefusal has the gate refuse, and so record, the connection that a look-up was for. A name
// without a dot is mostly the machine's own.
func (b *Bridge) noteRefusal(name string, from net.Addr) {
	if !strings.Contains(name, ".") {
		return
	}
	gate := b.gate.As(netgate.Origin{Scope: b.scopeOf(from)})
	if conn, err := gate.DialContext(b.ctx, "tcp", net.JoinHostPort(name, "443")); err == nil {
		conn.Close()
	}
}
