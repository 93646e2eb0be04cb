package backend

import "time"

// RemoteOptions are the settings that the backends of remote storage have in common.
type RemoteOptions struct {
	// TTL is how long an answer of the server is remembered. The default is 10 seconds.
	TTL time.Duration
	// Timeout is how long the server may stay silent in a call. The default is 30 seconds.
	Timeout time.Duration
	// SpoolDir holds files while they are written, and afterwards if they could not be
	// sent. It is required, is made at first use, and must lie outside the workspace.
	SpoolDir string
	// Origin is noted beside a file that could not be sent.
	Origin Origin
	// Warn, if set, is told of each new failure of the server. A program on a FUSE mount
	// learns only the errno.
	Warn func(error)
}

// An Origin says how a mount is opened again.
type Origin struct {
	// Dir is the project, and File its configuration if the person named that.
	Dir    string `json:"project"`
	File   string `json:"config,omitempty"`
	Prefix string `json:"mount"`
	// Place is what else of the configuration chooses the store. It holds no credential.
	Place string `json:"place,omitempty"`
}
