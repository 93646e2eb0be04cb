package integration

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// TestScripts runs the stories in testdata/script. Each starts in $WORK/project on a
// throwaway machine, and has these commands besides testscript's own:
//
//	exits STATUS PROGRAM ARG...   run it, and require that status
//	needs fuse|PROGRAM...         skip where one is missing, or fail in CI
//	mounted DIR                   require a mount there; "! mounted" requires none
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:      "testdata/script",
		Deadline: time.Now().Add(5 * patience),
		Setup: func(env *testscript.Env) error {
			vars, err := newMachine(env.WorkDir)
			for _, pair := range vars {
				name, value, _ := strings.Cut(pair, "=")
				env.Setenv(name, value)
			}
			env.Cd = env.WorkDir + "/project"
			env.Values[testKey{}] = env.T()
			env.Defer(func() { clearMounts(env.WorkDir) })
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": scriptExits, "needs": scriptNeeds, "mounted": scriptMounted,
		},
	})
}

type testKey struct{}

func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits STATUS PROGRAM ARG...")
	}
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	if ts.Check(err); strconv.Itoa(status) != args[0] {
		ts.Fatalf("status %d, want %s", status, args[0])
	}
}

func scriptNeeds(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testing.TB)
	for _, need := range args {
		if need == "fuse" {
			testenv.NeedFUSE(t)
		} else {
			testenv.NeedPrograms(t, need)
		}
	}
}

func scriptMounted(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 1 {
		ts.Fatalf("usage: mounted DIR")
	}
	if found := mountsUnder(ts.MkAbs(args[0])); (len(found) > 0) == negated {
		ts.Fatalf("mounts at or under %s: %q", args[0], found)
	}
}
