package vercmp

import (
	"cmp"
	"strings"
	"testing"
)

func TestOrder(t *testing.T) {
	names := append([]string{""}, strings.Fields(". .. .a 1.0~rc1 1.0 1.0a 1.0.1 1.9 1.10 a a.tar.gz a1.txt a2.txt a10.txt ab a-1")...)
	for i, a := range names {
		for k, b := range names {
			if got := Compare(a, b); cmp.Compare(got, 0) != cmp.Compare(i, k) {
				t.Errorf("Compare(%q, %q) = %d", a, b, got)
			}
		}
	}
}

func FuzzCompare(f *testing.F) {
	f.Add("a1.0~b.tar", "a01")
	f.Fuzz(func(t *testing.T, a, b string) {
		if Compare(a, b) != -Compare(b, a) {
			t.Errorf("%q and %q do not agree on their order", a, b)
		}
	})
}
