package web

import (
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"syscall"
	"time"

	"github.com/mirage-mount/mirage-mount/policy"
)

// The exit statuses of curl.
const (
	curlUnsupported    = 1
	curlUsage          = 2
	curlMalformed      = 3
	curlUnresolved     = 6
	curlUnreachable    = 7
	curlWeirdReply     = 8
	curlPartial        = 18
	curlHTTPError      = 22
	curlCannotWrite    = 23
	curlCannotRead     = 26
	curlTimeout        = 28
	curlCannotResume   = 33
	curlHandshake      = 35
	curlNoFile         = 37
	curlRedirects      = 47
	curlEmptyReply     = 52
	curlBroken         = 56
	curlUntrusted      = 60
	curlBadEncoding    = 61
	curlTooLarge       = 63
	curlBadAuthorities = 77
)

type curlError struct {
	code int
	text string
}

func (e *curlError) Error() string { return e.text }

func curlErrorf(code int, format string, args ...any) *curlError {
	return &curlError{code, fmt.Sprintf(format, args...)}
}

// explain puts an error as curl would.
func (a *attempt) explain(err error) *curlError {
	if known, ok := errors.AsType[*curlError](err); ok || err == nil {
		return known
	}
	switch local, isLocal := errors.AsType[*localError](err); {
	case isLocal && local.writing:
		return curlErrorf(curlCannotWrite, "Failure writing output to destination: %v", local)
	case isLocal:
		return curlErrorf(curlCannotRead, "Failed to open/read local data from file/application: %v", local)
	case errors.Is(err, errMalformed) || is[*net.AddrError](err):
		return curlErrorf(curlMalformed, "URL using bad/illegal format or missing URL")
	case errors.Is(err, errScheme):
		return curlErrorf(curlUnsupported, "Protocol %q not supported or disabled in libcurl", a.fetch.url.Scheme)
	case errors.Is(err, errRedirects):
		return curlErrorf(curlRedirects, "Maximum (%d) redirects followed", a.fetch.maxHops)
	case errors.Is(err, errTooLarge):
		return curlErrorf(curlTooLarge, "Maximum file size exceeded: the limit is %d bytes (--max-filesize, max_body_bytes)", a.limit)
	case a.fetch.reached == connecting:
		return a.explainUnconnected(err)
	}
	return a.explainBroken(err)
}

func (a *attempt) elapsed() int64 { return time.Since(a.fetch.started).Milliseconds() }

// explainUnconnected makes a refusal look like a closed port.
func (a *attempt) explainUnconnected(err error) *curlError {
	u := a.fetch.url
	switch {
	case is[*net.DNSError](err):
		return curlErrorf(curlUnresolved, "Could not resolve host: %s", u.Hostname())
	case isTimeout(err):
		return curlErrorf(curlTimeout, "Failed to connect to %s port %s after %d ms: Timeout was reached", u.Hostname(), portOf(u), a.elapsed())
	}
	return curlErrorf(curlUnreachable, "Failed to connect to %s port %s after %d ms: Couldn't connect to server", u.Hostname(), portOf(u), a.elapsed())
}

func (a *attempt) explainBroken(err error) *curlError {
	cutShort := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	switch reached := a.fetch.reached; {
	case is[*policy.Refusal](err) || errors.Is(err, syscall.ECONNRESET):
		return curlErrorf(curlBroken, "Recv failure: Connection reset by peer")
	case isTimeout(err):
		return curlErrorf(curlTimeout, "Operation timed out after %d milliseconds with %d bytes received", a.elapsed(), a.received)
	case is[*tls.CertificateVerificationError](err):
		return curlErrorf(curlUntrusted, "SSL certificate problem: %v", errors.Unwrap(err))
	case reached == securing:
		return curlErrorf(curlHandshake, "%v", err)
	case errors.Is(err, http.ErrNotSupported):
		return curlErrorf(curlUnsupported, "Received HTTP/0.9 when not allowed")
	case is[textproto.ProtocolError](err):
		return curlErrorf(curlWeirdReply, "Weird server reply: %.200v", err)
	case cutShort && reached == waiting:
		return curlErrorf(curlEmptyReply, "Empty reply from server")
	case cutShort && a.response.ContentLength > a.received:
		return curlErrorf(curlPartial, "transfer closed with %d bytes remaining to read", a.response.ContentLength-a.received)
	case cutShort:
		return curlErrorf(curlPartial, "transfer closed with outstanding read data remaining")
	case is[flate.CorruptInputError](err) || slices.Contains([]error{gzip.ErrHeader, gzip.ErrChecksum, zlib.ErrHeader, zlib.ErrChecksum}, err):
		return curlErrorf(curlBadEncoding, "Error while processing content unencoding: %v", err)
	}
	return curlErrorf(curlBroken, "Failure when receiving data from the peer: %.200v", err)
}
