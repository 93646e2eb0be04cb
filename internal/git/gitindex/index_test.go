package gitindex

import (
	"bytes"
	"crypto"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func shell(t testing.TB, dir, script string) string {
	t.Helper()
	testenv.NeedPrograms(t, "git")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return string(output)
}

func newRepo(t testing.TB, format string) string {
	dir := t.TempDir()
	long := strings.Repeat("long", 50)
	shell(t, dir, `git init -q --object-format=`+format+`
		mkdir -p d/`+long+`; for f in a ab abc abcd abcde abcdef abcdefg abcdefgh d.x d/`+long+`/f e; do echo "$f" >"$f"; done
		ln -s a link; git add -A; git -c user.name=T -c user.email=t@example.com commit -qm first`)
	return dir
}

func indexAt(t *testing.T, dir string) *Index {
	t.Helper()
	repo, ok := Find(afero.NewOsFs(), dir)
	index, err := repo.Index()
	if !ok || err != nil {
		t.Fatalf("found %v: %v", ok, err)
	}
	return index
}

func TestIndexAgreesWithGit(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		dir := newRepo(t, format)
		for _, change := range []string{"--index-version 2", "--skip-worktree ab", "--index-version 4"} {
			want := shell(t, dir, "git update-index "+change+"; git ls-files -s -t")
			index, got := indexAt(t, filepath.Join(dir, "d")), ""
			for _, e := range index.Entries {
				tag := map[bool]string{true: "S", false: "H"}[e.SkipWorktree]
				got += fmt.Sprintf("%s %o %x %d\t%s\n", tag, e.Mode, e.ID, e.Stage, e.Path)
			}
			if got != want {
				t.Errorf("%s %s:\n got %s\nwant %s", format, change, got, want)
			}
			if found := index.Lookup("abc"); len(found) != 1 || !bytes.Equal(found[0].ID, index.BlobID([]byte("abc\n"))) {
				t.Errorf("%s: abc is %+v", format, found)
			}
			if len(index.Lookup("d")) > 0 || !index.HasBeneath("d") || index.HasBeneath("a") {
				t.Error("a directory and a file were confused")
			}
		}
	}
}

func TestALinkedWorktreeHasItsOwnIndex(t *testing.T) {
	dir := newRepo(t, "sha256")
	shell(t, dir, "git worktree add -q w; cd w; git rm -q a")
	for _, pointer := range []string{"as git wrote it", "gitdir: /gone/mountpoint/.git/worktrees/w"} {
		if index := indexAt(t, filepath.Join(dir, "w")); len(index.Lookup("a")) > 0 || len(index.Lookup("ab")) != 1 {
			t.Errorf("%s: got %+v", pointer, index.Entries)
		}
		shell(t, dir, "echo 'gitdir: /gone/mountpoint/.git/worktrees/w' >w/.git")
	}
}

func TestWhatCannotBeReadIsAnError(t *testing.T) {
	dir := newRepo(t, "sha1")
	repo, _ := At(afero.NewOsFs(), dir)
	for _, script := range []string{"git update-index --split-index; mv .git/sharedindex.* ..", "rm .git/index; git add -A; truncate -s 200 .git/index", "rm .git/index; mkfifo .git/index"} {
		shell(t, dir, script)
		if _, err := repo.Index(); err == nil {
			t.Errorf("%s: no error", script)
		}
	}
}

func FuzzParse(f *testing.F) {
	dir := newRepo(f, "sha1")
	for _, version := range []string{"2", "4"} {
		data := []byte(shell(f, dir, "git update-index --index-version "+version+"; cat .git/index"))
		for end := len(data); end > 0; end -= 61 {
			f.Add(data[:end])
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if index, err := Parse(data, crypto.SHA1); err == nil && len(index.Entries)*statSize > len(data) {
			t.Errorf("%d entries from %d bytes", len(index.Entries), len(data))
		}
	})
}
