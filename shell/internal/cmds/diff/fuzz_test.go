package diff

import (
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
)

func applyAll(t *testing.T, text string, hunks []hunk, fuzz int) string {
	e := &editor{ctx: t.Context(), input: linediff.Lines(text), equal: func(a, b string) bool { return a == b }}
	for _, h := range hunks {
		if at, found := e.locate(h, fuzz); found {
			e.apply(h, at)
		}
	}
	return e.result()
}

func FuzzPatchUndoesDiff(f *testing.F) {
	f.Add("a\nb\nc\n", "a\nx\nc")
	f.Add("", "-- a\n\\\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		text, _ := linediff.Unified(t.Context(), before, after)
		patches, err := parsePatch(text, false)
		if err != nil {
			t.Fatal(err)
		}
		for _, p := range patches {
			if applyAll(t, before, p.hunks, 0) != after || applyAll(t, after, p.reversed().hunks, 0) != before {
				t.Errorf("the patch does not lead there and back:\n%s", text)
			}
		}
	})
}

func FuzzParsePatch(f *testing.F) {
	f.Add("--- a\n+++ b\n@@ -1,2 +1 @@\n a\n-b\n")
	f.Add("*** a\n--- b\n***************\n*** 1,2 ****\n  a\n! b\n--- 1,2 ----\n  a\n! c\n")
	f.Add("diff --git a/x b/y\nrename from x\n1,2c3\n< a\n< b\n---\n> c\n")
	f.Fuzz(func(t *testing.T, text string) {
		patches, _ := parsePatch(text, false)
		for _, p := range patches {
			if result := applyAll(t, "a\nb\n", p.hunks, 2); len(result) > len(text)+len("a\nb\n") {
				t.Errorf("the result has more than was put in: %q", result)
			}
		}
	})
}
