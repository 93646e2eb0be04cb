package filemode

import (
	"io/fs"
	"testing"
)

func TestApply(t *testing.T) {
	const dir = fs.ModeDir | fs.ModeSetgid | 0o750
	for _, c := range []struct {
		change string
		before fs.FileMode
		want   string
	}{
		{"644", 0o777, "-rw-r--r--"},
		{"+w", 0o444, "-rw-r--r--"},
		{"a+w", 0o444, "-rw-rw-rw-"},
		{"go=u-w", 0o700, "-rwxr-xr-x"},
		{"a+X", 0o600, "-rw-------"},
		{"u+s,+t", 0o601, "-rwS-----t"},
		{"755", dir, "drwxr-sr-x"},
		{"00755", dir, "drwxr-xr-x"},
		{"g-s,o+X", dir, "drwxr-x--x"},
	} {
		change, err := Parse(c.change)
		if got := String(c.before.Type() | change.Apply(c.before, 0o022).Mode()); err != nil || got != c.want {
			t.Errorf("%s on %v: got %s, %v; want %s", c.change, c.before, got, err, c.want)
		}
	}
	for _, bad := range []string{"", "8", "17777", "u", "u+q", "u+x,", "u+7", "x+r", "u=go"} {
		if _, err := Parse(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("ug=rwx,o-w+t", uint32(0o644))
	f.Add("+111", uint32(0o600))
	f.Fuzz(func(t *testing.T, text string, mode uint32) {
		change, _ := Parse(text)
		if bits := change.Apply(fs.FileMode(mode), 0o022); Of(bits.Mode()) != bits {
			t.Errorf("%q gave the bits %o", text, bits)
		}
	})
}
