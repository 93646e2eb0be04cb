package config

import (
	"cmp"

	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// ParseGiven reads a configuration that came as bytes and lies in no directory. It has no
// ${NAME} and no "~", and always describes a whole tree.
func ParseGiven(data []byte) (*File, error) {
	f, err := Parse(data, Options{Name: "config", Dir: "/"})
	if err != nil {
		return nil, err
	}
	passes := len(f.PassedVars) > 0
	for _, profile := range f.Profiles {
		passes = passes || len(profile.PassedVars) > 0
	}
	if passes {
		return nil, Errorf("config", `vars.pass would take the server's own variables: set the values under "env"`)
	}
	return f, nil
}

// HostDir returns the root of a disk mount.
func (m Mount) HostDir() (dir string, ok bool) {
	b, ok := m.Backend.(diskBackend)
	return b.root, ok
}

// RAM returns the capacity of a ram mount.
func (m Mount) RAM() (bytes int64, ok bool) {
	b, ok := m.Backend.(ramBackend)
	return cmp.Or(b.capacity, ram.DefaultCapacity), ok
}
