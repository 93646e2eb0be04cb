package linediff

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// randomText mixes a few frequent lines with rare ones, as source code does.
func randomText(r *rand.Rand, length, kinds int) []string {
	lines := make([]string, length)
	for i := range lines {
		lines[i] = fmt.Sprintln(r.IntN([]int{2, kinds, kinds, kinds}[r.IntN(4)]))
	}
	return lines
}

func TestUnifiedIsGNUs(t *testing.T) {
	if version, _ := exec.Command("diff", "--version").Output(); !bytes.Contains(version, []byte("GNU diffutils) 3.8")) {
		t.Skip("the hunks are those of GNU diffutils 3.8, which this machine lacks")
	}
	r := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	for round := range 300 {
		size, kinds := []int{6, 40, 400}[round%3], []int{3, 20, 5000}[round/3%3]
		before := randomText(r, r.IntN(size), kinds)
		after := slices.Clone(before)
		for range r.IntN(6) {
			at := r.IntN(len(after) + 1)
			after = slices.Replace(after, at, min(len(after), at+r.IntN(size/3)), randomText(r, r.IntN(size/3), kinds)...)
		}
		texts := []string{strings.Join(before, ""), strings.Join(after, "") + []string{"", "", "", "1"}[r.IntN(4)]}
		for i, text := range texts {
			if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		out, _ := exec.Command("diff", "-u", "-L", "a", "-L", "b", dir+"/0", dir+"/1").Output() // 1 says that they differ
		want := strings.TrimPrefix(string(out), "--- a\n+++ b\n")
		if got, err := Unified(t.Context(), texts[0], texts[1]); got != want || err != nil {
			t.Fatalf("round %d: %q\ngot (%v):\n%s\nwant:\n%s", round, texts, err, got, want)
		}
	}
}

func checkRebuilds(t *testing.T, before, after []string) {
	changes, err := Compare(t.Context(), before, after, Options{})
	rebuilt := slices.Clone(before)
	for _, c := range slices.Backward(changes) {
		rebuilt = slices.Replace(rebuilt, c.Old.Start, c.Old.End, c.New.Of(after)...)
	}
	if err != nil || !slices.Equal(rebuilt, after) {
		t.Errorf("the changes do not give the new text (%v)", err)
	}
}

func TestCostlyComparisonIsStillRight(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	checkRebuilds(t, randomText(r, 8000, 1000), randomText(r, 8000, 1000))
}

func TestCancelledComparisonFails(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Unified(ctx, "a\nb\n", "b\na\n"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("abcabba", "cbabac")
	f.Add("", "a")
	f.Fuzz(func(t *testing.T, a, b string) { checkRebuilds(t, strings.Split(a, ""), strings.Split(b, "")) })
}
