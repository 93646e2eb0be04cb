package dispatcher

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
	"github.com/mirage-mount/mirage-mount/policy"
)

func TestPresumingARegularFileChangesNoAnswer(t *testing.T) {
	f := newFixture(t, "open hid den ask hooked dir/in secret/in link>hid way>secret inward>open")
	f.check(unix.Mkfifo(f.host+"/fifo", 0o644))
	read := func(v *View, name string, flag int) string {
		file, err := v.OpenHandle(name, flag, 0)
		var content []byte
		if err == nil {
			defer file.Close()
			content, err = io.ReadAll(file)
		}
		if err != nil {
			return unix.ErrnoName(mounts.Errno(err))
		}
		return string(content)
	}
	refusing := hook{calls: []policy.Call{policy.CallOpen}, pre: func(policy.VFSContext) []policy.Action { return deny }}
	ruled := f.view("hide hid; hide secret/; deny den; ask ask")
	for _, v := range []*View{ruled, f.view("", refusing)} {
		for _, name := range []string{
			"/open", "/hid", "/den", "/ask", "/dir", "/dir/in", "/secret", "/secret/in", "/dir/../hid", "/link",
			"/way/in", "/inward", "/fifo", "/missing", "/open/", "/way/ram", "", "/open\x00",
		} {
			if got, want := read(v, name, syscall.O_NONBLOCK), read(v, name, os.O_RDONLY); got != want {
				t.Errorf("%q gives %s, and without presuming %s", name, got, want)
			}
		}
	}
	for _, name := range []string{"/den", "/ask"} { // a read would be refused too, which hides a wrong open
		if _, err := ruled.OpenHandle(name, syscall.O_NONBLOCK, 0); mounts.Errno(err) != syscall.EACCES {
			t.Errorf("opening %s: %v", name, err)
		}
	}
}

func TestAHeldFileIsWritableOnlyWhereWritingIsAllowed(t *testing.T) {
	v := newFixture(t, "free fixed").view("deny_write fixed")
	for name, want := range map[string]int{"/free": os.O_RDWR, "/fixed": os.O_RDONLY} {
		file := must(v.Hold(name, true))
		if file.Flag() != want {
			t.Errorf("%s is open with flags %#x, want %#x", name, file.Flag(), want)
		}
		file.Close()
	}
}

func TestAHeldFileOnAReadOnlyMountIsNotWritable(t *testing.T) {
	f := newFixture(t, "file")
	root := must(disk.Open(f.host))
	defer root.Close()
	f.Dispatcher = New(must(mounttable.New(mounts.Mount{Prefix: "/", FS: root, Mode: mounts.Read})), f)
	file := must(f.view("").Hold("/file", true))
	defer file.Close()
	if file.Flag() != os.O_RDONLY {
		t.Errorf("it is open with flags %#x", file.Flag())
	}
}

func TestAFileWhereAMountNeedsADirectoryIsNotPresumed(t *testing.T) {
	if file, err := newFixture(t, "way").view("").Hold("/way", false); err == nil {
		file.Close()
		t.Error("the file beneath the directory was opened")
	}
}

func TestNothingIsPresumedOfABackendThatFollowsLinks(t *testing.T) {
	f := newFixture(t, "hid link>hid")
	f.mount(afero.NewBasePathFs(afero.NewOsFs(), f.host))
	if _, err := f.view("hide hid").OpenHandle("/link", syscall.O_NONBLOCK, 0); mounts.Errno(err) != syscall.ENOENT {
		t.Errorf("opening a link to a hidden file: %v", err)
	}
}

func TestAnOverlongPathIsNotPresumed(t *testing.T) {
	f, root := newFixture(t, ""), ram.New(0)
	dir := strings.Repeat("/"+strings.Repeat("d", maxName), 16)
	f.check(root.MkdirAll(dir, 0o755))
	f.check(afero.WriteFile(root, dir+"/f", nil, 0o644))
	f.mount(root)
	if _, err := f.view("").OpenHandle(dir+"/f", syscall.O_NONBLOCK, 0); mounts.Errno(err) != syscall.ENAMETOOLONG {
		t.Errorf("opening it: %v", err)
	}
}
