package standin

import (
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// An Account is an agent's login with one vendor.
type Account struct {
	// Exclusive is set if no other login may be used there, since that would be a way to send files out.
	Exclusive bool
	// Given lists the real keys that the person has passed in.
	Given []string
	// Refresh, if set, answers a request for new tokens in the agent's place. It returns nil for any other.
	Refresh func(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error)
}

// MinKey is the length of the shortest text that could be an account's key. Programs send shorter ones as placeholders.
const MinKey = 16

// IsExclusive reports whether the host takes only the person's own login.
func (s *Swap) IsExclusive() bool {
	return s != nil && slices.ContainsFunc(s.secrets, func(secret Secret) bool { return secret.Account != nil && secret.Account.Exclusive })
}

// Foreign returns where a request carries another account's credential, or "".
func (s *Swap) Foreign(req *http.Request) string {
	if !s.IsExclusive() {
		return ""
	}
	var own []string
	for _, v := range s.secrets.versions() {
		own = append(own, v.StandIn)
	}
	for _, secret := range s.secrets {
		if secret.Account != nil {
			own = append(own, secret.Account.Given...)
		}
	}
	for where, credential := range credentialsOf(req) {
		if credential = strings.TrimSpace(credential); len(credential) >= MinKey && !slices.Contains(own, credential) {
			return where
		}
	}
	return ""
}

func credentialsOf(req *http.Request) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		more := true
		found := func(where string, values ...string) {
			for _, value := range values {
				more = more && yield(where, value)
			}
		}
		for name, values := range req.Header {
			for _, value := range values {
				found("the header "+name, credentialsInHeader(strings.ReplaceAll(strings.ToLower(name), "_", "-"), value)...)
			}
		}
		for pair := range strings.FieldsFuncSeq(req.URL.RawQuery, func(r rune) bool { return r == '&' || r == ';' }) {
			name, value, _ := strings.Cut(pair, "=")
			name, _ = url.QueryUnescape(name) // then no server knows it
			if slices.Contains(strings.Fields("key api_key apikey api-key access_token oauth_token bearer_token"), strings.ToLower(strings.TrimPrefix(name, "$"))) {
				found("its URL", value)
			}
		}
	}
}

func credentialsInHeader(name, value string) (found []string) {
	switch {
	case name == "authorization":
		_, credential, hasScheme := strings.Cut(strings.TrimSpace(value), " ")
		if !hasScheme {
			credential = value
		}
		return []string{credential}
	case strings.HasSuffix(name, "api-key") || strings.HasSuffix(name, "apikey"):
		return []string{value}
	case name == "cookie":
		for cookie := range strings.SplitSeq(value, ";") {
			if key, content, _ := strings.Cut(strings.ToLower(cookie), "="); strings.Contains(key, "session") || strings.Contains(key, "auth") {
				found = append(found, content)
			}
		}
	case name == "sec-websocket-protocol":
		for protocol := range strings.SplitSeq(value, ",") {
			if _, key, has := strings.Cut(protocol, "api-key."); has {
				found = append(found, key)
			}
		}
	}
	return found
}

// Refresh returns nil unless the request asks for new tokens with one of ours.
func (s *Swap) Refresh(req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	for _, secret := range s.secrets {
		if secret.Account != nil && secret.Account.Refresh != nil {
			if resp, err := secret.Account.Refresh(req, send); resp != nil || err != nil {
				return resp, err
			}
		}
	}
	return nil, nil
}
