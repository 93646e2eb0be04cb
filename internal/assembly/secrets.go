package assembly

import (
	"bytes"
	"os"
	"slices"
	"strings"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/broker"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/git/gitindex"
	"github.com/mirage-mount/mirage-mount/internal/policy/standin"
	"github.com/mirage-mount/mirage-mount/internal/review/runs"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/hostview"
	"github.com/mirage-mount/mirage-mount/shell"
)

// A secretKeeper is what a workspace has of the broker.
type secretKeeper struct {
	vault     broker.Vault
	authority broker.Authority
	host      *hostview.View
}

func (k *secretKeeper) open(opts Options, host *hostview.View) {
	k.host, k.vault.Host, k.vault.Maker = host, host, host.Maker
	k.vault.Sealed = !opts.Home && !opts.Serves && opts.Program == ""
}

func (k *secretKeeper) read(settings *config.Settings) (standin.Set, error) {
	list, err := settings.Secrets()
	if err != nil {
		return nil, err
	}
	own, err := k.vault.Read(list)
	return slices.Concat(k.host.Secrets(), own), err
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

// given returns the values that the person passes in as they are. Named holds NAME or NAME=value.
func given(s *config.Settings, named []string) (values []string) {
	_, layers, _ := s.Layers("") // the first session reports it
	for _, layer := range layers {
		for _, name := range layer.PassedVars {
			named = append(slices.Clip(named), name.Text)
		}
		for _, v := range layer.Env {
			values = append(values, v.Value)
		}
	}
	for _, text := range named {
		_, value, sets := strings.Cut(text, "=")
		if !sets {
			value = os.Getenv(text)
		}
		values = append(values, strings.TrimSpace(value))
	}
	return values
}

// maxSearched is the size of the largest file that is searched for stand-ins.
const maxSearched = 64 << 20

// HoldingStandIns returns the files that a run has written a stand-in to, where it is of no use.
func (w *Workspace) HoldingStandIns(run *runs.Run) (names []string) {
	made := w.tree.maker.Made()
	if len(made) == 0 || run.Changed == 0 {
		return nil
	}
	past, err := run.Open()
	if err != nil {
		return nil
	}
	defer past.Close()
	for _, name := range past.Files() {
		content, _ := gitindex.ReadFile(afero.NewOsFs(), name, maxSearched) // many have gone
		if slices.ContainsFunc(made, func(standIn string) bool { return bytes.Contains(content, []byte(standIn)) }) {
			names = append(names, name)
		}
	}
	return names
}
