package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

// A download is wget's work on one URL.
type download struct {
	*wget
	url *url.URL
	out *sink
	// have counts the bytes that are already in the output.
	have int64
	// challenged is set once the server has asked for the password.
	challenged bool
	fetch      fetch
}

// A statusError is a response that is an error.
type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

func (d *download) try() error {
	ctx, cancel := context.WithCancelCause(d.Ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(d.patience, func() { cancel(context.DeadlineExceeded) })
	defer stalled.Stop()
	alive := func() { stalled.Reset(d.patience) }

	d.prepare(alive)
	resp, err := d.fetch.run(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer resp.Body.Close()
	var failed error
	if resp.StatusCode >= http.StatusBadRequest {
		failed = &statusError{resp.StatusCode, strings.Replace(resp.Status, " ", ": ", 1)}
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized && d.Flags.Has("user") && !d.challenged:
		if d.challenged = true; discard(resp) == nil {
			return d.try()
		}
		return discard(resp)
	case resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && d.have > 0:
		d.chatf("The file is already fully retrieved; nothing to do.")
		return discard(resp)
	case d.Flags.Has("spider") || failed != nil && !d.Flags.Has("content-on-error"):
		return cmp.Or(discard(resp), failed)
	}
	return cmp.Or(d.save(resp, alive), failed)
}

func (d *download) prepare(alive func()) {
	d.fetch = d.request
	f := &d.fetch
	f.url, f.header = d.url, f.header.Clone()
	if d.have > 0 {
		f.header.Set("Range", fmt.Sprintf("bytes=%d-", d.have))
	}
	if d.challenged {
		f.header.Set("Authorization", basicAuthorization(d.ValueOr("user", "")+":"+d.ValueOr("password", "")))
	}
	f.onRequest = func(req *http.Request) { d.chatf("--%s--  %s", d.now(), req.URL.Redacted()) }
	f.onResponse = func(resp *http.Response, head []byte) error {
		alive()
		if d.chatf("HTTP request sent, awaiting response... %s", resp.Status); d.Flags.Has("S") {
			showHead(d.Stderr, "  ", strings.TrimSpace(string(head)))
		}
		return nil
	}
}

func (d *download) now() string { return time.Now().In(datetime.Zone(d.Proc)).Format(time.DateTime) }

func (d *download) save(resp *http.Response, alive func()) error {
	if resp.ContentLength > d.Network.MaxBody() {
		return errTooLarge
	}
	if resp.StatusCode != http.StatusPartialContent { // the server starts from the beginning
		if _, err := io.CopyN(io.Discard, resp.Body, d.have); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	if dir, given := d.Flags.Value("P"); given && d.document == nil {
		makeDirs(d.Job, dir)
	}
	if err := d.out.touch(); err != nil {
		return err
	}
	d.chatf("Saving to: ‘%s’", d.out.name)
	m := newMeter(d.Job, resp.ContentLength, !d.quiet && !d.terse || d.Flags.Has("show-progress"))
	err := copyBody(d.out, resp.Body, d.Network.MaxBody()-d.have, func(count int) {
		alive()
		m.advance(count)
	})
	m.finish()
	if d.have += m.done; err != nil {
		return err
	}
	if d.document == nil {
		err = d.out.Close()
		if modified, err := http.ParseTime(resp.Header.Get("Last-Modified")); err == nil {
			_ = d.FS.Chtimes(d.out.name, time.Time{}, modified) // not every mount keeps times
		}
	}
	d.logf("%s - ‘%s’ saved [%d]", d.now(), d.out.name, d.have)
	return err
}

// explain reports a failure, and says whether another try might go better.
func (d *download) explain(err error) (status int, again bool) {
	if err == nil {
		return 0, false
	}
	u := d.fetch.url
	refused := is[*policy.Refusal](err)
	switch response, answered := errors.AsType[*statusError](err); {
	case answered && response.code == http.StatusUnauthorized:
		d.logf("Username/Password Authentication Failed.")
		return wgetUnknownUser, false
	case answered:
		d.logf("%s ERROR %v.", d.now(), err)
		return wgetServer, false
	case errors.Is(err, errRedirects):
		d.logf("%d redirections exceeded.", d.fetch.maxHops)
		return wgetServer, false
	case is[*localError](err) || errors.Is(err, errTooLarge):
		d.logf("%v", err)
		return wgetFile, false
	case errors.Is(err, errMalformed) || errors.Is(err, errScheme) || is[*net.AddrError](err):
		d.logf("%s: Invalid URL or unsupported scheme.", u.Redacted())
		return wgetGeneric, false
	case is[*net.DNSError](err):
		d.logf("wget: unable to resolve host address ‘%s’", u.Hostname())
		return wgetNetwork, false
	case is[*tls.CertificateVerificationError](err):
		d.logf("ERROR: The certificate of ‘%s’ is not trusted: %v", u.Hostname(), errors.Unwrap(err))
		return wgetUntrusted, false
	case isTimeout(err):
		d.logf("Read error (Connection timed out).")
		return wgetNetwork, true
	case d.fetch.reached == connecting:
		d.logf("Connecting to %s... failed: Connection refused.", net.JoinHostPort(u.Hostname(), portOf(u)))
		return wgetNetwork, !refused && d.Flags.Has("retry-connrefused")
	case d.fetch.reached == securing:
		d.logf("Unable to establish SSL connection.")
		return wgetNetwork, false
	}
	d.logf("Connection closed at byte %d.", d.have)
	return wgetNetwork, !refused
}
