package aside

import (
	"errors"
	"os"
	"path"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/mounts/backend"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// A fence guards the paths that have one of some names in them, and lets a file land that starts with "ok".
type fence []string

func (names fence) Guards(name string) Kinds {
	for _, guarded := range names {
		if strings.Contains(name+"/", "/"+guarded+"/") || guarded == "*" {
			return AllKinds
		}
	}
	return 0
}

func (fence) Alike(string, string) bool              { return false }
func (fence) Keeps(name string, intoStage bool) bool { return intoStage && path.Base(name) == "secret" }
func (fence) Passed(string) bool                     { return false }

func (fence) Judge(c Change) Verdict {
	if c.After == nil || isDir(c.After) {
		return Verdict{Lands: c.Needed}
	}
	content, err := c.Content()
	return Verdict{Lands: err == nil && strings.HasPrefix(string(content), "ok")}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func onDisk(t *testing.T) afero.Fs {
	base, err := disk.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { check(t, base.Close()) })
	return mountstest.Fill(t, base)
}

func openAt(t *testing.T, base afero.Fs, dir string, names ...string) *FS {
	f := New(base, dir, fence(names))
	check(t, f.Resume())
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func over(t *testing.T, names ...string) *FS { return openAt(t, onDisk(t), t.TempDir()+"/s", names...) }

func write(t *testing.T, fsys afero.Fs, name, content string) {
	t.Helper()
	check(t, afero.WriteFile(fsys, name, []byte(content), 0o644))
}

func holds(t *testing.T, fsys afero.Fs, name, want string) {
	t.Helper()
	data, err := afero.ReadFile(fsys, name)
	if isAbsent(err) {
		data = []byte("nothing")
	}
	if string(data) != want {
		t.Errorf("%s holds %q (%v), want %q", name, data, err, want)
	}
}

func pending(t *testing.T, f *FS, want string) {
	t.Helper()
	var names []string
	check(t, f.Hold(func(s *stage.FS) error {
		if s == nil {
			return nil
		}
		changes, err := s.Changes()
		for _, c := range changes {
			names = append(names, c.Path)
		}
		return err
	}))
	if got := strings.Join(names, " "); got != want {
		t.Errorf("%q is pending, want %q", got, want)
	}
}

func TestConformance(t *testing.T) {
	const noChange = "times and extended attributes alone are no change, and are not kept"
	guardedSkips := map[string]string{
		"Watch": "a change to the stage is not echoed", "HostFile": "a guarded file may come to be another",
		"OpenButUnlinked": "each open file gets its own copy", "HardLink": "a guarded name gets a copy",
		"RenameExchange": "it fails across the border", "Chtimes": noChange, "ChangesMoveTimes": noChange, "Xattrs": noChange,
	}
	for name, guarded := range map[string]fence{"nothing": nil, "all": {"*"}, "some": {"file", "sub", "new"}} {
		t.Run(name, func(t *testing.T) {
			skip := guardedSkips
			if guarded == nil {
				skip = nil
			}
			mountstest.Run(t, func(t *testing.T) afero.Fs { return over(t, guarded...) }, skip)
		})
	}
}

func TestAHardLinkDoesNotChangeAGuardedFile(t *testing.T) {
	f := over(t, "file")
	check(t, f.base.(mounts.HardLinker).Link("/file", "/other"))
	check(t, f.Chmod("/other", 0o755))
	check(t, f.base.(mounts.HardLinker).Link("/file", "/third"))
	write(t, f, "/third", "changed")
	holds(t, f.base, "/file", "content")
	pending(t, f, "/other /third")
}

func TestOnlyGuardedPathsAreKeptAside(t *testing.T) {
	f := over(t, "sub")
	write(t, f, "/dir/inner", "changed")
	if _, err := os.Stat(f.dir); err == nil {
		t.Error("a change that is not guarded made a stage")
	}
	write(t, f, "/dir/sub/deep", "changed")
	holds(t, f, "/dir/sub/deep", "changed")
	holds(t, f.base, "/dir/sub/deep", "deep")
	holds(t, f.base, "/dir/inner", "changed")
	pending(t, f, "/dir/sub/deep")
	write(t, f, "/dir/sub/deep", "deep")
	pending(t, f, "")
	write(t, f.base, "/dir/sub/deep", "the host's")
	holds(t, f, "/dir/sub/deep", "the host's")
}

func TestNoOpenFileOrLinkReachesWhatHasLanded(t *testing.T) {
	f := over(t, "guarded")
	open, err := f.Create("/draft")
	check(t, err)
	defer open.Close()
	_, err = open.WriteString("ok")
	check(t, err)
	before, _ := attrOf(f.Stat("/draft"))
	check(t, f.Link("/draft", "/other"))
	check(t, f.Rename("/draft", "/guarded"))
	holds(t, f.base, "/guarded", "ok")
	if after, _ := attrOf(f.Stat("/guarded")); !after.SameFile(*before) {
		t.Error("the file changed its number")
	}

	write(t, f, "/other", "bad")
	_, err = open.WriteAt([]byte("no"), 0)
	check(t, err)
	holds(t, f, "/guarded", "no")
	check(t, f.Link("/guarded", "/third"))
	write(t, f, "/third", "bad")
	holds(t, f.base, "/guarded", "ok")
}

func TestAReaderCannotChangeAGuardedMode(t *testing.T) {
	f := over(t, "file")
	open, err := f.Open("/file")
	check(t, err)
	defer open.Close()
	check(t, open.(*file).Chmod(0o755))
	pending(t, f, "/file")
	if attr, _ := attrOf(f.base.Stat("/file")); attr.Mode != 0o644 {
		t.Errorf("the base has mode %v", attr.Mode)
	}
}

func TestADirectoryWithAKeptRemovalCanBeUsedAgain(t *testing.T) {
	f := over(t, "deep")
	check(t, f.RemoveAll("/dir"))
	pending(t, f, "/dir /dir/sub /dir/sub/deep")
	check(t, f.MkdirAll("/dir/sub", 0o700))
	write(t, f, "/dir/sub/plain", "through")
	holds(t, f.base, "/dir/sub/plain", "through")
	holds(t, f, "/dir/sub/deep", "nothing")
	pending(t, f, "/dir/sub/deep")
}

func TestADirectoryThatTheHostRemovedComesBackForAPlainFile(t *testing.T) {
	f := over(t, "guarded")
	write(t, f, "/empty/guarded", "kept")
	check(t, f.base.Remove("/empty"))
	write(t, f, "/empty/plain", "through")
	holds(t, f.base, "/empty/plain", "through")
	pending(t, f, "/empty/guarded")
}

func TestADirectoryCrossesFileByFile(t *testing.T) {
	f := over(t, "guarded")
	check(t, f.Rename("/dir", "/guarded"))
	holds(t, f.base, "/guarded/inner", "nothing")
	holds(t, f, "/guarded/sub/deep", "deep")
	check(t, f.Rename("/guarded", "/back"))
	holds(t, f.base, "/back/sub/deep", "deep")
	pending(t, f, "")

	write(t, f, "/back/sub/secret", "unseen")
	if err := f.Rename("/back", "/guarded"); mounts.Errno(err) != syscall.EACCES {
		t.Errorf("moving a hidden file into the stage gave %v", err)
	}
	holds(t, f.base, "/back/inner", "inner")
}

func TestTheHostsOwnChangeIsNeverOverwritten(t *testing.T) {
	f := over(t, "file")
	write(t, f, "/file", "kept")
	write(t, f.base, "/file", "the host's")
	write(t, f, "/file", "ok")
	pending(t, f, "/file")
	holds(t, f.base, "/file", "the host's")
}

func TestNamesOfLandingFilesAreOutOfReach(t *testing.T) {
	f := over(t)
	name := "/dir" + stage.Reserved + "x"
	write(t, f.base, name, "ok")
	_, err := f.OpenFile(name, os.O_WRONLY, 0)
	for _, err := range []error{err, f.Link(name, "/new"), f.Rename("/file", name), f.Remove(name)} {
		if mounts.Errno(err) != syscall.EPERM {
			t.Errorf("got %v", err)
		}
	}
}

func TestAWatcherHearsOfAnotherProcessWithoutPolling(t *testing.T) {
	base, state := onDisk(t), t.TempDir()
	dir := state + "/made/later"
	f, lost := openAt(t, base, dir, "file"), make(chan struct{}, 100)
	w, err := f.Watch(func(n mounts.Notice) {
		if n.Kind == mounts.NoticesLost {
			lost <- struct{}{}
		}
	})
	if errors.Is(err, syscall.ENOTSUP) {
		t.Skip(err)
	}
	check(t, err)
	defer w.Close()
	for _, content := range []string{"first", "second"} {
		for start := time.Now(); w.(*watcher).lookout.isDue.Load(); time.Sleep(lookEvery) {
			if time.Since(start) > time.Minute {
				t.Fatal("it goes on polling")
			}
		}
		for len(lost) > 0 {
			<-lost
		}
		write(t, openAt(t, base, dir, "file"), "/file", content)
		select {
		case <-lost:
		case <-time.After(time.Minute):
			t.Fatalf("it did not hear of the %s change", content)
		}
	}
}

func TestProcessesShareTheStage(t *testing.T) {
	base, dir := onDisk(t), t.TempDir()+"/s"
	first, second := openAt(t, base, dir, "sub"), openAt(t, base, dir, "sub")
	open, err := first.Create("/dir/sub/a")
	check(t, err)
	defer open.Close()
	write(t, second, "/dir/sub/b", "second")
	_, err = open.WriteString("first")
	check(t, err)
	holds(t, first, "/dir/sub/b", "second")
	holds(t, second, "/dir/sub/a", "first")
	check(t, second.Remove("/dir/sub/b"))
	check(t, second.Close())
	holds(t, first, "/dir/sub/b", "nothing")
	check(t, first.Close())

	// What is kept stays so, even where no rule names it any more.
	later := openAt(t, base, dir)
	write(t, later, "/dir/sub/a", "later")
	pending(t, later, "/dir/sub/a")
	if names, _ := backend.Names(base, "/dir/sub"); len(names) != 1 {
		t.Errorf("the base has %v", names)
	}
}
