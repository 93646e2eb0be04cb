package stage

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// The log is long enough for several decoders, and the names sort otherwise as whole paths.
func TestALargeStageKeepsItsOrder(t *testing.T) {
	base, dir := onDisk(t), t.TempDir()
	s := openAt(t, base, dir)
	var want []string
	for _, top := range []string{"/a", "/a-b", "/a.b"} {
		want = append(want, top)
		for i := range 400 {
			want = append(want, fmt.Sprintf("%s/%03d", top, i))
		}
	}
	for _, name := range want {
		check(t, s.Mkdir(name, 0o755))
	}
	check(t, s.Close())

	changes, err := openAt(t, base, dir).Changes()
	check(t, err)
	var got []string
	for _, change := range changes {
		got = append(got, change.Path)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the changes are %s", strings.Join(got, " "))
	}
}
