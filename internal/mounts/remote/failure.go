package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
)

// A Failure says that a store could not answer. It hides its cause from errors.Is, so that
// a missing key file or bucket is never taken for a missing file.
type Failure struct {
	errno syscall.Errno
	text  string
}

func (f *Failure) Error() string { return f.text }
func (f *Failure) Unwrap() error { return f.errno }

// Failf makes a Failure. Its text must hold no credentials.
func Failf(errno syscall.Errno, format string, args ...any) error {
	return &Failure{errno, fmt.Sprintf(format, args...)}
}

// Unreachable makes a Failure of an error in talking to a server.
func Unreachable(server string, err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return Failf(syscall.ETIMEDOUT, "%s did not answer in time: check the server, or raise the mount's timeout", server)
	}
	return Failf(syscall.EIO, "%s: %v: check the server and the mount's config", server, err)
}

// Timeout returns how long a server may stay silent.
func Timeout(opts backend.RemoteOptions) time.Duration { return cmp.Or(opts.Timeout, 30*time.Second) }

// Dialer returns a dial function whose connections fail once nothing has moved either way
// for that long. Unlike a limit on a call, that lets a slow transfer finish.
func Dialer(timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: timeout}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn, timeout}, nil
	}
}

type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout)) // if that fails, so does the read
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
