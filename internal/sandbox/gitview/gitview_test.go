package gitview_test

import (
	"bytes"
	"crypto"
	"crypto/sha1"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/git/history"
	"github.com/mirage-mount/mirage-mount/internal/git/object"
	"github.com/mirage-mount/mirage-mount/internal/git/pack"
	"github.com/mirage-mount/mirage-mount/internal/sandbox/gitview"
	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testgit"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/mountstest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a directory in which files called secret are hidden.
type fixture struct {
	t          *testing.T
	dir, state string
	// judged counts the names that were put to the rules.
	judged atomic.Int64
}

func newFixture(t *testing.T, script string) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	f := &fixture{t: t, dir: dir, state: t.TempDir()}
	f.sh(script)
	return f
}

func (f *fixture) sh(script string) string { return testgit.System(f.t).Sh(f.t, f.dir, script) }

func (f *fixture) open() (*gitview.Set, *gitview.FS) {
	base, err := disk.Open(f.dir)
	check(f.t, err)
	set := gitview.New(gitview.Options{Project: f.dir, Dirs: state.Dirs{State: f.state}})
	view := set.Over(f.dir, base)
	set.SetRules(gitview.Rules{ID: "secret", Judge: func(name string, dir bool) history.Cover {
		if f.judged.Add(1); !dir && path.Base(name) == "secret" {
			return history.Firm
		}
		return 0
	}})
	f.t.Cleanup(func() { check(f.t, errors.Join(set.Close(), base.Close())) })
	return set, view
}

func (f *fixture) loose(revision string) string {
	id := f.sh("git rev-parse " + revision)
	return "/.git/objects/" + id[:2] + "/" + id[2:]
}

const withSecret = "git init -q; echo 0123456789 >secret; echo a >a; git add .; git commit -qm one\n"

func TestOrdinaryPathsAreTheDisks(t *testing.T) {
	mountstest.Run(t, func(t *testing.T) afero.Fs {
		_, view := newFixture(t, "true").open()
		return mountstest.Fill(t, view)
	}, nil)
}

// A method that the disk gains must be given to the view, or it is lost to every workspace.
func TestTheViewHasEveryMethodOfTheDisk(t *testing.T) {
	f := newFixture(t, "touch file")
	_, view := f.open()
	base, err := disk.Open(f.dir)
	check(t, err)
	defer base.Close()
	parts := func(files afero.Fs) []any {
		file, err := files.OpenFile("/file", os.O_RDWR, 0)
		check(t, err)
		t.Cleanup(func() { file.Close() })
		all := []any{files, file}
		if watchable, ok := files.(mounts.Watchable); ok {
			if watcher, err := watchable.Watch(func(mounts.Notice) {}); err == nil {
				t.Cleanup(func() { watcher.Close() })
				all = append(all, watcher)
			}
		}
		return all
	}
	ours := parts(view)
	for i, theirs := range parts(base) {
		for method := range reflect.TypeOf(theirs).Methods() {
			if _, ok := reflect.TypeOf(ours[i]).MethodByName(method.Name); !ok && (i > 0 || method.Name != "Close") {
				t.Errorf("%T lacks %s", ours[i], method.Name)
			}
		}
	}
}

func TestOnlyWhatIsNewIsRead(t *testing.T) {
	f := newFixture(t, withSecret+`for i in $(seq 300); do printf 'commit refs/heads/long\ncommitter t <t@example.com> 1 +0000\ndata 0\nM 644 inline f%d\ndata 3\n%03d\n' $i $i; done | git fast-import --quiet`)
	read := func(name string) int64 {
		set, view := f.open()
		f.judged.Store(0)
		_, err := view.Stat(name)
		check(t, errors.Join(err, set.Close()))
		return f.judged.Load()
	}
	if judged := read("/a"); judged != 0 {
		t.Errorf("a working file took %d verdicts", judged)
	}
	if judged := read(f.loose("HEAD")); judged < 300 {
		t.Errorf("the first object took only %d verdicts", judged)
	}
	f.sh("echo b >a; git commit -qam two; git gc -q; echo c >a; git commit -qam three")
	if judged := read(f.loose("HEAD")); judged > 20 {
		t.Errorf("two more commits and a repack took %d verdicts", judged)
	}
}

func TestADeltaAgainstAHiddenBlobIsRefused(t *testing.T) {
	f := newFixture(t, withSecret)
	_, view := f.open()
	hidden, _ := object.ParseID(f.sh("git rev-parse HEAD:secret"))
	copyTen := []byte{11, 10, 0x90, 10}
	body := slices.Concat([]byte("PACK\x00\x00\x00\x02\x00\x00\x00\x01"), []byte{7<<4 | byte(len(copyTen))}, []byte(hidden), object.Stored(copyTen))
	sum := sha1.Sum(body)
	index := pack.EncodeIndex([]pack.Listed{{ID: object.Sum(crypto.SHA1, object.Blob, []byte("any")), Offset: 12}}, sum[:], crypto.SHA1)

	check(t, afero.WriteFile(view, "/.git/objects/pack/pack-thin.pack", append(body, sum[:]...), 0o444))
	check(t, afero.WriteFile(view, "/.git/objects/pack/tmp_idx", index, 0o444))
	if err := view.Rename("/.git/objects/pack/tmp_idx", "/.git/objects/pack/pack-thin.idx"); !errors.Is(err, pack.ErrThin) {
		t.Errorf("the pack met %v", err)
	}
	if left := f.sh("ls -A .git/objects/pack"); left != "" {
		t.Errorf("the host has %s", left)
	}
}

func TestAFileThatStaysOpenCannotChangeWhatLanded(t *testing.T) {
	f := newFixture(t, withSecret)
	_, view := f.open()
	content := []byte("new")
	id := object.Sum(crypto.SHA1, object.Blob, content).String()
	index, err := afero.ReadFile(view, "/.git/index")
	check(t, err)
	check(t, view.MkdirAll("/.git/objects/"+id[:2], 0o755))
	for name, data := range map[string][]byte{"/.git/objects/" + id[:2] + "/" + id[2:]: object.EncodeLoose(object.Blob, content), "/.git/index": index} {
		file, err := view.Create(name + ".lock")
		check(t, err)
		_, err = file.Write(data)
		check(t, errors.Join(err, view.Rename(name+".lock", name)))
		_, err = file.WriteAt([]byte("spoilt"), 0)
		check(t, errors.Join(err, file.Close()))
	}
	if got := f.sh("git fsck --no-dangling; git ls-files -t; git cat-file blob " + id); got != "H a\nH secret\nnew" {
		t.Errorf("the host has %q", got)
	}
}

func TestAFileWrittenInPlaceIsTranslatedToo(t *testing.T) {
	f := newFixture(t, withSecret)
	_, view := f.open()
	const look = "cat .git/config; git ls-files -t; ls .git/info"
	before := f.sh(look)
	for _, name := range []string{"/.git/index", "/.git/config", "/.git/info/sparse-checkout"} {
		shown, err := afero.ReadFile(view, name)
		check(t, err)
		if onHost, _ := os.ReadFile(f.dir + name); bytes.Equal(shown, onHost) {
			t.Errorf("%s is shown as it is", name)
		}
		check(t, afero.WriteFile(view, name, shown, 0o644))
		if err := view.Link(name, "/second"); !errors.Is(err, syscall.EXDEV) {
			t.Errorf("a link to %s: %v", name, err)
		}
	}
	if after := f.sh(look); after != before {
		t.Errorf("the host has\n%s\nwant\n%s", after, before)
	}
}

func TestThePatchOfAStoppedRebaseIsRefused(t *testing.T) {
	for file, refused := range map[string]bool{"secret": true, "a": false} {
		f := newFixture(t, withSecret+"git branch base; echo x >"+file+"; git commit -qam x; git switch -q base; echo y >"+file+"; git commit -qam y; ! git rebase -q - >/dev/null")
		_, view := f.open()
		_, err := afero.ReadFile(view, "/.git/rebase-merge/patch")
		moveErr := view.Rename("/.git/rebase-merge/patch", "/patch")
		if errors.Is(err, fs.ErrPermission) != refused || (moveErr != nil) != refused {
			t.Errorf("a patch of %s: %v, %v", file, err, moveErr)
		}
	}
}

func TestOddNamesAreLeftOutOfTheCheckout(t *testing.T) {
	f := newFixture(t, "git init -q; for dir in 'a *' '#!é' 'x\ny' 'b[c]\\'; do mkdir \"$dir\"; echo \"$dir\" >\"$dir/secret\"; done; mkdir 'a b'; echo >'a b/secrets'; git add .; git commit -qm one")
	_, view := f.open()
	patterns, err := afero.ReadFile(view, "/.git/info/sparse-checkout")
	check(t, errors.Join(err, afero.WriteFile(view, "/.git/info/sparse-checkout", append(patterns, "own\n"...), 0o644)))
	if onHost := f.sh("cat .git/info/sparse-checkout"); onHost != "own" {
		t.Errorf("the host's patterns are %q", onHost)
	}
	check(t, os.WriteFile(f.dir+"/.git/info/sparse-checkout", patterns, 0o644))
	if bits := f.sh("git -c core.sparseCheckout=true read-tree -mu HEAD; git ls-files -t | cut -c1 | sort"); strings.Join(strings.Fields(bits), "") != "HSSSS" {
		t.Errorf("the bits are %q under\n%s", bits, patterns)
	}
}

func TestADirectoryThatIsOnlyCalledObjectsIsOrdinary(t *testing.T) {
	f := newFixture(t, "mkdir -p objects/pack objects/info objects/ab; touch objects/pack/go.pack")
	_, view := f.open()
	check(t, errors.Join(afero.WriteFile(view, "/objects/ab/file", nil, 0o644), view.Remove("/objects/pack/go.pack")))
	if got := f.sh("find objects -type f"); got != "objects/ab/file" {
		t.Errorf("the host has %q", got)
	}
}
