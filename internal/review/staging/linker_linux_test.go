package staging

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
)

// blobs returns the inode numbers of the stage's content.
func (f *fixture) blobs() map[uint64]bool {
	store := openDisk(f.t, f.layers[0].dir)
	entries, err := afero.ReadDir(store, "/blobs")
	check(f.t, err)
	numbers := map[uint64]bool{}
	for _, e := range entries {
		numbers[f.inode(store, "/blobs/"+e.Name())] = true
	}
	return numbers
}

func (f *fixture) inode(fsys afero.Fs, name string) uint64 {
	attr, err := lstat(fsys, name)
	check(f.t, err)
	return attr.Ino
}

func TestApplyLinksOnlyContentThatNothingElseNeeds(t *testing.T) {
	f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
	write(t, f.view, "/in-snapshot", "1")
	check(t, f.view.Snapshot("s"))
	write(t, f.view, "/plain", "2", "/open", "3", "/twice", "4", "/read-only", "5")
	check(t, f.view.Chmod("/plain", 0o750))
	check(t, f.view.Chmod("/read-only", 0o444))
	check(t, f.view.Link("/twice", "/kept"))
	open, err := f.view.Open("/open")
	check(t, err)
	defer open.Close()

	staged := f.blobs()
	linked := map[string]bool{"/plain": true, "/in-snapshot": false, "/open": false, "/twice": false, "/read-only": false}
	var names []string
	for name := range linked {
		names = append(names, "/p"+name)
	}
	check(t, failure(f.Apply(Selection{Paths: names}, ApplyOptions{})))
	for name, want := range linked {
		expect(t, name+" is linked", staged[f.inode(f.base, name)], want)
	}
	plain, err := lstat(f.base, "/plain")
	check(t, err)
	expect(t, "mode", plain.Mode, 0o750)
	expect(t, "names", plain.Nlink, 1)
}

func TestApplyCopiesIntoADirectoryThatPassesOnItsGroup(t *testing.T) {
	f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
	check(t, f.base.Chmod("/", 0o755|os.ModeSetgid))
	write(t, f.view, "/new", "1")
	staged := f.blobs()
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	expect(t, "linked", staged[f.inode(f.base, "/new")], false)
}

func TestReleasedContentIsNeverWrittenAgain(t *testing.T) {
	f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
	write(t, f.view, "/file", "first")
	taken := t.TempDir() + "/taken"
	check(t, f.view.Freeze(func(e stage.Editor) error {
		dir, fileOf, err := e.Release()
		if err != nil {
			return err
		}
		return os.Link(dir+"/"+fileOf("/file"), taken)
	}))
	f.reopen()
	write(t, f.view, "/file", "second")
	content, err := os.ReadFile(taken)
	check(t, err)
	expect(t, "the taken file", string(content), "first")
}

// A meddled backend lets the host act after each rename.
type meddled struct {
	*disk.FS
	after func(to string) error
}

func (m meddled) RenameWith(from, to string, flags mounts.RenameFlags) error {
	if err := m.FS.RenameWith(from, to, flags); err != nil {
		return err
	}
	return m.after(to)
}

func TestAFileLeftToTheHostIsNoLongerTheStages(t *testing.T) {
	for what, takenBack := range map[string]bool{"taken back": true, "stuck": false} {
		t.Run(what, func(t *testing.T) {
			base := openDisk(t, t.TempDir())
			write(t, base, "/gone", "old")
			placed := false
			f := newFixture(t, meddled{base, func(to string) error {
				if to == "/file" {
					placed = true
					return errors.Join(base.Rename("/file", "/moved"), syscall.EIO)
				}
				if placed && !takenBack {
					return syscall.EIO
				}
				return nil
			}}, t.TempDir())
			write(t, f.view, "/file", "staged")
			check(t, f.view.Remove("/gone"))
			expect(t, "the apply", mounts.Errno(failure(f.Apply(Selection{}, ApplyOptions{}))), syscall.EIO)

			if !takenBack {
				check(t, f.view.Snapshot("s"))
			}
			write(t, base, "/moved", "the host's")
			if !takenBack {
				check(t, f.view.Restore("s"))
			}
			content, err := afero.ReadFile(f.view, "/file")
			check(t, err)
			expect(t, "the staged file", string(content), "staged")
		})
	}
}

func TestApplyCopiesWhatALinkWouldGetWrong(t *testing.T) {
	for what, prepare := range map[string]func(f *fixture) error{
		"an attribute": func(f *fixture) error { return f.view.SetXattr("/new", "user.a", []byte("b"), 0) },
		"set-user-ID":  func(f *fixture) error { return f.view.Chmod("/new", 0o755|os.ModeSetuid) },
		"an owner":     func(f *fixture) error { return f.view.Chown("/new", os.Geteuid()+1, -1) },
		"a group":      func(f *fixture) error { return f.view.Chown("/new", -1, os.Getegid()+1) },
		"a stage that passes on its group": func(f *fixture) error {
			return os.Chmod(f.layers[0].dir+"/blobs", 0o700|os.ModeSetgid)
		},
		"a third name": func(f *fixture) error {
			blobs, err := filepath.Glob(f.layers[0].dir + "/blobs/*")
			check(f.t, err)
			return os.Link(blobs[0], f.t.TempDir()+"/third")
		},
	} {
		t.Run(what, func(t *testing.T) {
			f := newFixture(t, openDisk(t, t.TempDir()), t.TempDir())
			write(t, f.view, "/new", "1")
			check(t, prepare(f))
			staged := f.blobs()
			check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
			expect(t, "linked", staged[f.inode(f.base, "/new")], false)
		})
	}
}

func TestApplyCopiesIntoADirectoryThatPassesOnAnAccessList(t *testing.T) {
	// The kernel's form of u::rwx,g::---,o::---.
	const private = "\x02\x00\x00\x00" + "\x01\x00\x07\x00\xff\xff\xff\xff" + "\x04\x00\x00\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	dir := t.TempDir()
	if err := syscall.Setxattr(dir, "system.posix_acl_default", []byte(private), 0); err != nil {
		t.Skipf("the filesystem has no access lists: %v", err)
	}
	f := newFixture(t, openDisk(t, dir), t.TempDir())
	write(t, f.view, "/new", "1")
	staged := f.blobs()
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	expect(t, "linked", staged[f.inode(f.base, "/new")], false)
}
