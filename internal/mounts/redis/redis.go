// Package redis keeps a filesystem in a Redis server, for any number of clients at once.
//
// Under the key prefix, layout 1 has:
//
//	layout     "1"
//	dir:ID     a hash: name → "KIND PERMISSIONS NANOSECONDS SIZE ID"; the root's ID is "root"
//	data:ID    a hash: index → a chunk of 256 KiB, or less at the end
//
// KIND is d or f, and the permissions are octal. Data never changes: a write makes new data, which
// expires unless the file's entry comes to name it. Every look-up and change is one script, and
// so atomic.
package redis

import (
	"cmp"
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// Options say where the filesystem is kept.
type Options struct {
	backend.RemoteOptions
	// URL is redis://[USER:PASSWORD@]HOST[:PORT][/DB], the same with rediss for TLS, or
	// unix://PATH. It is required.
	URL string
	// KeyPrefix starts every key. The default is "mirage:fs:".
	KeyPrefix string
}

// maxFileSize keeps one sparse file from filling the server's memory.
const maxFileSize = 4 << 30

// Open returns the filesystem, which is an io.Closer. It connects at first use.
func Open(opts Options) (afero.Fs, error) {
	settings, err := redis.ParseURL(opts.URL)
	if err != nil { // which may quote the password
		return nil, errors.New("the URL is not of the form redis://[USER:PASSWORD@]HOST[:PORT][/DB]: percent-encode any odd character in it")
	}
	timeout := remote.Timeout(opts.RemoteOptions)
	settings.DialTimeout, settings.ReadTimeout, settings.WriteTimeout = timeout, timeout, timeout
	settings.MaxRetries, settings.DialerRetries = -1, 1 // a change must not be made twice
	settings.Protocol, settings.DisableIdentity, settings.MinIdleConns = 2, true, 0
	s := &store{
		client: redis.NewClient(settings), script: redis.NewScript(treeScript),
		prefix: cmp.Or(opts.KeyPrefix, "mirage:fs:"), label: "redis://" + settings.Addr, redact: strings.NewReplacer(),
	}
	if settings.Password != "" {
		s.redact = strings.NewReplacer(settings.Password, "(password)")
	}
	fsys, err := remote.New(s, remote.Options{RemoteOptions: opts.RemoteOptions, Label: s.label, MaxFileSize: maxFileSize})
	if err != nil {
		s.client.Close()
	}
	return fsys, err
}
