package disk_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

const secret = "outside the root"

// confined returns a backend beside a directory "outside" that holds "victim", and fails
// the test if that directory has changed by its end.
func confined(t *testing.T) (fsys *disk.FS, outside string) {
	dir := t.TempDir()
	outside = dir + "/outside"
	check(t, errors.Join(os.Mkdir(dir+"/root", 0o755), os.Mkdir(outside, 0o755)))
	check(t, os.WriteFile(outside+"/victim", []byte(secret), 0o644))
	check(t, unix.Setxattr(outside+"/victim", "user.note", []byte(secret), 0))
	before := describe(t, outside)
	t.Cleanup(func() {
		if after := describe(t, outside); after != before {
			t.Errorf("the outside changed from\n%s\nto\n%s", before, after)
		}
	})
	return open(t, dir+"/root"), outside
}

func describe(t *testing.T, dir string) string {
	var b strings.Builder
	check(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, _ error) error {
		var st unix.Stat_t
		err := unix.Lstat(name, &st)
		fmt.Fprintln(&b, name, st.Mode, st.Nlink, st.Size, st.Mtim, st.Ctim)
		return err
	}))
	return b.String()
}

// tryEverything makes every call on name that leaves it in place. Whether they succeed
// does not matter, only what they reach.
func tryEverything(t *testing.T, fsys *disk.FS, name string) {
	content, _ := afero.ReadFile(fsys, name)
	note, _ := fsys.GetXattr(name, "user.note")
	info, err := fsys.Stat(name)
	if string(content) == secret || string(note) == secret || err == nil && info.Size() == int64(len(secret)) {
		t.Errorf("%s led outside", name)
	}
	_ = afero.WriteFile(fsys, name, []byte("x"), 0o600)
	_ = fsys.Chmod(name, 0o700)
	_ = fsys.Chown(name, os.Getuid(), os.Getgid())
	_ = fsys.Chtimes(name, time.Unix(1, 0), time.Unix(1, 0))
	_ = fsys.SetXattr(name, "user.new", []byte("x"), 0)
	_ = fsys.RemoveXattr(name, "user.note")
	_ = fsys.Link(name, "/linked")
	_ = fsys.Remove("/linked")
	for _, create := range []func(string) error{
		func(name string) error { return fsys.Mkdir(name, 0o777) },
		func(name string) error { return fsys.Mknod(name, fs.ModeNamedPipe|0o666) },
		func(name string) error { return fsys.SymlinkIfPossible("target", name) },
	} {
		_ = create(name + ".new")
		_ = fsys.Rename(name+".new", name+".moved")
		_ = fsys.Remove(name + ".moved")
	}
}

func TestNoLinkOrDotDotLeadsOutside(t *testing.T) {
	fsys, outside := confined(t)
	links := map[string]string{
		"/absolute": outside, "/relative": "../outside", "/up": "..",
		"/file": "../outside/victim", "/dangling": "../outside/new",
	}
	for name, target := range links {
		check(t, fsys.SymlinkIfPossible(target, name))
	}
	for _, name := range []string{
		"/absolute/victim", "/relative/victim", "/up/outside/victim", "/../outside/victim",
		"../outside/victim", "/" + outside + "/victim", "/file", "/dangling", "/absolute", "/relative/",
	} {
		tryEverything(t, fsys, name)
		if names, _ := afero.ReadDir(fsys, name); len(names) > 0 {
			t.Errorf("%s can be listed", name)
		}
		_ = fsys.Rename(name, "/taken")
		_ = fsys.Rename("/taken", name)
	}
	for name := range links {
		check(t, fsys.RemoveAll(name))
	}
}

func TestNoLinkSwappedInMidCallLeadsOutside(t *testing.T) {
	for swapped, target := range map[string]string{"/dir": "", "/dir/victim": "/victim"} {
		fsys, outside := confined(t)
		check(t, fsys.Mkdir("/dir", 0o755))
		check(t, afero.WriteFile(fsys, "/dir/victim", nil, 0o644))
		check(t, fsys.SymlinkIfPossible(outside+target, "/link"))
		var swaps atomic.Int64
		var done atomic.Bool
		var swapper sync.WaitGroup
		swapper.Go(func() {
			for ; !done.Load(); swaps.Add(1) {
				if err := fsys.RenameWith(swapped, "/link", mounts.Exchange); err != nil {
					t.Error(err)
				}
			}
		})
		for round := 0; round < 300 || swaps.Load() < 300; round++ {
			tryEverything(t, fsys, "/dir/victim")
		}
		done.Store(true)
		swapper.Wait()
	}
}

func TestHurriedOpenStillRefusesAFIFO(t *testing.T) {
	fsys, err := disk.Open(t.TempDir())
	check(t, err)
	defer fsys.Close()
	check(t, fsys.Mknod("/fifo", fs.ModeNamedPipe|0o600))
	if _, err := fsys.OpenFile("/fifo", os.O_RDONLY|unix.O_NONBLOCK, 0); !errors.Is(err, unix.ENXIO) {
		t.Errorf("got %v, want ENXIO", err)
	}
}

func TestFIFOIsNeverOpened(t *testing.T) {
	fsys := open(t, t.TempDir())
	check(t, fsys.Mknod("/fifo", fs.ModeNamedPipe|0o600))
	// A reader sees a hang-up once a writer has come and gone.
	reader, err := unix.Open(fsys.Root()+"/fifo", unix.O_RDONLY|unix.O_NONBLOCK, 0)
	check(t, err)
	defer func() { check(t, unix.Close(reader)) }()
	if _, err := fsys.OpenFile("/fifo", os.O_WRONLY, 0); !errors.Is(err, unix.ENXIO) {
		t.Errorf("got %v, want ENXIO", err)
	}
	polled := []unix.PollFd{{Fd: int32(reader), Events: unix.POLLIN}}
	if _, err := unix.Poll(polled, 0); err != nil || polled[0].Revents != 0 {
		t.Errorf("the FIFO was opened: events %#x, %v", polled[0].Revents, err)
	}
}

func TestNoDescriptorLeaks(t *testing.T) {
	fsys := open(t, t.TempDir())
	check(t, fsys.MkdirAll("/dir/sub", 0o755))
	count := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		check(t, err)
		return len(entries)
	}
	before := count()
	for _, name := range []string{"/dir/file", "/dir/file", "/dir/sub", "/dir/missing/file"} {
		tryEverything(t, fsys, name)
	}
	if after := count(); after != before {
		t.Errorf("%d descriptors were open, and now %d", before, after)
	}
}
