// Package testgit runs a test on two real gits: the system's, and the newest release.
package testgit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// A Git is one installation of git.
type Git struct {
	// Prefix is the directory that holds bin/git. A sandbox must be able to read it.
	Prefix string
}

// System returns the distribution's git.
func System(t testing.TB) Git { return installed(t, "/usr") }

// Newest returns the git that .ci/run takes from conda-forge, with git-lfs beside it.
func Newest(t testing.TB) Git { return installed(t, newestPrefix) }

// newestPrefix is worked out before any test can change HOME.
var newestPrefix = filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache")), "mirage-mount", "git")

func installed(t testing.TB, prefix string) Git {
	t.Helper()
	g := Git{Prefix: prefix}
	testenv.NeedPrograms(t, g.Program())
	return g
}

// Each runs test once for each git, as parallel subtests.
func Each(t *testing.T, test func(t *testing.T, git Git)) {
	t.Helper()
	for name, find := range map[string]func(testing.TB) Git{"system": System, "newest": Newest} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, find(t))
		})
	}
}

// Program returns the path of git itself.
func (g Git) Program() string { return filepath.Join(g.Prefix, "bin", "git") }

// Env returns the variables to add to a command's own. They put this git first on PATH, and fix
// the author and the time, so that the same commands make the same commits.
func (g Git) Env() []string {
	return []string{
		"PATH=" + filepath.Dir(g.Program()) + ":" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true", "LC_ALL=C",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_AUTHOR_DATE=1700000000 +0000",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com", "GIT_COMMITTER_DATE=1700000000 +0000",
	}
}

// Command returns a command that runs a shell script in dir, with none of the user's settings.
// The script stops at its first failure.
func (g Git) Command(dir, script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(g.Env(), "HOME=/nonexistent")
	return cmd
}

// Sh runs [Git.Command], which must succeed, and returns its output without the last line break.
func (g Git) Sh(t testing.TB, dir, script string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := g.Command(dir, script)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, output, &stderr)
	}
	return strings.TrimSuffix(string(output), "\n")
}

// AtLeast reports whether this git is version 2.minor or later.
func (g Git) AtLeast(t testing.TB, minor int) bool {
	t.Helper()
	var hasMajor, hasMinor int
	if _, err := fmt.Sscanf(g.Sh(t, "/", "git version"), "git version %d.%d", &hasMajor, &hasMinor); err != nil {
		t.Fatal(err)
	}
	return hasMajor > 2 || hasMinor >= minor
}
