package config

import (
	"cmp"
	"os"
	"os/user"
	"path/filepath"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/ssh"
)

func init() { backends["ssh"] = readSSH }

type sshBackend struct {
	remote
	opts ssh.Options
}

func readSSH(config value) Backend {
	var b sshBackend
	var host, hostname string
	if config.doc.Home != "" {
		b.opts.KnownHosts = filepath.Join(config.doc.Home, ".ssh", "known_hosts")
	}
	config.fields(keys{
		"host":          into(&host),
		"hostname":      into(&hostname),
		"port":          func(v value) { b.opts.Port = int(v.count()) },
		"username":      into(&b.opts.User),
		"root":          into(&b.opts.Root),
		"known_hosts":   func(v value) { b.opts.KnownHosts = v.hostPath() },
		"identity_file": func(v value) { b.opts.IdentityFile = v.hostPath() },
		"passphrase":    secretInto(&b.opts.Passphrase),
		"password":      secretInto(&b.opts.Password),
		"timeout":       b.readTimeout,
	})
	if b.opts.Host = cmp.Or(hostname, host); b.opts.Host == "" {
		config.fail(`an ssh mount needs a host: add "config: {host: NAME}"`)
	}
	if b.opts.IdentityFile != "" {
		config.doc.credentials.Files = append(config.doc.credentials.Files, b.opts.IdentityFile)
	}
	return &b
}

func (b *sshBackend) Open() (_ afero.Fs, err error) {
	opts := b.opts
	if opts.RemoteOptions, err = b.options(); err != nil {
		return nil, err
	}
	if me, err := user.Current(); err == nil {
		opts.User = cmp.Or(opts.User, me.Username)
	}
	opts.AgentSocket = os.Getenv("SSH_AUTH_SOCK")
	return ssh.Open(opts)
}
