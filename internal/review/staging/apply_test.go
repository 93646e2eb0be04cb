package staging

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

func inRAM(t *testing.T, pairs ...string) *fixture {
	base := ram.New(0)
	write(t, base, pairs...)
	return newFixture(t, base, t.TempDir())
}

func holds(t *testing.T, fsys afero.Fs, pairs ...string) {
	t.Helper()
	want := ram.New(0)
	write(t, want, pairs...)
	expect(t, "the tree", dump(t, fsys), dump(t, want))
}

func conflicts(err error) string {
	if conflict, ok := errors.AsType[*ConflictError](err); ok {
		return strings.Join(conflict.Paths, " ")
	}
	return fmt.Sprint(err)
}

func TestAConflictChangesNothing(t *testing.T) {
	f := inRAM(t, "/a", "old", "/b", "old")
	write(t, f.view, "/a", "ours", "/b", "ours", "/c", "ours")
	write(t, f.base, "/b", "host", "/c", "host")
	expect(t, "conflicts", conflicts(failure(f.Apply(Selection{}, ApplyOptions{}))), "b c")
	holds(t, f.base, "/a", "old", "/b", "host", "/c", "host")
	check(t, failure(f.Apply(Selection{Paths: []string{"/p/a"}}, ApplyOptions{})))
	expect(t, "conflicts after a partial apply", conflicts(failure(f.Apply(Selection{}, ApplyOptions{}))), "b c")
	check(t, failure(f.Apply(Selection{}, ApplyOptions{Force: true})))

	write(t, f.base, "/c", "later")
	expect(t, "conflicts of an undo", conflicts(failure(f.Undo(ApplyOptions{}))), "c")
	check(t, failure(f.Undo(ApplyOptions{Force: true})))
	holds(t, f.base, "/a", "ours", "/b", "host", "/c", "host")
	holds(t, f.view, "/a", "ours", "/b", "ours", "/c", "later")
	expect(t, "a second undo", fmt.Sprint(failure(f.Undo(ApplyOptions{}))), "there is no apply to undo")
}

func TestHiddenAndUnseenFilesStay(t *testing.T) {
	f := inRAM(t, "/d/a", "a", "/d/id.key", "secret", "/gone/b", "b")
	check(t, errors.Join(f.view.Rename("/d", "/e"), f.view.RemoveAll("/gone")))
	write(t, f.base, "/gone/unseen", "host")
	patch, err := f.Patch(t.Context(), Scope{All: true})
	check(t, err)
	expect(t, "the patch shows the hidden file", bytes.Contains(patch, []byte("key")), false)
	check(t, failure(f.Apply(Selection{}, ApplyOptions{Force: true})))
	holds(t, f.base, "/e/a", "a", "/d/id.key", "secret", "/gone/unseen", "host")
}

func TestNoLinkLeadsAnApplyOutside(t *testing.T) {
	outside, base := openDisk(t, t.TempDir()), openDisk(t, t.TempDir())
	write(t, outside, "/file", "outside")
	write(t, base, "/staged/file", "old", "/host/file", "old")
	f := newFixture(t, base, t.TempDir())
	check(t, errors.Join(f.view.RemoveAll("/staged"), f.view.SymlinkIfPossible(outside.Root(), "/staged")))
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	check(t, failure(f.Undo(ApplyOptions{})))
	write(t, f.view, "/host/file", "new")
	check(t, errors.Join(base.RemoveAll("/host"), base.SymlinkIfPossible(outside.Root(), "/host")))
	check(t, failure(f.Apply(Selection{}, ApplyOptions{Force: true})))
	holds(t, outside, "/file", "outside")
}

func TestAStagedFileDoesNotBecomeSetuid(t *testing.T) {
	f := inRAM(t, "/program", "")
	check(t, errors.Join(f.view.Chmod("/program", fs.ModeSetuid|0o755), failure(f.Apply(Selection{}, ApplyOptions{}))))
	expect(t, "the tree", dump(t, f.base), "\"/program\" -rwxr-xr-x \"\"\n")
}

func TestLinksAndXattrsAreApplied(t *testing.T) {
	base := ram.New(0)
	f := newFixture(t, base, t.TempDir())
	write(t, f.view, "/a", "one")
	check(t, errors.Join(f.view.Link("/a", "/b"), f.view.SetXattr("/a", "user.note", []byte("kept"), 0)))
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	write(t, base, "/a", "both")
	holds(t, base, "/a", "both", "/b", "both")
	note, err := base.GetXattr("/b", "user.note")
	check(t, err)
	expect(t, "the attribute", string(note), "kept")
}

func TestANewerJournalIsRefused(t *testing.T) {
	f := inRAM(t)
	check(t, errors.Join(f.Close(), os.WriteFile(f.dir+"/journal", []byte(`{"version":2}`), 0o600)))
	err := Recover(mounts.Mount{Prefix: "/p", FS: f.base}, f.dir)
	expect(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "upgrade mirage-mount"), true)
}

func TestChoices(t *testing.T) {
	f := inRAM(t, "/.git/HEAD", "old", "/d/a", "a", "/d/b", "b")
	write(t, f.view, "/.git/HEAD", "new", "/.git/index", "new")
	check(t, f.view.RemoveAll("/d"))
	for name, want := range map[string]string{"/p/.git/HEAD": "name it whole", "/p/typo": "nothing is staged at typo"} {
		for _, err := range []error{failure(f.Apply(Selection{Paths: []string{name}}, ApplyOptions{})), failure(f.Discard(Selection{Paths: []string{name}}))} {
			expect(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), want), true)
		}
	}
	check(t, failure(f.Discard(Selection{Paths: []string{"/p/d/a", "/p/.git"}})))
	holds(t, f.view, "/.git/HEAD", "old", "/d/a", "a")
}

func TestAnExactChoiceLeavesWhatLiesBeneath(t *testing.T) {
	f := inRAM(t, "/d/a", "old")
	write(t, f.view, "/d/a", "new", "/made/b", "new")
	check(t, f.view.Chmod("/d", 0o700))
	check(t, failure(f.Apply(Selection{Paths: []string{"/p/d"}, Exact: true}, ApplyOptions{})))
	expect(t, "the base", dump(t, f.base), "\"/d\" drwx------ \"\"\n\"/d/a\" -rw-r--r-- \"old\"\n")
	count, err := f.Discard(Selection{Paths: []string{"/p/made/b"}, Exact: true})
	check(t, err)
	expect(t, "the changes discarded, with the file's directory", count, 2)
}

func TestGitTakesThePatch(t *testing.T) {
	testenv.NeedPrograms(t, "git")
	base := openDisk(t, t.TempDir())
	write(t, base, "/text", "a\nb\nc", "/gone/file", "x\n", "/binary", "\x00old", "/tool", "t\n", "/link", "l\n", "/void", "", "/both", "file\n")
	f := newFixture(t, base, t.TempDir())
	v := f.view
	check(t, errors.Join(v.RemoveAll("/gone"), v.Chmod("/tool", 0o755), v.Remove("/link"), v.SymlinkIfPossible("text", "/link"), v.Remove("/void"), v.Remove("/both")))
	write(t, v, "/text", "a\r\nB\nc\n", "/binary", "\x00\x01 and enough varied text, which deflates badly, to fill a second line of the literal",
		"/odd \"\n\xff", "-- x\n", "/empty", "", "/both/inner", "dir\n", "/run.sh", "x\n")
	patch, err := f.Patch(t.Context(), Scope{})
	check(t, err)
	expect(t, "the flag comes first", strings.HasPrefix(string(patch), "# run.sh: can run outside the workspace, so look at it first\ndiff --git a/run.sh"), true)
	want := dump(t, v)
	git := exec.Command("sh", "-c", "umask 022; git apply")
	git.Dir, git.Stdin, git.Env = base.Root(), bytes.NewReader(patch), append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null")
	if out, err := git.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, out, patch)
	}
	expect(t, "the patched tree", dump(t, base), want)
}

func TestReportFoldsOnlyWhatTheRealFilesIgnore(t *testing.T) {
	f := inRAM(t, "/.gitignore", "# note\n/build/\n*.log\n!keep.log\n", "/src/.gitignore", "*.o\n", "/src/a.c", "1\n2\n")
	write(t, f.view, "/build/x/1", "", "/build/2", "", "/build/run.sh", "", "/a.log", "", "/keep.log", "", "/src/a.o", "", "/b.o", "",
		"/src/a.c", "1\n3\n4\n", "/new/.gitignore", "*\n", "/new/sly", "")
	r, err := f.Report(t.Context(), Scope{})
	check(t, err)
	lines := r.Notes()
	for _, file := range r.Files {
		lines = append(lines, fmt.Sprintf("%s %s +%d -%d", file.Kind, file.Path, file.Insertions, file.Deletions))
	}
	expect(t, "the report", strings.Join(lines, "\n"), `./: 1 change that git ignores
build/: 2 changes that git ignores
src/: 1 change that git ignores
A build/run.sh +0 -0
A b.o +0 -0
A keep.log +0 -0
A new/.gitignore +1 -0
A new/sly +0 -0
M src/a.c +2 -1`)
}
