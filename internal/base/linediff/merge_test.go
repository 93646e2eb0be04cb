package linediff

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// TestMergeAgreesWithGit keeps the lines distinct, since otherwise two diffs may both be right.
func TestMergeAgreesWithGit(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	random, dir, conflicts := rand.New(rand.NewPCG(1, 2)), t.TempDir(), 0
	const rounds = 150
	for range rounds {
		var texts [3]string
		for line := range 24 {
			for side := range texts {
				switch choice := random.IntN(36); {
				case side == 0 || choice > 2:
					texts[side] += fmt.Sprintln(line)
				case choice == 0:
					texts[side] += fmt.Sprintln("changed", line, side)
				case choice == 1:
					texts[side] += fmt.Sprintf("%d\nadded %[1]d %d\n", line, side)
				}
			}
		}
		for side, text := range texts {
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(side)), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		git := exec.Command("git", "merge-file", "-p", "1", "0", "2")
		git.Dir = dir
		want, failed := git.Output()
		got, err := Merge(t.Context(), texts[0], texts[1], texts[2])
		if (err != nil) != (failed != nil) || err == nil && got != string(want) {
			t.Errorf("%q gave %q, %v; git gave %q", texts, got, err, want)
		}
		if err != nil {
			conflicts++
		}
	}
	if conflicts == 0 || conflicts == rounds {
		t.Errorf("%d of %d were conflicts", conflicts, rounds)
	}
}
