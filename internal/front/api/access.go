package api

import (
	"crypto/sha256"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A tokenHash is all that is kept of a token. Comparing hashes tells nothing of the token by its timing.
type tokenHash [sha256.Size]byte

func hashOf(token string) tokenHash { return sha256.Sum256([]byte(token)) }

// A bearer is the holder of a session's token.
type bearer struct {
	ws      *hosted
	session string
}

func (s *Server) authorize(r *request, needed audience) error {
	if s.trusting {
		return nil
	}
	err := s.checkSite(r.Request)
	if err != nil || needed == anyone {
		return err
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return failure(http.StatusUnauthorized, `send the header "Authorization: Bearer TOKEN"`)
	}
	hash := hashOf(token)
	if hash == hashOf(s.opts.Token) {
		return nil
	}
	switch holder, known := s.bearers.Load(hash); {
	case !known:
		return failure(http.StatusUnauthorized, "the token is not valid")
	case needed == operator:
		return failure(http.StatusForbidden, "a session's token can only use that session")
	default:
		r.bearer = holder.(*bearer)
		return nil
	}
}

// checkSite keeps web pages out, whether they call from another origin or point their own name at us.
func (s *Server) checkSite(r *http.Request) error {
	if !s.isOwnHost(r) {
		return failure(http.StatusForbidden, "this server is not %q: the operator can add the name with --allow-host", r.Host)
	}
	for _, origin := range r.Header.Values("Origin") {
		site, err := url.Parse(origin)
		if err != nil || !strings.EqualFold(site.Host, r.Host) {
			return failure(http.StatusForbidden, "a page at %q may not call this server", origin)
		}
	}
	return nil
}

func (s *Server) isOwnHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	is := func(name string) bool { return strings.EqualFold(name, host) }
	if is("localhost") || slices.ContainsFunc(s.opts.Hosts, is) {
		return true
	}
	address, err := netip.ParseAddr(host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return err == nil && (address.IsLoopback() || local != nil && address == local.AddrPort().Addr().Unmap())
}
