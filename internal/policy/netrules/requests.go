package netrules

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/fnmatch"
	"github.com/mirage-mount/mirage-mount/policy"
)

// maxAlternatives bounds what the braces of one entry expand to.
const maxAlternatives = 256

// Requests lists all that may be asked of a host. Each entry is a method and a path, such as
// "GET /repos/acme/{issues,pulls}/**".
type Requests struct {
	Host    Rule
	Allowed []Rule
}

// A site is compiled [Requests].
type site struct {
	hosts  Hosts
	source string
	routes []route
}

// A route is one alternative of an entry.
type route struct {
	Rule
	method string
	path   readings
}

func compileSites(list []Requests) (sites []site, err error) {
	for _, requests := range list {
		s := site{source: requests.Host.Source}
		if s.hosts, err = CompileHosts(requests.Host); err != nil {
			return nil, err
		}
		for _, rule := range requests.Allowed {
			routes, err := parseRoutes(rule)
			if err != nil {
				return nil, fmt.Errorf(`%s: %.80q: %w: write a method and a path, such as "GET /repos/acme/**"`,
					cmp.Or(rule.Source, "request rule"), rule.Pattern, err)
			}
			s.routes = append(s.routes, routes...)
		}
		sites = append(sites, s)
	}
	return sites, nil
}

func parseRoutes(rule Rule) (routes []route, err error) {
	alternatives, err := fnmatch.ExpandBraces(rule.Pattern, maxAlternatives)
	if err != nil {
		return nil, err
	}
	for _, text := range alternatives {
		words := strings.Fields(text)
		if len(words) != 2 {
			return nil, errors.New("it is not two words")
		}
		r := route{Rule: rule, method: strings.ToUpper(words[0])}
		switch {
		case r.method != "*" && strings.Trim(r.method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-") != "":
			return nil, fmt.Errorf("%.20q is not a method", words[0])
		case strings.ContainsAny(words[1], "?#"):
			return nil, errors.New("a query is not judged")
		}
		if r.path, err = readPath(words[1]); err != nil {
			return nil, err
		}
		routes = append(routes, r)
	}
	return routes, nil
}

// covering returns the sites of one layer that speak of a host.
func covering(sites []site, h Host, port int) []site {
	return slices.DeleteFunc(slices.Clone(sites), func(s site) bool { return !s.hosts.Covers(h, port) })
}

// HasRequests reports whether any layer lists the requests of some host.
func (r *Rules) HasRequests() bool { return r != nil && len(r.sites) > 0 }

// LimitsRequests reports whether only some requests may go to a host, and if so where that is written.
func (r *Rules) LimitsRequests(h Host, port int) (source string, limits bool) {
	for _, layer := range cmp.Or(r, new(Rules)).sites {
		if sites := covering(layer, h, port); len(sites) > 0 {
			return sites[0].source, true
		}
	}
	return "", false
}

// JudgeRequest decides on a request to a host that is allowed. Each layer that lists requests for the
// host must list this one. The rule is the last that did, if any.
func (r *Rules) JudgeRequest(h Host, port int, req *http.Request) (rule Rule, _ *policy.Refusal) {
	source, limited := r.LimitsRequests(h, port)
	if !limited {
		return Rule{}, nil
	}
	target, method := h.WithPort(port), cmp.Or(req.Method, http.MethodGet)
	path, err := readPath(cmp.Or(req.URL.EscapedPath(), "/"))
	if err == nil {
		err = checkNoOverride(req)
	}
	if err != nil {
		return Rule{}, Refuse(target, source, "the request could mean two things to %s: %v", target, err)
	}
	for _, layer := range r.sites {
		sites := covering(layer, h, port)
		if len(sites) == 0 {
			continue
		}
		var listed bool
		if rule, listed = findRoute(sites, method, path); !listed {
			return Rule{}, Refuse(target, sites[0].source, "it is not among the requests listed for %s", target)
		}
	}
	return rule, nil
}

func findRoute(sites []site, method string, path readings) (Rule, bool) {
	for _, s := range sites {
		for _, r := range s.routes {
			if (r.method == "*" || r.method == method) && r.path.match(path) {
				return r.Rule, true
			}
		}
	}
	return Rule{}, false
}

// checkNoOverride fails if the request has a field by which some servers take another method, path or site.
func checkNoOverride(req *http.Request) error {
	for name := range req.Header {
		switch strings.ReplaceAll(strings.ToLower(name), "_", "-") {
		case "x-http-method-override", "x-http-method", "x-method-override", "x-original-method",
			"x-original-url", "x-original-uri", "x-rewrite-url", "x-forwarded-host":
			return fmt.Errorf("it has the header %s", name)
		}
	}
	for field := range strings.FieldsFuncSeq(req.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, _, _ := strings.Cut(field, "=")
		name, _ = url.QueryUnescape(name) // what cannot be decoded is none of these
		switch strings.ToLower(name) {
		case "_method", ".method", "$httpmethod", "x-http-method-override":
			return fmt.Errorf("its query sets %s", name)
		}
	}
	return nil
}
