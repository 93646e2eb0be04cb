package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/netgate"
)

const (
	// maxNames bounds the listeners that a wildcard rule can lead to.
	maxNames     = 1024
	maxQueries   = 1024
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
		places := make(chan struct{}, maxQueries)
		for {
			query := make([]byte, maxQuerySize)
			n, from, err := conn.ReadFrom(query)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			places <- struct{}{}
			b.serving.Go(func() { // It may wait for a person.
				resolve := func(name string) (netip.Addr, dnsmessage.RCode) { return b.resolve(name, from) }
				if reply := answer(query[:n], resolve); reply != nil {
					_, _ = conn.WriteTo(reply, from) // The client asks again if it cares.
				}
				<-places
			})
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

// resolve gives an allowed name an address, and listens there on the ports that the gate names.
func (b *Bridge) resolve(name string, from net.Addr) (netip.Addr, dnsmessage.RCode) {
	gate := b.gate
	if listed, others := gate.Rules().Ports(name); len(listed) == 0 && !others && strings.Contains(name, ".") {
		gate = gate.As(netgate.Origin{Scope: b.scopeOf(from)})
	}
	ports := gate.AdmitLookup(b.ctx, name)
	if len(ports) == 0 {
		return netip.Addr{}, dnsmessage.RCodeNameError
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	address, known := b.names[name]
	if !known {
		number := len(b.names) + 1
		if number > maxNames {
			return netip.Addr{}, dnsmessage.RCodeServerFailure
		}
		address = netip.AddrFrom4([4]byte{127, 77, byte(number >> 8), byte(number)})
		b.names[name] = address
	}
	for _, port := range ports {
		_ = b.forward(netip.AddrPortFrom(address, uint16(port)), name) // A server inside may have the port.
	}
	return address, dnsmessage.RCodeSuccess
}
