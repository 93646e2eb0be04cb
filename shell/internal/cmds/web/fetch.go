package web

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

var (
	errMalformed = errors.New("malformed URL")
	errScheme    = errors.New("unsupported scheme")
	errRedirects = errors.New("too many redirects")
	errTooLarge  = errors.New("the response is over the limit of max_body_bytes")
)

// A fetch is one request and the redirects that follow from it.
type fetch struct {
	job        *job.Job
	connection command.Connection
	url        *url.URL
	method     string
	header     http.Header
	body       payload
	// bodyType is the Content-Type of the body, unless header has one.
	bodyType string
	jar      *cookieJar

	// fixedMethod is set if redirects are not to change the method.
	fixedMethod bool
	follow      bool
	maxHops     int
	schemes     []string
	// onRequest and onResponse see each hop.
	onRequest  func(*http.Request)
	onResponse func(resp *http.Response, head []byte) error

	progress
}

// progress is how far a fetch has come.
type progress struct {
	hops    int
	reached stage
	command.Contact
	// uploaded is the length of the last request's body.
	uploaded                       int64
	started, redirected, firstByte time.Time
}

// A stage is a step of one request.
type stage uint8

const (
	connecting stage = iota
	securing
	waiting
	receiving
)

// run returns the last response. Its body is the caller's to close.
func (f *fetch) run(ctx context.Context) (*http.Response, error) {
	f.started = time.Now()
	origin := f.url
	for {
		resp, err := f.send(ctx, sameOrigin(f.url, origin))
		if err != nil || !f.follow || !isRedirect(resp) {
			return resp, err
		}
		if err := cmp.Or(discard(resp), f.redirect(resp)); err != nil {
			return resp, err
		}
	}
}

func isRedirect(resp *http.Response) bool {
	return resp.StatusCode/100 == 3 && resp.StatusCode != http.StatusNotModified && resp.Header.Get("Location") != ""
}

// discard ends a response whose body is not wanted. A short one is read, so that the
// transfer counts as complete.
func discard(resp *http.Response) error {
	const short = 64 << 10
	if resp.ContentLength >= 0 && resp.ContentLength <= short {
		_, _ = io.Copy(io.Discard, resp.Body) // Close reports what matters
	}
	return resp.Body.Close()
}

func (f *fetch) redirect(resp *http.Response) error {
	if f.hops == f.maxHops {
		return errRedirects
	}
	next, err := f.url.Parse(escapeStrayPercents(resp.Header.Get("Location")))
	if err == nil {
		next, err = parseURL(next.String())
	}
	if err != nil {
		return errMalformed
	}
	f.url, f.hops, f.redirected = next, f.hops+1, time.Now()
	code := resp.StatusCode
	if code == http.StatusSeeOther && f.method != http.MethodHead || code < http.StatusSeeOther && f.method != http.MethodPut && f.body != nil {
		if f.body, f.bodyType = nil, ""; !f.fixedMethod {
			f.method = http.MethodGet
		}
	}
	return nil
}

// send makes one request. Credentials go only to the origin for which they were given.
func (f *fetch) send(ctx context.Context, trusted bool) (*http.Response, error) {
	f.reached = connecting
	if !slices.Contains(f.schemes, f.url.Scheme) {
		return nil, errScheme
	}
	req, err := f.request(ctx, trusted)
	if err != nil {
		return nil, err
	}
	f.onRequest(req)
	source, contact, err := f.job.Network.Send(req, f.connection)
	if f.Contact = contact; err != nil {
		if contact.Address != "" {
			f.reached = securing
		}
		return nil, err
	}
	f.reached = waiting
	resp, head, err := httpreply.Read(source, req)
	if err != nil {
		return nil, err
	}
	f.reached, f.firstByte = receiving, time.Now()
	f.jar.take(f.url, resp.Cookies())
	if err := f.onResponse(resp, head); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func (f *fetch) request(ctx context.Context, trusted bool) (*http.Request, error) {
	req := (&http.Request{Method: f.method, URL: f.url, Host: f.url.Host, Header: f.header.Clone()}).WithContext(ctx)
	header := req.Header
	if !trusted {
		for _, name := range []string{"Authorization", "Cookie", "Host"} {
			header.Del(name)
		}
	}
	req.Host = cmp.Or(header.Get("Host"), req.Host)
	if password, _ := f.url.User.Password(); f.url.User != nil && header.Get("Authorization") == "" {
		header.Set("Authorization", basicAuthorization(f.url.User.Username()+":"+password))
	}
	if cookies := append(f.jar.offer(f.url), header.Values("Cookie")...); len(cookies) > 0 {
		header.Set("Cookie", strings.Join(cookies, "; "))
	}
	if _, given := header["Content-Type"]; !given && f.bodyType != "" {
		header.Set("Content-Type", f.bodyType)
	}
	var err error
	req.Body, req.ContentLength, err = f.body.open(f.job)
	if f.uploaded = max(0, req.ContentLength); req.ContentLength < 0 || header.Get("Transfer-Encoding") == "chunked" {
		req.ContentLength = -1
	}
	return req, err
}

// addHeader takes "Name: value". "Name:" withholds a header, and "Name;" sends it empty.
func addHeader(header http.Header, line string) error {
	name, value, hasColon := strings.Cut(line, ":")
	if !hasColon {
		name = strings.TrimSuffix(line, ";")
	}
	value = strings.Trim(value, " \t\r\n")
	if name == line || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return job.Usagef("the header %s is not of the form 'Name: value', on one line", job.Curly(name))
	}
	if hasColon && value == "" {
		header[http.CanonicalHeaderKey(name)] = nil
	} else {
		header.Add(name, value)
	}
	return nil
}

// addDefaults sets each header that has been neither given nor withheld.
func addDefaults(header http.Header, defaults map[string]string) {
	for name, value := range defaults {
		if _, given := header[name]; !given && value != "" {
			header.Set(name, value)
		}
	}
	if header["User-Agent"] == nil {
		header.Set("User-Agent", "") // which keeps net/http from sending its own
	}
}

// copyBody delivers a body as it arrives, up to limit bytes, and calls advanced after each piece.
func copyBody(dst io.Writer, body io.Reader, limit int64, advanced func(count int)) error {
	buffer := make([]byte, 128<<10)
	for {
		n, err := body.Read(buffer)
		if limit -= int64(n); limit < 0 {
			return errTooLarge
		}
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
			advanced(n)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, syscall.ETIMEDOUT)
}
