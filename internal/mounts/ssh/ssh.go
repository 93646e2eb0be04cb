// Package ssh shows a directory of another machine as a filesystem, over SFTP.
//
// The host's key is always checked. A file is uploaded under a temporary name and then renamed,
// so that a lost connection leaves the old content whole.
package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// Options say where a directory is and how to sign in.
type Options struct {
	backend.RemoteOptions
	Host string
	// Port defaults to 22.
	Port int
	User string
	// Root is the directory that is shown, by default "/". A relative one starts at the user's home.
	Root string
	// KnownHosts is a file in OpenSSH's format that holds the host's key. It is required.
	KnownHosts string

	// These are tried in order: the private key in IdentityFile, which Passphrase unlocks, the
	// keys of the agent that listens at AgentSocket, and Password.
	IdentityFile, Passphrase string
	AgentSocket              string
	Password                 string
}

// Open returns the directory's filesystem, which is an io.Closer. It connects at first use, and
// again whenever the connection has been lost.
func Open(opts Options) (afero.Fs, error) {
	switch {
	case opts.Host == "" || opts.User == "":
		return nil, errors.New("give a host and a user")
	case opts.Port < 0 || opts.Port > math.MaxUint16:
		return nil, fmt.Errorf("there is no port %d: give one up to 65535", opts.Port)
	case opts.KnownHosts == "":
		return nil, errors.New("the host's key is always checked: name a known_hosts file")
	case opts.IdentityFile == "" && opts.AgentSocket == "" && opts.Password == "":
		return nil, errors.New("there is no way to sign in: give an identity file or a password, or start ssh-agent")
	}
	opts.Root = cmp.Or(opts.Root, "/")
	address := net.JoinHostPort(opts.Host, strconv.Itoa(cmp.Or(opts.Port, 22)))
	s := &store{opts: opts, address: address, label: "ssh://" + opts.User + "@" + address}
	return remote.New(s, remote.Options{
		RemoteOptions: opts.RemoteOptions, Label: s.label, MaxFileSize: math.MaxInt64, WeakVersions: true, FollowsLinks: true,
	})
}
