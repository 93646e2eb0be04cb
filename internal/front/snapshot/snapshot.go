// Package snapshot writes a workspace as a tar, and reads one back.
//
// The first entry is manifest.json. Then come the files of each ram mount, under mounts/N/, where
// N is the mount's place in the manifest. The last is an empty file called end, since a tar that
// was cut between two entries looks whole.
package snapshot

import (
	"encoding/json"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/front/admission"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// Version is the newest format that can be read, and the one that is written.
const Version = 1

const (
	manifestName = "manifest.json"
	endName      = "end"
	maxManifest  = 64 << 20
	xattrRecord  = "SCHILY.xattr."
)

// A Manifest is all of a snapshot but the files.
type Manifest struct {
	Version int                `json:"version"`
	Config  admission.Document `json:"config"`
	// Withheld names what was left out of Config, since it may be secret.
	Withheld []string  `json:"withheld,omitempty"`
	Sessions []Session `json:"sessions"`
	// Mounts holds the prefixes of the mounts whose files follow.
	Mounts []string `json:"mounts"`
}

// A Session is how a session was started, and what its lines have made of it.
type Session struct {
	ID      string            `json:"id"`
	Profile string            `json:"profile,omitempty"`
	Modes   map[string]string `json:"modes,omitempty"`
	Shell   json.RawMessage   `json:"shell"`
}

// alone returns a view of one backend without rules. No name or link can lead out of it.
func alone(m mounts.Mount) (*dispatcher.View, error) {
	table, err := mounttable.New(mounts.Mount{Prefix: "/", FS: m.FS, Mode: mounts.Exec})
	if err != nil {
		return nil, err
	}
	return dispatcher.New(table, nil).View(dispatcher.Session{}), nil
}
