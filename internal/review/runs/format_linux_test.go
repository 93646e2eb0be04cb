package runs

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/review/staging"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

// afterSample makes the files that the stored run left.
const afterSample = `printf 'one\ntwo\n' >edited; chmod 600 edited; mkdir other; echo moved >other/moved; echo new >new
	touch -d @1798717818.042608576 other/moved`

func bash(t *testing.T, dir, script string) string {
	t.Helper()
	output, err := exec.Command("bash", "-ec", `cd "$0"; `+script, dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

// openSample gives the stored run another log, if one is given.
func openSample(t *testing.T, project string, log []byte) (Store, *Past, error) {
	store := Store{Dir: t.TempDir(), Limits: Limits{Runs: 5, Size: 1 << 20}}
	if err := os.CopyFS(store.Dir, os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	if log != nil {
		if err := os.WriteFile(filepath.Join(store.Dir, "1/log"), log, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	run, err := store.Find("1")
	if err != nil {
		t.Fatal(err)
	}
	past, err := run.OpenWith(func(string) (*disk.FS, error) { return disk.Open(project) })
	return store, past, err
}

func TestARunOfVersion1RollsBack(t *testing.T) {
	project := t.TempDir()
	bash(t, project, afterSample)
	store, past, err := openSample(t, project, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer past.Close()
	if _, err := store.RollBack(t.Context(), past, Rollback{}); err != nil {
		t.Fatal(err)
	}
	const want = "dir edited large link\none\nmoved\n644 4\n644 70000\n"
	if got := bash(t, project, "echo *; cat link dir/moved; stat -c '%a %s' edited large"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// A log that a power cut has damaged gives an error or a shorter history.
func FuzzLog(f *testing.F) {
	sample, err := os.ReadFile("testdata/v1/1/log")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(sample)
	f.Add(sample[:len(sample)/2])
	f.Fuzz(func(t *testing.T, log []byte) {
		if _, past, err := openSample(t, t.TempDir(), log); err == nil {
			defer past.Close()
			past.Checkpoints()
			_, _ = past.Changes("/").Patch(t.Context(), staging.Scope{})
		}
	})
}
