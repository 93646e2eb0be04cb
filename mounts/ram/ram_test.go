package ram_test

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func usage(t *testing.T, fsys *ram.FS) capability.Usage {
	t.Helper()
	u, err := fsys.Statfs()
	check(t, err)
	return u
}

func attr(t *testing.T, fsys *ram.FS, name string) mounts.Attr {
	t.Helper()
	info, err := fsys.Stat(name)
	check(t, err)
	return mounts.AttrOf(info)
}

// After each case, removing everything must give all the capacity back.
func TestConformance(t *testing.T) {
	mountstest.Run(t, func(t *testing.T) afero.Fs {
		fsys := ram.New(0)
		empty := usage(t, fsys)
		t.Cleanup(func() {
			infos, err := afero.ReadDir(fsys, "/")
			check(t, err)
			for _, info := range infos {
				check(t, fsys.RemoveAll("/"+info.Name()))
			}
			if got := usage(t, fsys); got != empty {
				t.Errorf("emptied, the usage is %+v, want %+v", got, empty)
			}
		})
		return mountstest.Fill(t, fsys)
	}, nil)
}

func TestEverythingCountsAgainstCapacity(t *testing.T) {
	for what, grow := range map[string]func(*ram.FS, string) error{
		"content":     func(f *ram.FS, name string) error { return afero.WriteFile(f, name, make([]byte, 3000), 0o644) },
		"directories": func(f *ram.FS, name string) error { return f.Mkdir(name, 0o755) },
		"names":       func(f *ram.FS, name string) error { return f.Link("/file", name) },
		"targets":     func(f *ram.FS, name string) error { return f.SymlinkIfPossible(strings.Repeat("t", 999), name) },
		"xattrs":      func(f *ram.FS, name string) error { return f.SetXattr("/file", "user."+name, nil, 0) },
	} {
		fsys := ram.New(16 << 10)
		err := afero.WriteFile(fsys, "/file", nil, 0o644)
		for i := 0; i < 300 && err == nil; i++ {
			err = grow(fsys, fmt.Sprint("/", i))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("adding %s ended with %v, want ENOSPC", what, err)
		}
	}
}

func TestUnlinkedFileHoldsItsSpaceUntilClosed(t *testing.T) {
	fsys, content := ram.New(200<<10), make([]byte, 128<<10)
	check(t, afero.WriteFile(fsys, "/a", content, 0o644))
	first := attr(t, fsys, "/a")
	held, err := fsys.Open("/a")
	check(t, err)
	check(t, fsys.Remove("/a"))
	if err := afero.WriteFile(fsys, "/b", content, 0o644); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("got %v, want ENOSPC", err)
	}
	check(t, held.Close())
	check(t, afero.WriteFile(fsys, "/b", content, 0o644))
	check(t, afero.WriteFile(fsys, "/a", nil, 0o644))
	if attr(t, fsys, "/a").SameFile(first) {
		t.Error("an inode number was used again")
	}
}

func TestHolesAreFree(t *testing.T) {
	fsys := ram.New(1 << 20)
	f, err := fsys.OpenFile("/sparse", os.O_RDWR|os.O_CREATE, 0o644)
	check(t, err)
	check(t, f.Truncate(math.MaxInt64))
	_, err = f.WriteAt([]byte("x"), 1<<50)
	check(t, err)
	got := []byte("???")
	_, err = f.ReadAt(got, 1<<50-1)
	if err != nil || string(got) != "\x00x\x00" {
		t.Errorf("read %q, %v", got, err)
	}
	if _, err := f.WriteAt(got, math.MaxInt64-1); !errors.Is(err, syscall.EFBIG) {
		t.Errorf("a write past the largest size gave %v, want EFBIG", err)
	}
	if err := f.(capability.Allocator).Allocate(0, 0, 1<<60); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("a huge reservation gave %v, want ENOSPC", err)
	}
	if blocks := attr(t, fsys, "/sparse").Blocks; blocks != 1 {
		t.Errorf("the file takes %d blocks, want 1", blocks)
	}
}

func TestDirectoriesCountLinksAndPassOnTheirGroup(t *testing.T) {
	fsys := ram.New(0)
	check(t, fsys.Mkdir("/team", fs.ModeSetgid|0o775))
	check(t, fsys.Chown("/team", -1, 1234))
	check(t, fsys.MkdirAll("/team/a/b", 0o755))
	check(t, fsys.Rename("/team/a/b", "/team/b"))
	if a := attr(t, fsys, "/team/b"); a.GID != 1234 || a.Mode&fs.ModeSetgid == 0 {
		t.Errorf("a new directory has group %d and mode %v", a.GID, a.Mode)
	}
	for name, want := range map[string]uint32{"/": 3, "/team": 4, "/team/a": 2} {
		if got := attr(t, fsys, name).Nlink; got != want {
			t.Errorf("%s has %d links, want %d", name, got, want)
		}
	}
}

func TestEmptyIsCheap(t *testing.T) {
	if allocations := testing.AllocsPerRun(10, func() { ram.New(0) }); allocations > 2 {
		t.Errorf("New makes %v allocations, want at most 2", allocations)
	}
}
