package screen

import (
	"slices"
	"testing"
)

func TestWordsStayWholeAndNoSpaceIsLost(t *testing.T) {
	for text, want := range map[string][]string{
		"":                  {""},
		"git push --force":  {"git push ", "--force"},
		"rm /a/long/path x": {"rm ", "/a/long/pa", "th x"},
		"a            b":    {"a         ", "   b"},
		"日本語 日本語":           {"日本語 ", "日本語"},
	} {
		if got := wrapWords(text, 10); !slices.Equal(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
