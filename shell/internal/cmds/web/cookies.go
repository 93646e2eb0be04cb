package web

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	maxCookies     = 3000
	httpOnlyPrefix = "#HttpOnly_"
)

// A cookieJar keeps cookies, and reads and writes them in the Netscape format, which the
// standard jar cannot list them for. A nil jar keeps none. A Domain that starts with a
// dot covers the hosts beneath it.
type cookieJar struct{ cookies []*http.Cookie }

func domainCovers(domain, host string) bool {
	return strings.TrimPrefix(domain, ".") == host || strings.HasPrefix(domain, ".") && strings.HasSuffix(host, domain)
}

func expired(c *http.Cookie) bool { return !c.Expires.IsZero() && c.Expires.Before(time.Now()) }

func (j *cookieJar) take(from *url.URL, cookies []*http.Cookie) {
	if j == nil {
		return
	}
	host := strings.ToLower(from.Hostname())
	for _, c := range cookies {
		domain := "." + strings.ToLower(strings.TrimPrefix(c.Domain, "."))
		if c.Domain = host; domain != "." && domainCovers(domain, host) && strings.Count(domain, ".") > 1 {
			c.Domain = domain
		}
		if !strings.HasPrefix(c.Path, "/") {
			c.Path, _ = path.Split(from.Path)
		}
		if c.MaxAge != 0 {
			c.Expires = time.Now().Add(time.Duration(c.MaxAge) * time.Second)
		}
		j.add(c)
	}
}

func (j *cookieJar) add(c *http.Cookie) {
	j.cookies = slices.DeleteFunc(j.cookies, func(old *http.Cookie) bool {
		return old.Name == c.Name && old.Domain == c.Domain && old.Path == c.Path
	})
	if !expired(c) && len(j.cookies) < maxCookies {
		j.cookies = slices.Insert(j.cookies, 0, c)
	}
}

// offer returns name=value for each cookie that belongs in a request.
func (j *cookieJar) offer(to *url.URL) []string {
	if j == nil {
		return nil
	}
	var pairs []string
	for _, c := range j.cookies {
		onPath := strings.HasPrefix(to.Path+"/", strings.TrimSuffix(c.Path, "/")+"/")
		if onPath && domainCovers(c.Domain, strings.ToLower(to.Hostname())) && !expired(c) && (!c.Secure || to.Scheme == "https") {
			pairs = append(pairs, c.Name+"="+c.Value)
		}
	}
	return pairs
}

func (j *cookieJar) load(text string) {
	for line := range strings.Lines(text) {
		line, httpOnly := strings.CutPrefix(strings.TrimRight(line, "\r\n"), httpOnlyPrefix)
		fields := strings.Split(line, "\t")
		if len(fields) != 7 || strings.HasPrefix(line, "#") {
			continue
		}
		c := &http.Cookie{
			Domain: strings.TrimPrefix(fields[0], "."), Path: fields[2], Secure: fields[3] == "TRUE",
			Name: fields[5], Value: fields[6], HttpOnly: httpOnly,
		}
		if fields[1] == "TRUE" {
			c.Domain = "." + c.Domain
		}
		if seconds, err := strconv.ParseInt(fields[4], 10, 64); err == nil && seconds != 0 {
			c.Expires = time.Unix(seconds, 0)
		}
		j.add(c)
	}
}

func (j *cookieJar) save(w io.Writer) error {
	var b strings.Builder
	b.WriteString("# Netscape HTTP Cookie File\n\n")
	flag := func(set bool) string { return strings.ToUpper(strconv.FormatBool(set)) }
	for _, c := range j.cookies {
		if c.HttpOnly {
			b.WriteString(httpOnlyPrefix)
		}
		fmt.Fprintf(&b, "%s\t%s\t%s\t%s\t%d\t%s\t%s\n",
			c.Domain, flag(strings.HasPrefix(c.Domain, ".")), c.Path, flag(c.Secure), max(0, c.Expires.Unix()), c.Name, c.Value)
	}
	_, err := io.WriteString(w, b.String())
	return err
}
