// Package web holds curl and wget. They stream, and bound all that they hold in memory.
package web

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Commands returns the family.
func Commands() []command.Command {
	return job.Commands([]job.Definition{
		{Name: "curl", Parse: parseCurl, Run: runCurl, Fatal: curlUsage},
		{Name: "wget", Options: wgetOptions, Run: runWget, Fatal: wgetUsage},
	})
}

// parseURL takes a URL without a scheme for http.
func parseURL(text string) (*url.URL, error) {
	if scheme, _, found := strings.Cut(text, ":/"); !found || strings.ContainsAny(scheme, "/?") {
		text = "http://" + text
	}
	u, err := url.Parse(escapeStrayPercents(text))
	if err != nil {
		return nil, errMalformed
	}
	if u.Scheme != "file" && u.Hostname() == "" {
		return nil, errMalformed
	}
	if _, err := strconv.ParseUint(cmp.Or(u.Port(), "0"), 10, 16); err != nil {
		return nil, errMalformed
	}
	u.Path = cmp.Or(u.Path, "/")
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u.ResolveReference(u), nil // which removes dot segments
}

// escapeStrayPercents spells as %25 each % that starts no escape, which package url would refuse.
// It takes a query as it is.
func escapeStrayPercents(text string) string {
	address, _, _ := strings.Cut(text, "?")
	parts := strings.Split(address, "%")
	for i := 1; i < len(parts); i++ {
		if _, err := url.PathUnescape("%" + parts[i]); err != nil {
			parts[i] = "25" + parts[i]
		}
	}
	return strings.Join(parts, "%") + text[len(address):]
}

func portOf(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && portOf(a) == portOf(b)
}

func basicAuthorization(userAndPassword string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(userAndPassword))
}

// parseSeconds reads an option's value, and returns 0 if it was not given.
func parseSeconds(j *job.Job, option string) (time.Duration, error) {
	const century = 100 * 365 * 24 * 3600
	text := j.ValueOr(option, "0")
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 {
		return 0, job.Usagef("%s is not a number of seconds", job.Curly(text))
	}
	return time.Duration(min(seconds, century) * float64(time.Second)), nil
}

// pause reports whether the whole time has passed.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// readAuthorities returns the certificates in a file, if one is named.
func readAuthorities(j *job.Job, name string) ([]byte, error) {
	if name == "" {
		return nil, nil
	}
	data, err := readAll(j, name)
	if err == nil && !x509.NewCertPool().AppendCertsFromPEM(data) {
		err = errors.New("it holds no certificate")
	}
	return data, err
}
