package refs

import (
	"strings"
	"testing"
)

func FuzzTable(f *testing.F) {
	// One block, with a symbolic HEAD and a reference that shares its first letter.
	const records = "\x00\x23HEAD\x00\x04main" + "\x01\x09x\x00" + "01234567890123456789"
	sound := []byte("REFT\x01" + strings.Repeat("\x00", 19) + "r\x00\x00\x42" + records + strings.Repeat("\x00", 70))
	if all := (Refs{}); !all.addTable(sound) || all["HEAD"].Target != "main" || all["Hx"].ID == "" {
		f.Fatalf("the seed reads as %q", all)
	}
	f.Add(sound)
	f.Fuzz(func(t *testing.T, table []byte) {
		all := Refs{}
		if !all.addTable(table) {
			return
		}
		for name, id := range all.Branches() {
			if len(id) != 20 && len(id) != 32 {
				t.Errorf("%q has the ID %x", name, id)
			}
		}
	})
}
