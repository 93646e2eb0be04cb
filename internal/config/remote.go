package config

import (
	"fmt"
	"os"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// freshTTL is what "read: fresh" leaves of a remote backend's memory.
const freshTTL = time.Microsecond

// remote is embedded in the settings of each backend that has a server.
type remote struct {
	ttl, timeout time.Duration
	origin       backend.Origin
}

func (r *remote) setTTL(ttl time.Duration) { r.ttl = ttl }

// rememberFor sets the TTL of a backend that has one.
func (m Mount) rememberFor(ttl time.Duration) {
	if b, ok := m.Backend.(interface{ setTTL(time.Duration) }); ok {
		b.setTTL(ttl)
	}
}

func (r *remote) readTimeout(v value) { r.timeout = v.seconds() }

func (r *remote) setOrigin(origin backend.Origin) { r.origin = origin }

// tellOrigins lets each remote mount note, beside what it could not send, how it is opened again.
func (s *Settings) tellOrigins() {
	origin := backend.Origin{Dir: s.Project}
	if s.Named {
		origin.File = s.Path
	}
	for _, m := range s.File.Mounts {
		if b, ok := m.Backend.(interface{ setOrigin(backend.Origin) }); ok {
			origin.Prefix = m.Prefix
			b.setOrigin(origin)
		}
	}
}

// options is given what tells the mount's store from others of the same label.
func (r *remote) options(place string) (backend.RemoteOptions, error) {
	dirs, err := state.Find()
	opts := backend.RemoteOptions{TTL: r.ttl, Timeout: r.timeout, SpoolDir: dirs.Spool(), Origin: r.origin, Warn: warn}
	opts.Origin.Place = place
	return opts, err
}

func warn(err error) { fmt.Fprintln(os.Stderr, "mirage-mount:", safetext.Line(err.Error())) }

// into reads text into a variable.
func into(text *string) func(value) { return func(v value) { *text = v.str() } }
