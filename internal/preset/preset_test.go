package preset

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/config"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// underSecrets returns an empty filesystem, and the same as the secrets preset shows it.
func underSecrets(t *testing.T) (host, inside afero.Fs) {
	host = ram.New(0)
	table, err := mounttable.New(mounts.Mount{Prefix: "/", FS: host, Mode: mounts.Write})
	check(t, err)
	layers, err := Layers([]config.Entry{{Text: Secrets}}, Site{
		Files: dispatcher.New(table, nil).View(dispatcher.Session{}).Quiet(), Trees: []string{"/"},
		Scratch: func(name string) bool { return strings.HasPrefix(name, "/tmp/") },
	})
	check(t, err)
	set, err := ruleset.Compile(ruleset.Roots{}, layers...)
	check(t, err)
	return host, dispatcher.New(table, nil).View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{Paths: set})})
}

func TestSecretsAreHiddenByName(t *testing.T) {
	host, inside := underSecrets(t)
	for wantHidden, names := range map[bool]string{
		true:  "/.env /app/.env.production /keys/id_ed25519 /.aws/config /.netrc /infra/prod.tfstate",
		false: "/.env.example /keys/id_ed25519.pub /testdata/.env /node_modules/x/.env /tmp/.env /environment",
	} {
		for name := range strings.FieldsSeq(names) {
			check(t, host.MkdirAll(path.Dir(name), 0o755))
			check(t, afero.WriteFile(host, name, []byte("text"), 0o644))
			if _, err := afero.ReadFile(inside, name); os.IsNotExist(err) != wantHidden {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

func TestASecretNameThatGitChecksOutShowsUntilTheHostChangesIt(t *testing.T) {
	host, inside := underSecrets(t)
	if err := afero.WriteFile(inside, "/.env", nil, 0o644); !errors.Is(err, os.ErrPermission) {
		t.Errorf("with no checkout under way: %v", err)
	}
	check(t, host.MkdirAll("/.git/objects", 0o755))
	check(t, afero.WriteFile(host, "/.git/HEAD", []byte("ref: refs/heads/main\n"), 0o644))
	check(t, afero.WriteFile(host, "/.git/index.lock", nil, 0o644))
	check(t, afero.WriteFile(inside, "/.env", []byte("own"), 0o644))
	check(t, host.Remove("/.git/index.lock"))
	_, err := afero.ReadFile(inside, "/.env")
	check(t, err)
	check(t, afero.WriteFile(host, "/.env", []byte("a real secret"), 0o644))
	if data, err := afero.ReadFile(inside, "/.env"); !os.IsNotExist(err) {
		t.Errorf("got %q, %v", data, err)
	}
}

func TestAnUnknownPresetIsNamedWithItsPlace(t *testing.T) {
	_, err := Layers([]config.Entry{{Text: "secret", Source: "mirage.yaml:3"}}, Site{})
	if err == nil || !strings.HasPrefix(err.Error(), "mirage.yaml:3") || !strings.Contains(err.Error(), Secrets) {
		t.Errorf("got %v", err)
	}
}

func TestTheWatchlistNotesNewContentOnly(t *testing.T) {
	w := NewWatchlist([]string{"/p"})
	for _, event := range []policy.Event{
		{Action: "write", Path: "/p/.envrc"},
		{Action: "rename", Path: "/p/draft", Target: "/p/.vscode/tasks.json"},
		{Action: "write", Path: "/p/.npmrc", Refusal: &policy.Refusal{}},
		{Action: "unlink", Path: "/p/.bazelrc"},
		{Action: "write", Path: "/p/main.go"},
		{Action: "write", Path: "/p/node_modules/x/.npmrc"},
		{Action: "write", Path: "/elsewhere/.envrc"},
	} {
		w.Record(event)
	}
	if got, want := w.Changed(), []string{"/p/.envrc", "/p/.vscode/tasks.json"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
