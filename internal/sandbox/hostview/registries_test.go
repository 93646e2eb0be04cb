package hostview

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAToolchainThatDoesNotAnswerInTimeIsNamed(t *testing.T) {
	project := t.TempDir()
	if err := os.WriteFile(filepath.Join(project, "package.json"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if found, late := Registries(over, project); len(found) > 0 || !slices.Equal(late, []string{"npm"}) {
		t.Errorf("found %v, and late are %q", found, late)
	}
}
