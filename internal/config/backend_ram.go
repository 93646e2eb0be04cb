package config

import (
	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func init() { backends["ram"] = readRAM }

type ramBackend struct{ capacity int64 }

func readRAM(config value) Backend {
	var b ramBackend
	config.fields(keys{"capacity": func(v value) { b.capacity = v.size() }})
	return b
}

func (b ramBackend) Open() (afero.Fs, error) { return ram.New(b.capacity), nil }
