package wire

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A Fetch asks the parent to send one HTTP request for the command of a ticket.
type Fetch struct {
	Ticket uint32
	// ID stands for the transfer. The body is read as stream 0 of a command with this ticket.
	ID                       uint32
	Method, URL, Query, Host string
	Header                   map[string][]string
	// Length is that of the body, or negative if it is not known.
	Length int64
	command.Connection
}

// Code implements [Message].
func (m *Fetch) Code(c *Codec) {
	number(c, &m.Ticket)
	number(c, &m.ID)
	for _, text := range []*string{&m.Method, &m.URL, &m.Query, &m.Host} {
		c.text(text)
	}
	table(c, &m.Header, (*Codec).texts)
	number(c, &m.Length)
	number(c, &m.Timeout)
	c.bytes(&m.Authorities)
	c.flags(&m.Insecure, &m.OnlyTLS13)
}

// A FetchResult has either a Failure, or a socket that yields what the server sends.
type FetchResult struct {
	Failure Failure
	Reply   *os.File
	command.Contact
}

// Code implements [Message].
func (m *FetchResult) Code(c *Codec) {
	m.Failure.Code(c)
	c.descriptor(&m.Reply)
	c.text(&m.Address)
	c.time(&m.Resolved)
	c.time(&m.Connected)
	c.time(&m.Secured)
}

// A FetchEnd ends a transfer.
type FetchEnd struct {
	ID uint32
	// Drained is set if the worker read to the end of the socket, and so must learn why it ended.
	Drained bool
	Cause   FailureKind
}

// Code implements [Message].
func (m *FetchEnd) Code(c *Codec) {
	number(c, &m.ID)
	c.flags(&m.Drained)
	number(c, &m.Cause)
}

// A FailureKind is one of the causes that curl and wget tell apart.
type FailureKind uint8

// The kinds.
const (
	NoFailure FailureKind = iota
	Refused
	BadAddress
	Unresolved
	TimedOut
	Untrusted
	Reset
	CutShort
	OtherFailure
)

// A Failure is what crosses the connection of a transfer's error. A refusal's reason does not.
type Failure struct {
	Kind FailureKind
	Text string
}

// Code implements [Message].
func (m *Failure) Code(c *Codec) {
	number(c, &m.Kind)
	c.text(&m.Text)
}

// FailureOf sorts an error into its kind.
func FailureOf(err error) Failure {
	switch untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case err == nil:
		return Failure{}
	case errors.As(err, new(*policy.Refusal)):
		return Failure{Kind: Refused}
	case errors.As(err, new(*net.AddrError)):
		return Failure{Kind: BadAddress}
	case errors.As(err, new(*net.DNSError)):
		return Failure{Kind: Unresolved}
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT):
		return Failure{Kind: TimedOut}
	case isUntrusted:
		return Failure{Untrusted, untrusted.Err.Error()}
	case errors.Is(err, syscall.ECONNRESET):
		return Failure{Kind: Reset}
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return Failure{Kind: CutShort}
	}
	return Failure{OtherFailure, err.Error()}
}

// Err returns an error of the failure's kind, or nil.
func (m Failure) Err() error {
	switch m.Kind {
	case NoFailure:
		return nil
	case Refused:
		return &policy.Refusal{}
	case BadAddress:
		return &net.AddrError{}
	case Unresolved:
		return &net.DNSError{}
	case TimedOut:
		return context.DeadlineExceeded
	case Untrusted:
		return &tls.CertificateVerificationError{Err: errors.New(m.Text)}
	case Reset:
		return syscall.ECONNRESET
	case CutShort:
		return io.ErrUnexpectedEOF
	default:
		return errors.New(m.Text)
	}
}
