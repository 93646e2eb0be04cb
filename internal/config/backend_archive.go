package config

import (
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/archive"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

func init() { backends["archive"] = readArchive }

type archiveBackend struct {
	path        string
	maxUnpacked int64
}

func readArchive(config value) Backend {
	var b archiveBackend
	config.fields(keys{
		"path":         func(v value) { b.path = v.hostPath() },
		"max_unpacked": func(v value) { b.maxUnpacked = v.size() },
	})
	if b.path == "" {
		config.fail(`an archive mount needs a file: add "config: {path: FILE}"`)
	}
	return b
}

func (b archiveBackend) Open() (afero.Fs, error) {
	dirs, err := state.Find()
	if err != nil {
		return nil, err
	}
	return archive.Open(b.path, archive.Options{SpoolDir: dirs.Spool(), MaxUnpacked: b.maxUnpacked, Warn: warn})
}
