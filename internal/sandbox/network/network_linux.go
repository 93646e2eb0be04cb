// Package network joins a sandbox's empty network to the gate. The supervisor holds sockets
// that belong to the sandbox's network namespace, and nothing else leads out of it:
//
//   - the gate's proxy, which the proxy variables name;
//   - a DNS stub, which gives each allowed name a loopback address where the gate listens;
//   - a listener at each address and port that the rules allow, such as 127.0.0.1:5432.
//
// [Bridge.Publish] leads the other way.
package network

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
)

// acceptPause is the wait after a failed accept, as when descriptors have run out.
const acceptPause = 50 * time.Millisecond

// A Namespace makes sockets in a sandbox's network.
type Namespace interface {
	Socket(family, kind int) (fd int, err error)
}

// A Bridge serves one sandbox's network until it is closed.
type Bridge struct {
	Sandbox
	inside Namespace
	gate   *netgate.Gate
	proxy  net.Addr

	ctx     context.Context
	cancel  context.CancelFunc
	serving sync.WaitGroup

	mu    sync.Mutex
	names map[string]netip.Addr
	// forwarded has the listeners inside, and published those on the host by what asked for them.
	forwarded map[netip.AddrPort]net.Listener
	published map[string]net.Listener
	// addresses holds those that the rules name. labels counts the ones given to the loopback interface.
	addresses []netip.AddrPort
	labels    int
}

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// A Sandbox is what a bridge must know of the one that it serves.
type Sandbox struct {
	Scope policy.Scope
	// Proc returns its procfs, in which the callers are found.
	Proc func() fs.FS
	// CatchUp is called before anything is passed in.
	CatchUp func()
}

// Open starts to serve.
func Open(inside Namespace, gate *netgate.Gate, s Sandbox) (*Bridge, error) {
	b := &Bridge{Sandbox: s, inside: inside, gate: gate.As(netgate.Origin{Scope: s.Scope}), names: map[string]netip.Addr{}}
	b.forwarded, b.published = map[netip.AddrPort]net.Listener{}, map[string]net.Listener{}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	if err := b.open(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bridge) open() error {
	if err := b.Follow(); err != nil {
		return err
	}
	listener, err := b.listen(netip.AddrPortFrom(loopback(), 0))
	if err != nil {
		return fmt.Errorf("cannot start the sandbox's proxy: %w", err)
	}
	b.proxy = listener.Addr()
	b.serving.Go(func() { _ = b.gate.Serve(b.ctx, listener) }) // If it fails, connections are refused.
	return b.startResolver()
}

// Follow listens at the addresses that the rules now name, and gives up those that they no longer do.
func (b *Bridge) Follow() (failures error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	named := b.gate.Rules().Addresses()
	for _, address := range b.addresses {
		if listener := b.forwarded[address]; listener != nil && !slices.Contains(named, address) {
			listener.Close()
			delete(b.forwarded, address)
		}
	}
	b.addresses = named
	for _, address := range named {
		err := b.forwardAddress(address)
		lacksIPv6 := errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL)
		if err != nil && (!lacksIPv6 || address.Addr().Is4()) {
			failures = errors.Join(failures, fmt.Errorf("cannot lead %s out of the sandbox: %w", address, err))
		}
	}
	return failures
}

// Env returns the variables that lead programs to the proxy.
func (b *Bridge) Env() []string {
	env := []string{"NODE_USE_ENV_PROXY=1"}
	for _, name := range []string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"} {
		value := "http://" + b.proxy.String()
		if name == "no_proxy" {
			value = "localhost,127.0.0.1,::1,0.0.0.0"
		}
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	return env
}

// Close breaks off every connection, and returns once all are recorded.
func (b *Bridge) Close() {
	b.cancel()
	b.serving.Wait()
}

// forwardAddress serves an allowed address at that same address inside. An IPv6 one other
// than ::1 can be reached only through the proxy.
func (b *Bridge) forwardAddress(address netip.AddrPort) error {
	switch ip := address.Addr(); {
	case ip.IsLoopback():
	case !ip.Is4() || !ip.IsGlobalUnicast():
		return nil
	default:
		b.labels++
		err := b.addAddress(fmt.Sprintf("lo:a%d", b.labels), ip)
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	return b.forward(address, address.Addr().String())
}

func (b *Bridge) addAddress(label string, ip netip.Addr) error {
	fd, err := b.inside.Socket(unix.AF_INET, unix.SOCK_DGRAM)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq(label)
	if err != nil {
		return err
	}
	return errors.Join(request.SetInet4Addr(ip.AsSlice()), unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request))
}

// forward hands each connection to an address inside to the gate, as one to that port of host.
//
// Preconditions: b.mu is held.
func (b *Bridge) forward(address netip.AddrPort, host string) error {
	if b.forwarded[address] != nil {
		return nil
	}
	listener, err := b.listen(address)
	if err != nil {
		return err
	}
	b.forwarded[address] = listener
	b.accept(listener, func(conn net.Conn) {
		_ = b.gate.Splice(b.ctx, conn, host, int(address.Port())) // The gate records how it ended.
	})
	return nil
}

func (b *Bridge) accept(listener net.Listener, serve func(net.Conn)) {
	b.serving.Go(func() {
		defer context.AfterFunc(b.ctx, func() { listener.Close() })()
		defer listener.Close()
		for b.ctx.Err() == nil {
			switch conn, err := listener.Accept(); {
			case err == nil:
				b.serving.Go(func() { serve(conn) })
			case errors.Is(err, net.ErrClosed):
				return
			default:
				time.Sleep(acceptPause)
			}
		}
	})
}

// socket makes a socket inside, and prepares it for an address.
func (b *Bridge) socket(kind int, address netip.AddrPort, prepare func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	family, sockaddr := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())})
	if address.Addr().Is4() {
		family, sockaddr = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	fd, err := b.inside.Socket(family, kind)
	if err != nil {
		return nil, err
	}
	if err := prepare(fd, sockaddr); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), address.String()), nil
}

func (b *Bridge) listen(address netip.AddrPort) (net.Listener, error) {
	file, err := b.socket(unix.SOCK_STREAM, address, func(fd int, address unix.Sockaddr) error {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1) // An earlier listener's connections may linger.
		if err := unix.Bind(fd, address); err != nil {
			return err
		}
		return unix.Listen(fd, unix.SOMAXCONN)
	})
	if err != nil {
		return nil, err
	}
	defer file.Close()
	listener, err := net.FileListener(file)
	if err != nil {
		return nil, err
	}
	return inboundListener{listener, b}, nil
}
