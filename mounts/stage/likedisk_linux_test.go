package stage

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

func overDisk(t *testing.T) (s *FS, host string, attr func(string) mounts.Attr) {
	host = t.TempDir()
	base, err := disk.Open(host)
	check(t, err)
	t.Cleanup(func() { base.Close() })
	s = over(t, mountstest.Fill(t, base))
	return s, host, func(name string) mounts.Attr {
		info, err := s.Stat(name)
		check(t, err)
		return mounts.AttrOf(info)
	}
}

func TestAChangeOfNamesMovesTheChangeTime(t *testing.T) {
	s, _, attr := overDisk(t)
	for _, step := range []struct {
		before, after string
		change        func() error
	}{
		{"/file", "/file", func() error { return s.Link("/file", "/second") }},
		{"/file", "/moved", func() error { return s.Rename("/file", "/moved") }},
		{"/moved", "/moved", func() error { return s.Remove("/second") }},
		{"/dir", "/other", func() error { return s.Rename("/dir", "/other") }},
	} {
		before := attr(step.before)
		time.Sleep(20 * time.Millisecond) // the kernel's clock for files may lag by a tick
		check(t, step.change())
		if after := attr(step.after); !after.Ctime.After(before.Ctime) || !after.Mtime.Equal(before.Mtime) {
			t.Errorf("%s had %v and %v, and %s has %v and %v", step.before, before.Ctime, before.Mtime, step.after, after.Ctime, after.Mtime)
		}
	}
}

func TestADirectoryCountsItsLinks(t *testing.T) {
	s, host, attr := overDisk(t)
	if attr("/dir").Nlink == 1 {
		t.Skip("this filesystem does not count them")
	}
	expect(t, "an untouched directory", attr("/dir").Nlink, 3)
	check(t, s.MkdirAll("/dir/new/deep", 0o755))
	check(t, s.Rename("/dir/sub", "/dir/new/sub"))
	expect(t, "a new directory", attr("/dir/new").Nlink, 4)
	expect(t, "one that has gained and lost one", attr("/dir").Nlink, 3)
	check(t, s.Remove("/empty"))
	expect(t, "the root", attr("/").Nlink, 3)
	time.Sleep(20 * time.Millisecond)
	check(t, os.Mkdir(filepath.Join(host, "later"), 0o755))
	expect(t, "the root, after the host has made one", attr("/").Nlink, 4)
}

func TestACopyKeepsItsHoles(t *testing.T) {
	const size = 64 << 20
	s, host, attr := overDisk(t)
	sparse, err := os.Create(filepath.Join(host, "sparse"))
	check(t, err)
	defer sparse.Close()
	_, err = sparse.WriteAt([]byte("middle"), size/2)
	check(t, err)
	check(t, sparse.Truncate(size))

	check(t, s.Chmod("/sparse", 0o600))
	copied, err := s.Open("/sparse")
	check(t, err)
	defer copied.Close()
	got := make([]byte, 8)
	_, err = copied.ReadAt(got, size/2-1)
	check(t, err)
	expect(t, "the data", string(got), "\x00middle\x00")
	if a := attr("/sparse"); a.Size != size || a.Blocks*512 > size/16 {
		t.Errorf("%d bytes take %d blocks", a.Size, a.Blocks)
	}
}
