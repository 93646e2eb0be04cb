package netgate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/netrules"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/policy"
)

// A transfer is one admitted request, and its connection once it has one.
type transfer struct {
	net.Conn
	gate   *Gate
	policy *inforce.Policy // the one in force when it began, which judges all of it
	// ctx is never cancelled: PostNetwork runs even for a request that was.
	ctx   context.Context
	about policy.NetworkContext
	// site is the host by the name that its certificate must have: localhost, where host is its address.
	host, site netrules.Host
	started    time.Time
	address    string
	// swap is nil unless a secret may go to the host. scrubber is set once its request is ready.
	swap     *standin.Swap
	scrubber *standin.Scrubber
	// proxied is set if the connection leads through the upstream proxy.
	proxied bool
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

// judgeRequest decides on a request, or with nil on a tunnel, to a host that is allowed.
func (t *transfer) judgeRequest(req *http.Request) *policy.Refusal {
	if req == nil {
		if source, limited := t.policy.Network.LimitsRequests(t.host, t.about.Port); limited {
			return netrules.Refuse(t.target(), source, "only the listed HTTP requests may go to %s, and no other traffic", t.target())
		} else if t.swap.IsExclusive() {
			return netrules.Refuse(t.target(), "", "only HTTP requests may go to %s, so that they can be kept to your own login", t.target())
		}
		return nil
	}
	if refusal := t.judgeHostHeader(req); refusal != nil {
		return refusal
	}
	if where := t.swap.Foreign(req); where != "" {
		return netrules.Refuse(t.target(), "", "a request to %s has another credential than your own in %s: if that is yours, pass it with --env", t.target(), where)
	}
	_, refusal := t.policy.Network.JudgeRequest(t.host, t.about.Port, req)
	return refusal
}

// isGuarded reports whether a host has secrets or rules on requests, which hold only if it is asked for by its own name.
func (t *transfer) isGuarded(h netrules.Host) bool {
	_, limited := t.policy.Network.LimitsRequests(h, t.about.Port)
	return limited || t.policy.Secrets.For(h, t.about.Port) != nil
}

// judgeHostHeader keeps a request from asking a server that many sites share for one that
// is not allowed. A server that was chosen by its address may be asked for any that is not guarded.
func (t *transfer) judgeHostHeader(req *http.Request) *policy.Refusal {
	if req.Host == "" {
		return nil
	}
	name, port, portErr := netrules.SplitPort(req.Host)
	other, err := netrules.ParseHost(name)
	isOpened := req.Context().Value(onOpened{}) != nil
	if isOpened || t.isGuarded(t.host) || err == nil && t.isGuarded(other) {
		if cmp.Or(err, portErr) != nil || !other.Same(t.host) || port != 0 && port != t.about.Port {
			return netrules.Refuse(t.target(), "", "a request to %s names another host, %.80q", t.target(), req.Host)
		}
		t.site = other
		return nil
	}
	switch {
	case t.host.Addr.IsValid():
		return nil
	case err != nil:
		return netrules.Refuse(t.target(), "", "in the Host header, %v", err)
	}
	if other == t.host {
		return nil
	}
	return t.policy.Network.JudgeHost(other, t.about.Port).Refusal // only the name selects a site
}

// judgeServerName decides on the name in a tunnel's TLS handshake. It must be the host itself or,
// where that is an address, a name that the rules allow and that is not guarded.
func (t *transfer) judgeServerName(name string) *policy.Refusal {
	other, err := netrules.ParseHost(name)
	if name == "" || other == t.host {
		return nil
	}
	if err != nil || !t.host.Addr.IsValid() || t.isGuarded(other) {
		return t.refuseServerName(name)
	}
	if t.policy.Network.JudgeHost(other, t.about.Port).Refusal != nil {
		return t.refuseServerName(name)
	}
	return nil
}

func (t *transfer) refuseServerName(name string) *policy.Refusal {
	return netrules.Refuse(t.target(), "", "a TLS handshake with %s names another host, %.80q", t.target(), name)
}
