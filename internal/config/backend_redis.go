package config

import (
	"github.com/redis/go-redis/v9/logging"
	"github.com/spf13/afero"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/mounts/redis"
)

func init() {
	backends["redis"] = readRedis
	logging.Disable() // the backend reports each failure itself
}

type redisBackend struct {
	remote
	opts redis.Options
}

func readRedis(config value) Backend {
	b := redisBackend{opts: redis.Options{URL: "redis://localhost:6379/0"}}
	config.fields(keys{
		"url":        urlInto(&b.opts.URL),
		"key_prefix": into(&b.opts.KeyPrefix),
		"timeout":    b.readTimeout,
		"capacity":   unsupported("set maxmemory on the server"),
	})
	return &b
}

func (b *redisBackend) Open() (_ afero.Fs, err error) {
	opts := b.opts
	database := opts.URL[strings.LastIndexByte(opts.URL, '@')+1:] // without the password
	database, _, _ = strings.Cut(database, "?")
	if opts.RemoteOptions, err = b.options(database + " " + opts.KeyPrefix); err != nil {
		return nil, err
	}
	return redis.Open(opts)
}
