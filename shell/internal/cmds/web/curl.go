package web

import (
	"cmp"
	"compress/gzip"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

// A curl is one run of the command.
type curl struct {
	*job.Job
	// request is what each URL's fetch starts from.
	request fetch
	// query is the data that -G moves to the URL, and report the format of -w.
	query, report string
	headers       *sink

	limit                          int64
	retries                        int
	maxTime, retryDelay, retryTime time.Duration
	// held counts the bytes of files that have been read into memory.
	held int
}

// An attempt is one try at one URL.
type attempt struct {
	*curl
	fetch    fetch
	given    string
	out      *sink
	response *http.Response
	// headBytes and received count the headers and the body.
	headBytes, received int64
	failure             *curlError
}

func runCurl(j *job.Job) error {
	c := &curl{Job: j}
	urls, outputs := targets(j.Flags)
	if len(urls) == 0 {
		return job.Usagef("no URL specified!")
	}
	if err := cmp.Or(c.configure(), checkReport(c.report)); is[*localError](err) || is[*curlError](err) {
		c.conclude((&attempt{curl: c}).explain(err))
		return nil
	} else if err != nil {
		return err
	}
	if name, given := j.Flags.Value("D"); given {
		c.headers = newSink(j, name)
		defer c.headers.Close()
	}
	for i := 0; i < len(urls) && !j.Stopped(); i++ {
		a := c.retry(urls[i], newSink(j, outputs[i]))
		c.conclude(a.failure)
		a.writeOut()
	}
	if name, given := j.Flags.Value("c"); given {
		jar := newSink(j, name)
		if err := cmp.Or(c.request.jar.save(jar), jar.Close()); err != nil {
			c.warnf("failed to save cookies in %v", err)
		}
	}
	return nil
}

// conclude sets the status, which is that of the last URL.
func (c *curl) conclude(failure *curlError) {
	if c.Status = 0; failure == nil {
		return
	}
	if c.Status = failure.code; !c.Flags.Has("s") || c.Flags.Has("S") {
		c.Warnf("(%d) %s", failure.code, safetext.Line(failure.text))
	}
}

func (c *curl) warnf(format string, args ...any) {
	if !c.Flags.Has("s") {
		fmt.Fprintf(c.Stderr, "Warning: %s\n", safetext.Line(fmt.Sprintf(format, args...)))
	}
}

// retry returns the last attempt.
func (c *curl) retry(given string, out *sink) *attempt {
	const longestWait = 10 * time.Minute
	started := time.Now()
	for left, backoff := c.retries, time.Second; ; left, backoff = left-1, min(2*backoff, longestWait) {
		a := &attempt{curl: c, fetch: c.request, given: given, out: out}
		err := a.run()
		a.failure = a.explain(cmp.Or(err, out.Close()))
		problem := a.passingProblem(err)
		if problem == "" || left == 0 || c.retryTime > 0 && time.Since(started) >= c.retryTime {
			return a
		}
		wait := cmp.Or(c.retryDelay, backoff)
		if asked, err := strconv.ParseUint(a.header("Retry-After"), 10, 31); err == nil {
			wait = max(wait, time.Duration(asked)*time.Second)
		}
		c.conclude(a.failure)
		if c.warnf("Problem %s. Will retry in %d seconds. %d retries left.", problem, wait/time.Second, left); !pause(c.Ctx, wait) {
			return a
		}
	}
}

// passingProblem names what went wrong if another try might go better.
func (a *attempt) passingProblem(err error) string {
	code := 0
	if a.failure != nil {
		code = a.failure.code
	}
	switch {
	case is[*policy.Refusal](err):
		return ""
	case code == curlTimeout || code == curlUnresolved:
		return ": timeout"
	case code == curlUnreachable && a.Flags.Has("retry-connrefused"):
		return ": connection refused"
	case slices.Contains([]int{408, 429, 500, 502, 503, 504}, a.status()) && (code == 0 || code == curlHTTPError):
		return ": HTTP error"
	case code != 0 && a.Flags.Has("retry-all-errors"):
		return "(retrying all errors)"
	}
	return ""
}

func (a *attempt) status() int {
	if a.response == nil {
		return 0
	}
	return a.response.StatusCode
}

func (a *attempt) header(name string) string {
	if a.response == nil {
		return ""
	}
	return a.response.Header.Get(name)
}

func (a *attempt) run() error {
	f := &a.fetch
	f.started = time.Now()
	if err := cmp.Or(a.aim(), a.prepareOutput()); err != nil {
		return err
	}
	ctx := a.Ctx
	if a.maxTime > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.maxTime)
		defer cancel()
	}
	if f.url.Scheme == "file" && slices.Contains(f.schemes, "file") {
		return a.readFile()
	}
	// A server must not be able to redirect to a file.
	f.schemes = slices.DeleteFunc(slices.Clone(f.schemes), func(scheme string) bool { return scheme == "file" })
	f.onRequest, f.onResponse = a.showRequest, a.showResponse
	resp, err := f.run(ctx)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return a.receive(resp)
}

// aim works out the URL.
func (a *attempt) aim() error {
	u, err := parseURL(a.given)
	if err != nil || strings.Contains(a.given, " ") {
		return errMalformed
	}
	_, afterHost, _ := strings.Cut(a.given, u.Host)
	if !a.Flags.Has("g") && strings.ContainsAny(strings.ReplaceAll(afterHost, "[]", ""), "[]{}") {
		return curlErrorf(curlMalformed, "URL globbing is not supported: use -g to send brackets and braces as they are")
	}
	if name, given := a.Flags.Value("T"); given && !isStream(name) && strings.HasSuffix(u.Path, "/") {
		u = u.JoinPath(url.PathEscape(path.Base(name)))
	}
	if a.query != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+a.query, "&")
	}
	if a.fetch.url = u; strings.Contains(u.RawQuery, " ") {
		return errMalformed
	}
	return nil
}

func (a *attempt) prepareOutput() error {
	if a.out.name == "" {
		return curlErrorf(curlCannotWrite, "Failed writing received data to disk/application: the URL has no file name")
	}
	if a.Flags.Has("create-dirs") {
		makeDirs(a.Job, job.Dirname(a.out.name))
	}
	from := a.ValueOr("C", "0")
	if from == "-" {
		from = strconv.FormatInt(sizeOf(a.Job, a.out.name), 10)
	}
	if from != "0" {
		a.fetch.header = a.fetch.header.Clone()
		a.fetch.header.Set("Range", "bytes="+from+"-")
		a.out.flag = os.O_APPEND
	}
	return nil
}

func (a *attempt) readFile() error {
	u := a.fetch.url
	if u.Host != "" && u.Host != "localhost" {
		return errMalformed
	}
	if option := a.Flags.Last("T", "I", "r", "C"); option != "" {
		return curlErrorf(curlUnsupported, "-%s is not supported with file://", option)
	}
	file, size, err := open(a.Job, u.Path)
	if err != nil {
		return curlErrorf(curlNoFile, "Couldn't open file %s", u.Path)
	}
	defer file.Close()
	return a.deliver(file, size)
}

func (a *attempt) showRequest(req *http.Request) {
	if !a.Flags.Has("v") {
		return
	}
	var head strings.Builder
	fmt.Fprintf(&head, "%s %s HTTP/1.1\nHost: %s\n", req.Method, req.URL.RequestURI(), req.Host)
	_ = req.Header.WriteSubset(&head, map[string]bool{"Host": true}) // a Builder does not fail
	showHead(a.Stderr, "> ", head.String()+"\n")
}

// showHead writes headers for a person to read. A server's words cannot restyle the terminal.
func showHead(w io.Writer, prefix, head string) {
	var b strings.Builder
	for line := range strings.Lines(head) {
		b.WriteString(prefix + safetext.Line(strings.TrimRight(line, "\r\n")) + "\n")
	}
	fmt.Fprint(w, b.String())
}

func (a *attempt) showResponse(resp *http.Response, head []byte) (err error) {
	a.response = resp
	a.headBytes += int64(len(head))
	if a.Flags.Has("v") {
		showHead(a.Stderr, "< ", string(head))
	}
	if a.headers != nil {
		_, err = a.headers.Write(head)
	}
	if a.Flags.Has("i", "I") && err == nil {
		_, err = a.out.Write(head)
	}
	return err
}

func (a *attempt) receive(resp *http.Response) error {
	var failed error
	if resp.StatusCode >= http.StatusBadRequest && a.Flags.Has("f", "fail-with-body") {
		failed = curlErrorf(curlHTTPError, "The requested URL returned error: %d", resp.StatusCode)
	}
	switch resuming := a.out.flag == os.O_APPEND; {
	case resuming && resp.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return discard(resp)
	case failed != nil && a.Flags.Has("f"):
		return cmp.Or(discard(resp), failed)
	case resuming && resp.StatusCode != http.StatusPartialContent:
		return curlErrorf(curlCannotResume, "HTTP server doesn't seem to support byte ranges. Cannot resume.")
	case resp.ContentLength > a.limit && resp.Request.Method != http.MethodHead:
		return errTooLarge
	}
	body, err := a.decoded(resp)
	if err != nil {
		return err
	}
	if err := a.deliver(body, resp.ContentLength); err != nil {
		return err
	}
	return cmp.Or(discard(resp), failed)
}

func (a *attempt) decoded(resp *http.Response) (io.Reader, error) {
	empty := resp.ContentLength == 0 || resp.Request.Method == http.MethodHead
	switch encoding := strings.ToLower(resp.Header.Get("Content-Encoding")); {
	case !a.Flags.Has("compressed") || empty || encoding == "" || encoding == "identity":
		return resp.Body, nil
	case encoding == "gzip" || encoding == "x-gzip":
		return gzip.NewReader(resp.Body)
	case encoding == "deflate":
		return zlib.NewReader(resp.Body)
	}
	return nil, curlErrorf(curlBadEncoding, "Unrecognized content encoding type. libcurl understands deflate, gzip content encodings.")
}

func (a *attempt) deliver(body io.Reader, size int64) error {
	onScreen := a.out.name == "-" && a.Terminal[1]
	m := newMeter(a.Job, size, !onScreen && !a.Flags.Has("s", "no-progress-meter"))
	defer m.finish()
	err := copyBody(a.out, body, a.limit, m.advance)
	if a.received = m.done; err != nil {
		return err
	}
	return a.out.touch()
}
