// Package testenv lets a test state what it needs of the machine. Where that is
// missing the test skips and says why; with CI=true it fails, so that a green run
// means that everything ran.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Missing skips the test for the given reason, or fails it in CI.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal("CI must run this test, but " + reason)
	}
	t.Skip(reason)
}

// NeedPrograms requires the programs to be on PATH.
func NeedPrograms(t testing.TB, names ...string) {
	t.Helper()
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			Missing(t, "%s is not installed", name)
		}
	}
}

// NeedFUSE requires that this process can mount a FUSE filesystem.
func NeedFUSE(t testing.TB) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		Missing(t, "FUSE is not available: %v", err)
	}
	device.Close()
	if os.Geteuid() != 0 {
		NeedPrograms(t, "fusermount3")
	}
}
