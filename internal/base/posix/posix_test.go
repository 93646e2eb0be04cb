package posix

import (
	"syscall"
	"testing"
)

func TestModesRoundTrip(t *testing.T) {
	for _, kind := range []uint32{syscall.S_IFREG, syscall.S_IFDIR, syscall.S_IFLNK, syscall.S_IFIFO, syscall.S_IFSOCK, syscall.S_IFBLK, syscall.S_IFCHR} {
		for _, bits := range []uint32{0, 0o644, 0o4755, 0o3777} {
			if got := UnixMode(FileMode(kind | bits)); got != kind|bits {
				t.Errorf("%o became %o", kind|bits, got)
			}
		}
	}
}
