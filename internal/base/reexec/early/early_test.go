package early

import (
	"go/build"
	"slices"
	"testing"
)

func TestNothingIsImportedThatWouldDelayTheStart(t *testing.T) {
	allowed := []string{"os", "runtime", "sync", "syscall", "github.com/mirage-mount/mirage-mount/internal/base/reexec"}
	for _, dir := range []string{".", ".."} {
		pkg, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, imported := range pkg.Imports {
			if !slices.Contains(allowed, imported) {
				t.Errorf("%s imports %s", pkg.Name, imported)
			}
		}
	}
}
