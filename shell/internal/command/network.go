package command

import (
	"net/http"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/httpreply"
)

// A Network sends a command's requests through the gate.
type Network interface {
	// Send closes the request's body. It tells how far it came even if it fails.
	Send(*http.Request, Connection) (httpreply.Source, Contact, error)
	// MaxBody bounds what one response may deliver.
	MaxBody() int64
}

// A Connection says how a server is to be reached.
type Connection struct {
	// Timeout, if set, bounds the connection, and again the TLS handshake.
	Timeout time.Duration
	// Authorities, if not empty, holds the only certificates to trust, as PEM.
	Authorities         []byte
	Insecure, OnlyTLS13 bool
}

// A Contact is the steps of a connection that succeeded.
type Contact struct {
	Address                      string
	Resolved, Connected, Secured time.Time
}
