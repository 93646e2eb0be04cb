package netgate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A transfer is one admitted request, and its connection once it has one.
type transfer struct {
	net.Conn
	gate   *Gate
	policy *inforce.Policy // the one in force when it began, which judges all of it
	// ctx is never cancelled: PostNetwork runs even for a request that was.
	ctx     context.Context
	about   policy.NetworkContext
	host    netrules.Host
	started time.Time
	address string
	// upstream is set if the connection leads to an HTTP proxy that expects whole URLs.
	upstream *url.URL

	sent, received atomic.Int64
	broken         atomic.Pointer[error]
	ended          sync.Once
	refusal        error
}

func (t *transfer) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	t.received.Add(int64(n))
	t.note(err)
	return n, err
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.sent.Add(int64(n))
	t.note(err)
	return n, err
}

func (t *transfer) note(err error) {
	if err != nil && !errors.Is(err, io.EOF) {
		t.broken.CompareAndSwap(nil, &err)
	}
}

func (t *transfer) Close() error {
	if cause := t.broken.Load(); cause != nil {
		return t.end(*cause)
	}
	return t.end(nil)
}

// hangUp breaks the connection, so that whoever uses it comes to end the transfer.
func (t *transfer) hangUp() { t.Conn.Close() }

// end closes the connection, consults PostNetwork and records the request, the first time
// that it is called. It returns the hooks' refusal.
func (t *transfer) end(cause error) error {
	t.ended.Do(func() {
		if t.Conn != nil {
			t.hangUp()
		}
		verdict := t.policy.Hooks.PostNetwork(t.ctx, policy.NetworkResultContext{
			NetworkContext: t.about, Address: t.address, Duration: time.Since(t.started), Err: cause,
			BytesSent: t.sent.Load(), BytesReceived: t.received.Load(),
		})
		refusal := t.settle(t.ctx, policy.PostNetwork, verdict)
		if refusal != nil {
			t.refusal = refusal
		}
		earlier, _ := errors.AsType[*policy.Refusal](cause)
		t.record(cmp.Or(earlier, refusal))
	})
	return t.refusal
}

func (t *transfer) target() string { return t.host.WithPort(t.about.Port) }

func (t *transfer) settle(ctx context.Context, hook policy.Hook, verdict chain.Verdict) *policy.Refusal {
	return t.policy.Hooks.Settle(ctx, verdict, chain.Subject{
		SessionID: t.about.SessionID, Caller: t.about.Caller, Hook: hook, Tool: "network", Resource: t.target(),
		Line: t.about.Line, Argv: t.about.Caller.Argv, NoHold: true,
	})
}

func (t *transfer) record(refusal *policy.Refusal) {
	if t.gate.opts.Recorder == nil {
		return
	}
	event := policy.Event{
		Time: time.Now(), SessionID: t.about.SessionID, Caller: t.about.Caller, Action: "network", Resource: t.target(),
		Bytes: t.sent.Load(), Received: t.received.Load(), Refusal: refusal,
	}
	if t.about.URL != "" {
		event.Resource = t.about.Method + " " + t.about.URL
	}
	t.gate.opts.Recorder.Record(event)
}

// judgeHostHeader keeps a request from asking a server that many sites share for one that
// is not allowed. A server that was chosen by its address may be asked for anything.
func (t *transfer) judgeHostHeader(header string) *policy.Refusal {
	if header == "" || t.host.Addr.IsValid() {
		return nil
	}
	name, _, _ := netrules.SplitPort(header) // only the name selects a site
	other, err := netrules.ParseHost(name)
	if err != nil {
		return netrules.Refuse(t.target(), "", "in the Host header, %v", err)
	}
	if other == t.host {
		return nil
	}
	return t.policy.Network.JudgeHost(other, t.about.Port).Refusal
}

// judgeServerName decides on the name in a TLS handshake. It must be the host itself or,
// where that is an address, a name that the rules allow.
func (t *transfer) judgeServerName(name string) *policy.Refusal {
	other, err := netrules.ParseHost(name)
	switch {
	case name == "" || other == t.host:
		return nil
	case err == nil && t.host.Addr.IsValid() && t.policy.Network.JudgeHost(other, t.about.Port).Refusal == nil:
		return nil
	}
	return netrules.Refuse(t.target(), "", "a TLS handshake with %s names another host, %.80q", t.target(), name)
}
