// Package ssh shows a directory of another machine as a filesystem, over SFTP.
//
// The host's key is always checked. A file is uploaded under a temporary name and then renamed,
// so that a lost connection leaves the old content whole.
//
// SFTP has no conditional write, so mounts take turns at the rename by making a directory called .mirage-upload-…, and take over one
// that has stood for 3 s. No mount shows such a name.
package ssh

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os/user"
	"strconv"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/internal/mounts/remote"
)

// Options say where a directory is and how to sign in.
type Options struct {
	backend.RemoteOptions
	// Host is the name as one would give it to ssh. HostName, Port and User override what Config says of it.
	Host, HostName string
	Port           int
	User           string
	// Config names a file in the format of ssh_config, which need not exist. Home is what "~" means there.
	Config, Home string
	// Root is the directory that is shown, by default "/". A relative one starts at the user's home.
	Root string
	// KnownHosts is a file in OpenSSH's format that holds the host's key. The default is ssh's.
	KnownHosts string

	// These are tried in order: the private key in IdentityFile, which Passphrase unlocks, those
	// that Config names, the keys of the agent that listens at AgentSocket, and Password.
	IdentityFile, Passphrase string
	AgentSocket              string
	Password                 string
}

// Open returns the directory's filesystem, which is an io.Closer. It connects at first use, and
// again whenever the connection has been lost.
func Open(opts Options) (afero.Fs, error) {
	switch {
	case opts.Host == "":
		return nil, errors.New("give a host")
	case opts.Port < 0 || opts.Port > math.MaxUint16:
		return nil, fmt.Errorf("there is no port %d: give one up to 65535", opts.Port)
	case opts.KnownHosts == "" && opts.Home == "":
		return nil, errors.New("the host's key is always checked: name a known_hosts file")
	}
	opts.Root = cmp.Or(opts.Root, "/")
	account := opts.User
	if me, err := user.Current(); err == nil {
		account = cmp.Or(account, me.Username)
	}
	// The label also names a stage's directory, so Config has no say in it.
	s := &store{opts: opts, label: "ssh://" + account + "@" + net.JoinHostPort(cmp.Or(opts.HostName, opts.Host), strconv.Itoa(cmp.Or(opts.Port, 22)))}
	return remote.New(s, remote.Options{
		RemoteOptions: opts.RemoteOptions, Label: s.label, MaxFileSize: math.MaxInt64,
		WeakVersions: true, FollowsLinks: true, MayIgnoreCase: true,
	})
}
