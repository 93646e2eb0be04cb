package disk_test

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/capability"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

func script(t *testing.T, dir, text string) string {
	t.Helper()
	cmd := exec.Command("bash", "-ec", text)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", text, err, out)
	}
	return string(out)
}

func attrAt(t *testing.T, fsys afero.Fs, name string) mounts.Attr {
	t.Helper()
	info, err := fsys.Stat(name)
	if err != nil {
		t.Fatal(err)
	}
	return mounts.AttrOf(info)
}

func whileOpen(fsys *disk.FS, flag int, use func(afero.File) error) error {
	file, err := fsys.OpenFile("/d/f", flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(use(file), file.Close())
}

func TestNoChangeReachesANameOutside(t *testing.T) {
	write := func(f afero.File) error {
		_, err := f.WriteAt([]byte("X"), 0)
		return err
	}
	for name, c := range map[string]struct {
		change func(*disk.FS) error
		want   string
	}{
		"write":   {func(d *disk.FS) error { return whileOpen(d, os.O_WRONLY, write) }, "Xached"},
		"append":  {func(d *disk.FS) error { return whileOpen(d, os.O_WRONLY|os.O_APPEND, write) }, "cachedX"},
		"rewrite": {func(d *disk.FS) error { return afero.WriteFile(d, "/d/f", []byte("new"), 0o644) }, "new"},
		"truncate": {func(d *disk.FS) error {
			return whileOpen(d, os.O_RDWR, func(f afero.File) error { return f.Truncate(2) })
		}, "ca"},
		"chmod": {func(d *disk.FS) error { return d.Chmod("/d/f", 0o777) }, "cached"},
		"touch": {func(d *disk.FS) error { return d.Chtimes("/d/f", time.Now(), time.Now()) }, "cached"},
		"fchmod": {func(d *disk.FS) error {
			return whileOpen(d, os.O_RDONLY, func(f afero.File) error { return f.(capability.AttrSetter).Chmod(0o777) })
		}, "cached"},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			const describe = `stat -c '%a %Y' cache; cat cache`
			before := script(t, root, "printf cached >cache; touch -d 2001-01-01 cache; mkdir -p p/d; ln cache p/d/f; ln cache p/twin; "+describe)
			fsys := open(t, root+"/p")
			was := attrAt(t, fsys, "/d/f")
			reader, err := fsys.Open("/twin")
			if err != nil {
				t.Fatal(err)
			}
			defer reader.Close()
			if err := c.change(fsys); err != nil {
				t.Fatal(err)
			}
			if got := script(t, root, describe); got != before {
				t.Errorf("the name outside has %q, and had %q", got, before)
			}
			if got, want := script(t, root, "cat p/d/f; stat -c ' %h' cache p/twin; ls -A p/d"), c.want+" 1\n 2\nf\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			if got, err := io.ReadAll(reader); string(got) != c.want {
				t.Errorf("a file that was open reads %q, %v", got, err)
			}
			if !attrAt(t, fsys, "/twin").SameFile(was) {
				t.Error("the file's number has changed")
			}
			script(t, root, "ln cache p/again")
			if attrAt(t, fsys, "/again").SameFile(was) {
				t.Error("the original has the number of its copy")
			}
		})
	}
}

func TestAWriteAfterTheLastNameInsideIsGoneStaysInside(t *testing.T) {
	root := t.TempDir()
	script(t, root, "printf cached >cache; mkdir -p p/d; ln cache p/d/f")
	fsys := open(t, root+"/p")
	err := whileOpen(fsys, os.O_RDWR, func(f afero.File) error {
		removed := fsys.Remove("/d/f")
		_, err := f.WriteString("X")
		return errors.Join(removed, err)
	})
	if got := script(t, root, "cat cache; ls -A p"); err != nil || got != "cachedd\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheNamesOfAFileFollowEveryChange(t *testing.T) {
	root := t.TempDir()
	script(t, root, "mkdir -p p/d; echo >p/a; ln p/a p/d/b")
	fsys := open(t, root+"/p")
	onHost := func(text string) func() error {
		return func() error {
			script(t, root, text)
			return nil
		}
	}
	for _, step := range []struct {
		change func() error
		want   string
	}{
		{onHost("ln p/a outside"), "/a /d/b"},
		{func() error { return fsys.Link("/a", "/c") }, "/a /c /d/b"},
		{func() error { return fsys.Rename("/d", "/e") }, "/a /c /e/b"},
		{onHost("ln p/a p/e/new"), "/a /c /e/b /e/new"},
		{func() error { return fsys.Remove("/c") }, "/a /e/b /e/new"},
		{onHost("mv p/e/b p/moved; rm p/e/new"), "/a /moved"},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		names, err := attrAt(t, fsys, "/a").Links.Names()
		if got := strings.Join(slices.Sorted(slices.Values(names)), " "); err != nil || got != step.want {
			t.Errorf("got %s (%v), want %s", got, err, step.want)
		}
	}
}
