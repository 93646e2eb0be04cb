package safetext

import "testing"

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 'q'":   "plain é 日本 'q'",
		"\x1b[2Jgone":      `\x1b[2Jgone`,
		"two\nlines\r":     `two\nlines\r`,
		"txt\u202eexe":     `txt\u202eexe`,
		"c1\u009b bad\xff": `c1\u009b bad\xff`,
	} {
		if got := Line(text); got != want {
			t.Errorf("Line(%q) = %q, want %q", text, got, want)
		}
	}
}
