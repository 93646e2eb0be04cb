package mounts

import "github.com/spf13/afero"

// A Mount places a backend at a prefix of the workspace's tree.
type Mount struct {
	Prefix string
	FS     afero.Fs
	Mode   Mode
}

// Traits returns what the backend says of itself.
func (m *Mount) Traits() Traits {
	if d, ok := m.FS.(Describer); ok {
		return d.Traits()
	}
	return Traits{}
}
