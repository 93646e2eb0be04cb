package assembly

import (
	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A secretKeeper is what a workspace has of the broker.
type secretKeeper struct {
	vault     broker.Vault
	authority broker.Authority
}

func (k *secretKeeper) open(opts Options, host *hostview.View) {
	k.vault.Host, k.vault.Sealed = host, !opts.Home && !opts.Serves && opts.Program == ""
}

func (k *secretKeeper) read(settings *config.Settings) (standin.Set, error) {
	list, err := settings.Secrets()
	if err != nil {
		return nil, err
	}
	return k.vault.Read(list)
}

// withStandIns adds the variable of each secret, and takes the real values out of the others.
func withStandIns(vars []shell.Var, secrets standin.Set) []shell.Var {
	scrubber := secrets.Scrubber()
	for i := range vars {
		vars[i].Value = scrubber.Text(vars[i].Value)
	}
	for name, standIn := range secrets.Variables() {
		vars = append(vars, shell.Var{Name: name, Value: standIn, Export: true})
	}
	return vars
}
