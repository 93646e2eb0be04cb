package config

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// freshTTL is what "read: fresh" leaves of a remote backend's memory.
const freshTTL = time.Microsecond

// remote is embedded in the settings of each backend that has a server.
type remote struct{ ttl, timeout time.Duration }

func (r *remote) setTTL(ttl time.Duration) { r.ttl = ttl }

// rememberFor sets the TTL of a backend that has one.
func (m Mount) rememberFor(ttl time.Duration) {
	if b, ok := m.Backend.(interface{ setTTL(time.Duration) }); ok {
		b.setTTL(ttl)
	}
}

func (r *remote) readTimeout(v value) { r.timeout = v.seconds() }

func (r *remote) options() (backend.RemoteOptions, error) {
	spool, err := spoolDir()
	return backend.RemoteOptions{TTL: r.ttl, Timeout: r.timeout, SpoolDir: spool, Warn: warn}, err
}

// spoolDir lies in the state directory, which no workspace can see.
func spoolDir() (string, error) {
	dirs, err := state.Find()
	return filepath.Join(dirs.State, "spool"), err
}

func warn(err error) { fmt.Fprintln(os.Stderr, "mirage-mount:", safetext.Line(err.Error())) }

// into reads text into a variable.
func into(text *string) func(value) { return func(v value) { *text = v.str() } }
