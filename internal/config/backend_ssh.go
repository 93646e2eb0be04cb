package config

import (
	"cmp"
	"os"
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
	if b.opts.Home = config.doc.Home; b.opts.Home != "" {
		b.opts.Config = filepath.Join(b.opts.Home, ".ssh", "config")
	}
	config.fields(keys{
		"host":          into(&b.opts.Host),
		"hostname":      into(&b.opts.HostName),
		"ssh_config":    b.readConfigName,
		"port":          func(v value) { b.opts.Port = int(v.count()) },
		"username":      into(&b.opts.User),
		"root":          into(&b.opts.Root),
		"known_hosts":   func(v value) { b.opts.KnownHosts = v.hostPath() },
		"identity_file": func(v value) { b.opts.IdentityFile = v.hostPath() },
		"passphrase":    secretInto(&b.opts.Passphrase),
		"password":      secretInto(&b.opts.Password),
		"timeout":       b.readTimeout,
	})
	if b.opts.Host = cmp.Or(b.opts.Host, b.opts.HostName); b.opts.Host == "" {
		config.fail(`an ssh mount needs a host: add "config: {host: NAME}"`)
	}
	if b.opts.IdentityFile != "" {
		config.doc.credentials.Files = append(config.doc.credentials.Files, b.opts.IdentityFile)
	}
	return &b
}

func (b *sshBackend) readConfigName(v value) {
	if b.opts.Config = ""; v.str() != "none" {
		b.opts.Config = v.hostPath()
		v.doc.credentials.Files = append(v.doc.credentials.Files, b.opts.Config) // a Match exec in it runs on the host
	}
}

func (b *sshBackend) Open() (_ afero.Fs, err error) {
	opts := b.opts
	if opts.RemoteOptions, err = b.options(opts.Root); err != nil {
		return nil, err
	}
	opts.AgentSocket = os.Getenv("SSH_AUTH_SOCK")
	return ssh.Open(opts)
}
