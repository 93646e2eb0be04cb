package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Publish opens these ports of the sandbox on the host's loopback, and no others. Each is PORT, or HOSTPORT:PORT.
func (b *Bridge) Publish(wanted []string) (failures error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for ports, listener := range b.published {
		if !slices.Contains(wanted, ports) {
			listener.Close()
			delete(b.published, ports)
		}
	}
	for _, ports := range wanted {
		if b.published[ports] == nil {
			failures = errors.Join(failures, b.publish(ports))
		}
	}
	return failures
}

func (b *Bridge) publish(ports string) error {
	hostText, insideText, two := strings.Cut(ports, ":")
	if !two {
		insideText = hostText
	}
	hostPort, hostErr := strconv.ParseUint(hostText, 10, 16)
	port, err := strconv.ParseUint(insideText, 10, 16)
	if hostErr != nil || err != nil || hostPort == 0 || port == 0 {
		return fmt.Errorf("cannot publish %q: write PORT or HOSTPORT:PORT, from 1 to 65535", ports)
	}
	leadsOut := func(a netip.AddrPort) bool { return a.Addr().IsLoopback() && a.Port() == uint16(port) }
	if slices.ContainsFunc(b.gate.Rules().Addresses(), leadsOut) {
		return fmt.Errorf("cannot publish port %d, which already leads from the sandbox to the host: use another", port)
	}
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback(), uint16(hostPort))))
	if err != nil {
		return fmt.Errorf("cannot publish port %d: %w: choose the host's port with HOSTPORT:%d", port, err, port)
	}
	b.published[ports] = listener
	b.accept(listener, func(outer net.Conn) {
		defer outer.Close()
		b.CatchUp()
		if inner, err := b.dial(uint16(port)); err == nil {
			defer inner.Close()
			b.join(outer.(*net.TCPConn), b.inbound(inner))
		}
	})
	return nil
}

// dial reaches a server inside, on whichever loopback address it chose.
func (b *Bridge) dial(port uint16) (net.Conn, error) {
	file, err := b.socket(unix.SOCK_STREAM, netip.AddrPortFrom(loopback(), port), b.connect)
	if err != nil {
		file, err = b.socket(unix.SOCK_STREAM, netip.AddrPortFrom(netip.IPv6Loopback(), port), b.connect)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return net.FileConn(file)
}

// connect has to wait only for a server whose backlog is full.
func (b *Bridge) connect(fd int, address unix.Sockaddr) error {
	for b.ctx.Err() == nil {
		err := unix.Connect(fd, address)
		if !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EALREADY) {
			return err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}, int(acceptPause.Milliseconds()))
	}
	return b.ctx.Err()
}

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

func (b *Bridge) join(outer, inner halfCloser) {
	hangUp := func() {
		outer.Close()
		inner.Close()
	}
	defer context.AfterFunc(b.ctx, hangUp)()
	relay := func(to, from halfCloser) {
		_, err := io.Copy(to, from)
		if err == nil {
			err = to.CloseWrite()
		}
		if err != nil {
			hangUp()
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		relay(inner, outer)
	}()
	relay(outer, inner)
	<-sent
}
