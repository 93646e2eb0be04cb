package web

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

// variables returns what %{name} stands for in the format of -w.
func (a *attempt) variables() map[string]string {
	f := &a.fetch
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	seconds := func(at time.Time) string { return fmt.Sprintf("%.6f", max(0, at.Sub(f.started).Seconds())) }
	failure, u := cmp.Or(a.failure, new(curlError)), cmp.Or(f.url, new(url.URL))
	ip, port, _ := net.SplitHostPort(f.Address) // both are empty without a connection
	version, redirect := "0", ""
	if a.response != nil {
		version = strings.TrimSuffix(strings.TrimPrefix(a.response.Proto, "HTTP/"), ".0")
		if next, err := a.response.Location(); err == nil && isRedirect(a.response) {
			redirect = next.String()
		}
	}
	code, filename := fmt.Sprintf("%03d", a.status()), a.out.name
	if filename == "-" {
		filename = ""
	}
	return map[string]string{
		"http_code": code, "response_code": code, "http_version": version, "method": f.method,
		"content_type": a.header("Content-Type"), "filename_effective": filename,
		"url": a.given, "url_effective": u.String(), "scheme": strings.ToUpper(u.Scheme),
		"redirect_url": redirect, "num_redirects": strconv.Itoa(f.hops), "remote_ip": ip, "remote_port": cmp.Or(port, "0"),
		"exitcode": strconv.Itoa(failure.code), "errormsg": failure.text,
		"size_download": number(a.received), "size_header": number(a.headBytes), "size_upload": number(f.uploaded),
		"speed_download": number(int64(float64(a.received) / max(time.Since(f.started).Seconds(), 1e-6))),
		"time_connect":   seconds(f.Connected), "time_appconnect": seconds(f.Secured),
		"time_pretransfer": seconds(cmp.Or(f.Secured, f.Connected)), "time_starttransfer": seconds(f.firstByte),
		"time_namelookup": seconds(f.Resolved), "time_redirect": seconds(f.redirected), "time_total": seconds(time.Now()),
	}
}

// expandReport passes each piece of the result to emit, and returns a variable that it does not know.
func (a *attempt) expandReport(format string, emit func(text string, toStderr bool)) (unknown string) {
	variables := a.variables()
	escapes := map[string]string{"%%": "%", `\n`: "\n", `\r`: "\r", `\t`: "\t"}
	toStderr := false
	for format != "" {
		text, rest := format[:1], format[1:]
		if escaped, ok := escapes[format[:min(2, len(format))]]; ok {
			text, rest = escaped, format[2:]
		} else if strings.HasPrefix(format, "%header{") {
			text, rest, _ = strings.Cut(format[len("%header{"):], "}")
			text = a.header(text)
		} else if strings.HasPrefix(format, "%{") {
			var name string
			name, rest, _ = strings.Cut(format[2:], "}")
			if text, ok = variables[name]; name == "stdout" || name == "stderr" {
				toStderr = name == "stderr"
			} else if !ok {
				return "%{" + name + "}"
			}
		}
		emit(text, toStderr)
		format = rest
	}
	return ""
}

// checkReport refuses a format before anything is sent.
func checkReport(format string) error {
	if unknown := (&attempt{out: new(sink)}).expandReport(format, func(string, bool) {}); unknown != "" {
		return job.Usagef("the --write-out variable %s is not supported", job.Curly(unknown))
	}
	return nil
}

func (a *attempt) writeOut() {
	a.expandReport(a.report, func(text string, toStderr bool) {
		if toStderr {
			a.Flush()
			fmt.Fprint(a.Stderr, text)
		} else {
			a.Print(text)
		}
	})
	a.Flush()
}
