package assembly_test

import (
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/state"
)

// TestMain keeps every test and example away from the machine's own directories.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "workspace-test-")
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range []string{"HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"} {
		os.Setenv(name, home)
	}
	defer os.RemoveAll(home)
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// layOut makes a directory of files. Content that starts with "-> " makes a link, and $ROOT
// in it stands for the directory.
func layOut(t testing.TB, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for name, content := range files {
		name, content = filepath.Join(root, name), strings.ReplaceAll(content, "$ROOT", root)
		must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			must(t, os.Symlink(target, name))
		} else {
			must(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return root
}

func trust(t *testing.T, dir string) {
	t.Helper()
	dirs, err := state.Find()
	must(t, err)
	data, err := os.ReadFile(filepath.Join(dir, "mirage.yaml"))
	must(t, err)
	must(t, dirs.Trust(filepath.Join(dir, "mirage.yaml"), data))
}

func open(t *testing.T, opts assembly.Options) (*assembly.Workspace, *assembly.Session) {
	t.Helper()
	ws, err := assembly.Open(opts)
	must(t, err)
	t.Cleanup(func() { must(t, ws.Close()) })
	session, err := ws.NewSession(assembly.SessionOptions{})
	must(t, err)
	return ws, session
}

// outcomes maps each outcome of a write to the paths, separated by spaces, that should meet it.
type outcomes map[dispatcher.Outcome]string

// expect checks what a write would meet. A relative path starts in the session's directory.
func expect(t *testing.T, session *assembly.Session, want outcomes) {
	t.Helper()
	for outcome, names := range want {
		for name := range strings.FieldsSeq(names) {
			if !filepath.IsAbs(name) {
				name = filepath.Join(session.Dir(), name)
			}
			got, err := session.View().Explain(name, true)
			if got.Outcome == dispatcher.Allowed && session.Workspace().WhyReviewed(got.Path).Text != "" {
				got.Outcome = "review"
			}
			if err != nil || got.Outcome != outcome {
				t.Errorf("%s: got %s by %v, %v; want %s", name, got.Outcome, got.Rule, err, outcome)
			}
		}
	}
}

func expectError(t *testing.T, opts assembly.Options, want string) {
	t.Helper()
	ws, err := assembly.Open(opts)
	if err == nil {
		must(t, ws.Close())
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
