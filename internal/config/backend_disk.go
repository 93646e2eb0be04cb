package config

import (
	"fmt"
	"os"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

func init() { backends["disk"] = readDisk }

type diskBackend struct{ root string }

func readDisk(config value) Backend {
	var b diskBackend
	config.fields(keys{
		"root":     func(v value) { b.root = v.hostPath() },
		"capacity": unsupported("set a quota on the filesystem, or use a ram mount"),
		// Mirage's switch for noticing changed directories. A disk mount always does.
		"folder_versions": func(v value) { v.boolean() },
	})
	if b.root == "" {
		config.fail(`a disk mount needs a directory: add "config: {root: DIR}"`)
	}
	return b
}

func (b diskBackend) Open() (afero.Fs, error) {
	if err := os.MkdirAll(b.root, 0o777); err != nil {
		return nil, fmt.Errorf("%w: set config.root to a directory that you can use", err)
	}
	backend, err := disk.Open(b.root)
	if err != nil {
		return nil, err
	}
	return backend, nil
}
