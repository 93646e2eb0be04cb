package hostinfo

import (
	"maps"
	"os"
	"path"
	"testing"
)

func TestReadNames(t *testing.T) {
	file := path.Join(t.TempDir(), "passwd")
	if err := os.WriteFile(file, []byte("ann:x:5:5::/:\n# note\nalias:x:5:5::/:\nbad:x:five:\nstaff:x:20:\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, want := readNames(file), (map[uint32]string{5: "ann", 20: "staff"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
