package staging

import (
	"os"
	"testing"

	"github.com/spf13/afero"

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
