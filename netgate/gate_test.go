package netgate_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
)

func TestARefusedRequestResolvesAndDialsNothing(t *testing.T) {
	w := newWorld(t, "example.com", "")
	_, err := get(w.client(), "http://other.test/")
	wantRefusal(t, err, "--allow-net other.test:80")
	_, err = w.gate.DialContext(t.Context(), "tcp", "other.test:22")
	wantRefusal(t, err, "other.test:22")
	w.wantSteps(t)

	for kind, action := range map[policy.Kind]policy.Action{policy.Denied: policy.Deny{Reason: "no"}, policy.Pending: policy.Ask{Reason: "no"}} {
		w.before = action
		_, err = get(w.client(), "http://example.com/")
		if refusal, ok := errors.AsType[*policy.Refusal](err); !ok || refusal.Kind != kind {
			t.Errorf("%T gave %v", action, err)
		}
		w.wantSteps(t, "pre example.com:80")
	}
	for range 4 {
		if event := next(t, w.events); event.Refusal == nil {
			t.Errorf("recorded %+v", event)
		}
	}
	if len(w.ended) > 0 {
		t.Error("PostNetwork saw a request that never started")
	}
}

type approverFunc func(chain.Subject)

func (f approverFunc) Approve(_ context.Context, _ []policy.Question, about chain.Subject) *policy.Refusal {
	f(about)
	return nil
}

func TestAnAskIsNotHeld(t *testing.T) {
	w := newWorld(t, "example.com", "")
	w.before = policy.Ask{Reason: "sure?"}
	var asked chain.Subject
	chain, err := chain.New(chain.Options{Approver: approverFunc(func(about chain.Subject) { asked = about })}, w)
	must(t, err)
	direct := func(*url.URL) (*url.URL, error) { return nil, nil }
	w.gate = netgate.New(netgate.Options{Policy: inforce.NewSlot(inforce.Policy{Network: w.gate.Rules(), Hooks: chain}), Uplink: netgate.Uplink{Resolver: w, Dial: w.dial, Proxy: direct}})
	if wantHello(t, w.client(), "http://example.com/"); !asked.NoHold || asked.Resource != "example.com:80" {
		t.Errorf("asked about %+v", asked)
	}
}

func TestATransferIsCountedAndRecordedWithoutSecrets(t *testing.T) {
	w := newWorld(t, "example.com", "")
	resp, err := w.client().Post("https://me:secret@EXAMPLE.com./echo?token=secret", "text/plain", strings.NewReader(strings.Repeat("x", 50000)))
	must(t, err)
	_, err = io.ReadAll(resp.Body)
	must(t, errors.Join(err, resp.Body.Close()))
	w.wantSteps(t, "pre example.com:443", "resolve example.com", "dial "+publicA+":443")
	end, event := next(t, w.ended), next(t, w.events)
	if end.URL != "https://example.com/echo" || end.Address != publicA+":443" || end.Err != nil || min(end.BytesSent, end.BytesReceived) < 50000 {
		t.Errorf("PostNetwork saw %+v", end)
	}
	if event.Resource != "POST https://example.com/echo" || event.Bytes != end.BytesSent || event.Received != end.BytesReceived {
		t.Errorf("recorded %+v", event)
	}
}

func TestEachRedirectIsJudged(t *testing.T) {
	w := newWorld(t, "example.com", "")
	wantHello(t, w.client(), "http://example.com/redirect?to=https://example.com/")
	w.wantSteps(t, "pre example.com:80", "resolve example.com", "dial "+publicA+":80", "pre example.com:443", "resolve example.com", "dial "+publicA+":443")
	_, err := get(w.client(), "http://example.com/redirect?to=http://other.test/")
	wantRefusal(t, err, "other.test:80")
	w.wantSteps(t, "pre example.com:80", "resolve example.com", "dial "+publicA+":80")
}

func TestANameThatTurnsInwardIsRefused(t *testing.T) {
	for _, inward := range []string{"127.0.0.1", "10.1.2.3", "169.254.7.7", "100.64.0.1", "0.0.0.0", "::1", "fd00::1", "::ffff:192.168.0.1", "64:ff9b::a00:1"} {
		w := newWorld(t, "*", "")
		w.answers["example.com"] = []string{publicA, inward}
		wantHello(t, w.client(), "http://example.com/")
		w.wantSteps(t, "pre example.com:80", "resolve example.com", "dial "+publicA+":80")
		w.soleEnd(t)

		_, err := get(w.client(), "http://example.com/")
		wantRefusal(t, err, "local address")
		w.wantSteps(t, "pre example.com:80", "resolve example.com")
		if event := next(t, w.events); event.Refusal == nil {
			t.Errorf("%s: recorded %+v", inward, event)
		}
	}
}

func TestOnlyPermittedAddressesAreDialled(t *testing.T) {
	w := newWorld(t, "example.com 10.0.0.0/8", publicA)
	w.answers["example.com"] = []string{"127.0.0.1 " + publicA + " 10.0.0.1", publicA}
	wantHello(t, w.client(), "http://example.com/")
	w.wantSteps(t, "pre example.com:80", "resolve example.com", "dial 10.0.0.1:80")
	_, err := get(w.client(), "http://example.com/")
	wantRefusal(t, err, "which is denied")
}

func TestAStalledAddressGivesWayToTheNext(t *testing.T) {
	w := newWorld(t, "example.com", "")
	w.answers["example.com"] = []string{publicA + " " + publicB}
	if wantHello(t, w.client(), "http://example.com:81/"); w.soleEnd(t).Address != publicB+":81" {
		t.Error("the wrong address was reported")
	}
}

func TestTheHostHeaderIsJudged(t *testing.T) {
	w := newWorld(t, "example.com", "")
	req, err := http.NewRequest(http.MethodGet, "http://example.com/", nil)
	must(t, err)
	req.Host = "other.test"
	_, err = w.client().Do(req) //nolint:bodyclose // there is no response
	wantRefusal(t, err, "other.test")
	w.wantSteps(t)
}

func TestPostNetworkFiresOnceHoweverATransferFails(t *testing.T) {
	for _, target := range []string{
		"http://unknown.test/", "http://example.com:9/", "http://example.com:81/", "https://other.test/", "http://example.com/cut",
	} {
		w := newWorld(t, "*", "")
		transport := &netgate.Transport{Gate: w.gate, TLS: w.trust()}
		if strings.Contains(target, ":81") {
			transport.ConnectTimeout = time.Millisecond
		}
		if _, err := get(&http.Client{Transport: transport}, target); err == nil || w.soleEnd(t).Err == nil {
			t.Errorf("%s gave %v", target, err)
		}
	}
}

func TestCancellingEndsATransferThatNobodyReads(t *testing.T) {
	w := newWorld(t, "*", "")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://example.com/stall", nil)
	must(t, err)
	resp, err := w.client().Do(req)
	must(t, err)
	cancel()
	if end := w.soleEnd(t); !errors.Is(end.Err, context.Canceled) {
		t.Errorf("PostNetwork saw %v", end.Err)
	}
	if _, err := io.ReadAll(resp.Body); !errors.Is(err, context.Canceled) || resp.Body.Close() != nil || len(w.ended) > 0 {
		t.Errorf("reading gave %v, with %d more calls of PostNetwork", err, len(w.ended))
	}
}

func TestALateRefusalBreaksTheTransfer(t *testing.T) {
	w := newWorld(t, "*", "")
	w.after = policy.Deny{Reason: "over budget"}
	_, err := get(w.client(), "http://example.com/")
	wantRefusal(t, err, "over budget")
	w.soleEnd(t)

	conn, err := w.gate.DialContext(t.Context(), "tcp", "example.com:80")
	must(t, err)
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	reply, err := io.ReadAll(conn)
	must(t, err)
	wantRefusal(t, conn.Close(), "over budget")
	if end := w.soleEnd(t); end.BytesSent != 18 || end.BytesReceived != int64(len(reply)) {
		t.Errorf("PostNetwork saw %+v", end)
	}
}

func TestTheUpstreamProxyIsUsed(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		outer, inner := newWorld(t, "*", ""), newWorld(t, "example.com other.test", "")
		inner.upstream = &url.URL{Scheme: scheme, Host: outer.serveProxy(t)}
		inner.answers = map[string][]string{"other.test": {"10.0.0.1"}}
		for target, port := range map[string]string{"http://EXAMPLE.com./": ":80", "https://example.com/": ":443"} {
			wantHello(t, inner.client(), target)
			inner.wantSteps(t, "pre example.com"+port, "resolve example.com", "dial "+inner.upstream.Host)
			outer.wantSteps(t, "pre example.com"+port, "resolve example.com", "dial "+publicA+port)
		}
		_, err := get(inner.client(), "http://other.test/")
		wantRefusal(t, err, "local address")
		outer.wantSteps(t)
	}
}

func TestTheHostsProxyAndAuthoritiesComeFromItsEnvironment(t *testing.T) {
	w := newWorld(t, "*", "")
	w.upstream = &url.URL{Scheme: "http", Host: w.plain.Listener.Addr().String(), User: url.UserPassword("a", "b")}
	bundle := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(bundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: w.secure.Certificate().Raw}), 0o600))
	for name, value := range map[string]string{"HTTP_PROXY": w.upstream.String(), "HTTPS_PROXY": "", "NO_PROXY": "", "CURL_CA_BUNDLE": bundle} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
	gate := netgate.New(netgate.Options{Policy: inforce.NewSlot(inforce.Policy{Network: w.gate.Rules()}), Uplink: netgate.Uplink{Resolver: w, Dial: w.dial}})
	client := &http.Client{Transport: &netgate.Transport{Gate: gate}}
	if body, err := get(client, "http://example.com/echo"); body != `http://example.com/echo "Basic YTpi" ` {
		t.Errorf("the proxy got %s (%v)", body, err)
	}
	wantHello(t, client, "https://example.com/")
}
