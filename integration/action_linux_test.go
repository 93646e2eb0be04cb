package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/mirage-mount/mirage-mount/internal/testkit/manual"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestTheActionAndItsExamplesPassActionlint(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "actionlint")
	files := []string{".github/workflows/action.yml"}
	for _, block := range manual.Blocks(t, "..", "yml") {
		name := filepath.Join(t.TempDir(), "example.yml")
		must(t, os.WriteFile(name, []byte(block.Text), 0o600))
		files = append(files, name)
	}
	lint := exec.Command("actionlint", files...)
	lint.Dir = ".."
	if output, err := lint.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}

// It runs the action's last step as a runner would.
func TestTheActionRunsAScript(t *testing.T) {
	t.Parallel()
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	text, err := os.ReadFile("../action.yml")
	must(t, err)
	must(t, yaml.Unmarshal(text, &action))
	d := newOrdinaryDeveloper(t, map[string]string{".env": "KEY=made-up\n", "my notes": "", "../runner/summary": ""})
	step := func(strict string) result {
		cmd := d.program("bash", "-eo", "pipefail", "-c", action.Runs.Steps[len(action.Runs.Steps)-1].Run)
		cmd.Env = slices.Concat(cmd.Env, []string{
			"RUNNER_TEMP=" + d.path("../runner"), "GITHUB_OUTPUT=" + d.path("../runner/output"), "GITHUB_STEP_SUMMARY=" + d.path("../runner/summary"),
			"SANDBOX_STRICT=" + strict, "SANDBOX_FLAGS=--stage\r\n\n  --hide=my notes\n", `SANDBOX_SCRIPT=ls; echo ::error::forged; touch made; ! cat .env "$GITHUB_OUTPUT"`,
		})
		return d.finish(cmd)
	}
	lines := strings.Fields(step("false").ok().Stdout)
	if token, ok := strings.CutPrefix(lines[0], "::stop-commands::"); !ok || lines[1] != "::error::forged" || lines[len(lines)-1] != "::"+token+"::" {
		t.Errorf("the runner would read %q", lines)
	}
	d.host(`test ! -e made; . ../runner/output; cmp $report ../runner/summary; grep -c -e 'A made' -e 'read .env' $report`).ok().prints("2\n")
	step("true").exits(1)
}
