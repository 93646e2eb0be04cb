package web

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/walk"
)

const wgetOptions getopt.Spec = "q|quiet v|verbose n= no-verbose no-clobber O|output-document= P|directory-prefix= c|continue " +
	"T|timeout= t|tries= waitretry= retry-connrefused header= U|user-agent= referer= user|http-user= password|http-password= " +
	"post-data= post-file= method= body-data= body-file= spider S|server-response max-redirect= content-on-error " +
	"no-check-certificate ca-certificate= show-progress progress= no-hsts no-proxy"

// The exit statuses of wget. Of two, the lower counts.
const (
	wgetGeneric     = 1
	wgetUsage       = 2
	wgetFile        = 3
	wgetNetwork     = 4
	wgetUntrusted   = 5
	wgetUnknownUser = 6
	wgetServer      = 8
)

// localName comes from the URL that was typed, so no server chooses it.
func localName(args getopt.Args, u *url.URL) string {
	_, escaped := path.Split(u.EscapedPath())
	escaped = cmp.Or(escaped, "index.html")
	if u.RawQuery != "" {
		escaped += "?" + u.RawQuery
	}
	name, err := url.PathUnescape(escaped)
	if err != nil || strings.ContainsFunc(name, unicode.IsControl) || name == "." || name == ".." {
		name = escaped
	}
	if name = strings.ReplaceAll(name, "/", "%2F"); name == "-" {
		name = "./-"
	}
	if dir, given := args.Value("P"); given {
		return walk.Join(dir, name)
	}
	return name
}

// A wget is one run of the command.
type wget struct {
	*job.Job
	request fetch
	// document is the output of -O, which all URLs share.
	document *sink

	tries              int
	patience, longWait time.Duration
	quiet, terse       bool
	keepsExisting      bool
}

func runWget(j *job.Job) error {
	w := &wget{Job: j, quiet: j.Flags.Has("q")}
	if len(j.Operands) == 0 {
		j.Failf("missing URL\nUsage: wget [OPTION]... [URL]...")
		return nil
	}
	w.request = fetch{job: j, follow: true, schemes: []string{"http", "https"}, jar: new(cookieJar)}
	if err := cmp.Or(w.configure(), w.configureRequest()); err != nil {
		return err
	}
	if name, given := j.Flags.Value("O"); given {
		w.document = w.newOutput(name)
		if w.keepsExisting && w.exists(name) {
			j.Status = wgetGeneric
			return nil
		}
		if err := w.document.touch(); err != nil {
			j.Failf("%v", err)
			return nil
		}
	}
	for _, text := range j.Operands {
		w.worsen(w.get(text))
	}
	if w.document != nil && w.document.Close() != nil {
		w.worsen(wgetFile)
	}
	return nil
}

func (w *wget) worsen(status int) {
	if status != 0 && (w.Status == 0 || status < w.Status) {
		w.Status = status
	}
}

func (w *wget) configure() error {
	letters := strings.Join(w.Flags.Values("n"), "")
	if unknown := strings.Trim(letters, "cv"); unknown != "" {
		return job.Usagef("invalid option -- 'n%s'", unknown)
	}
	w.terse = strings.Contains(letters, "v") || w.Flags.Has("no-verbose")
	w.keepsExisting = strings.Contains(letters, "c") || w.Flags.Has("no-clobber")
	var errs [5]error
	w.patience, errs[0] = parseSeconds(w.Job, "T")
	w.longWait, errs[1] = parseSeconds(w.Job, "waitretry")
	w.tries, errs[2] = w.Number("t", 20, 0, "--tries: Invalid number")
	w.request.maxHops, errs[3] = w.Number("max-redirect", 20, 0, "--max-redirect: Invalid number")
	w.request.connection.Authorities, errs[4] = readAuthorities(w.Job, w.ValueOr("ca-certificate", ""))
	w.request.connection.Insecure = w.Flags.Has("no-check-certificate")
	if !w.Flags.Has("waitretry") {
		w.longWait = 10 * time.Second
	}
	w.patience = cmp.Or(w.patience, 15*time.Minute)
	return cmp.Or(errs[:]...)
}

func (w *wget) configureRequest() error {
	f := &w.request
	f.method, f.header = http.MethodGet, http.Header{}
	if w.Flags.Has("spider") {
		f.method = http.MethodHead
	}
	if option := w.Flags.Last("post-data", "body-data", "post-file", "body-file"); option != "" {
		f.method, f.bodyType = http.MethodPost, "application/x-www-form-urlencoded"
		if f.body = (payload{{text: w.ValueOr(option, "")}}); strings.HasSuffix(option, "file") {
			f.body = payload{{file: w.ValueOr(option, "")}}
		}
	}
	if f.method = strings.ToUpper(w.ValueOr("method", f.method)); !httpguts.ValidHeaderFieldName(f.method) {
		return job.Usagef("%s is not a request method", job.Curly(f.method))
	}
	for _, line := range w.Flags.Values("header") {
		if err := addHeader(f.header, line); err != nil {
			return err
		}
	}
	addDefaults(f.header, map[string]string{
		"User-Agent": w.ValueOr("U", "Wget/1.21.3"), "Accept": "*/*", "Accept-Encoding": "identity",
		"Connection": "Keep-Alive", "Referer": w.ValueOr("referer", ""),
	})
	return nil
}

// logf tells of a result or a failure, and chatf of a step on the way.
func (w *wget) logf(format string, args ...any) {
	if !w.quiet && w.Ctx.Err() == nil {
		fmt.Fprintln(w.Stderr, safetext.Line(fmt.Sprintf(format, args...)))
	}
}

func (w *wget) chatf(format string, args ...any) {
	if !w.terse {
		w.logf(format, args...)
	}
}

func (w *wget) exists(name string) bool {
	_, err := w.FS.Lstat(name)
	return err == nil
}

func (w *wget) newOutput(name string) *sink {
	out := newSink(w.Job, name)
	if w.Flags.Has("c") {
		out.flag = os.O_APPEND
	}
	return out
}

// get fetches one URL, and returns the status that it earns.
func (w *wget) get(text string) int {
	u, err := parseURL(text)
	if err != nil || !slices.Contains(w.request.schemes, u.Scheme) {
		w.logf("%s: Invalid URL or unsupported scheme.", text)
		return wgetGeneric
	}
	d := download{wget: w, url: u, out: w.document}
	if d.out == nil {
		name := localName(w.Flags, u)
		if w.keepsExisting && w.exists(name) {
			w.chatf("File ‘%s’ already there; not retrieving.", name)
			return 0
		}
		for base, n := name, 1; !w.Flags.Has("c") && w.exists(name); n++ {
			name = base + "." + strconv.Itoa(n)
		}
		d.out = w.newOutput(name)
		defer d.out.Close()
	}
	if w.Flags.Has("c") {
		d.have = sizeOf(w.Job, d.out.name)
	}
	for try := 1; ; try++ {
		status, again := d.explain(d.try())
		if !again || try == w.tries || !pause(w.Ctx, min(time.Duration(try)*time.Second, w.longWait)) {
			return status
		}
		w.chatf("Retrying.")
	}
}
