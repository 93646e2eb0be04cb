package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

type capable interface {
	afero.Fs
	afero.Linker
	mounts.HardLinker
	mounts.FlagRenamer
}

func randomPath(r *rand.Rand) (name string) {
	for range 1 + r.IntN(2)*r.IntN(3) {
		name += "/" + []string{"a", "b", "c", "\xff"}[r.IntN(4)]
	}
	return name
}

// randomCall returns a call and its description.
func randomCall(r *rand.Rand, links bool) (string, func(capable) error) {
	a, b, text := randomPath(r), randomPath(r), fmt.Sprintln(r.IntN(100))
	mode := []fs.FileMode{0o700, 0o755, 0o750}[r.IntN(3)]
	calls := []func(capable) error{
		func(f capable) error { return f.Mkdir(a, mode) },
		func(f capable) error { return f.MkdirAll(a, mode) },
		func(f capable) error { return afero.WriteFile(f, a, []byte(text), 0o644) },
		func(f capable) error { return afero.WriteFile(f, a+"/a", []byte(text), 0o644) },
		func(f capable) error { return appendTo(f, a, text) },
		func(f capable) error { return f.Remove(a) },
		func(f capable) error { return f.RemoveAll(a + b) },
		func(f capable) error { return f.Rename(a, b) },
		func(f capable) error { return f.RenameWith(a, b, mounts.Exchange) },
		func(f capable) error { return f.Chmod(a, mode) },
		func(f capable) error { return f.SymlinkIfPossible(b, a) },
	}
	if links {
		calls = append(calls, func(f capable) error { return f.Link(a, b) }, func(f capable) error { return f.RemoveAll(a) })
	}
	i := r.IntN(len(calls))
	return fmt.Sprintf("call %d on %q, %q", i, a, b), calls[i]
}

func TestRandomCallsAgainstAPlainCopy(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 0))
			var base, plain capable = openDisk(t, t.TempDir()), openDisk(t, t.TempDir())
			if seed%2 == 0 {
				base = ram.New(0)
			}
			both := func(count int, other func() capable, links bool) {
				for range count {
					what, call := randomCall(r, links)
					expect(t, what, mounts.Errno(call(other())), mounts.Errno(call(plain)))
				}
			}
			both(40, func() capable { return base }, false)
			original, f := dump(t, base), newFixture(t, base, t.TempDir())
			both(15, func() capable { return f.view }, true)
			check(t, f.Snapshot("middle"))
			middle := dump(t, plain)
			f.reopen()
			both(25, func() capable { return f.view }, true)
			final := dump(t, plain)
			expect(t, "the view", dump(t, f.view), final)
			check(t, errors.Join(f.Snapshot("final"), f.Restore("middle")))
			expect(t, "the restored view", dump(t, f.view), middle)
			check(t, f.Restore("final"))
			expect(t, "the base", dump(t, base), original)
			applyAndUndo(f, r, original, final)
		})
	}
}

func applyAndUndo(f *fixture, r *rand.Rand, original, final string) {
	t := f.t
	changes, err := f.view.Changes()
	check(t, err)
	if len(changes) == 0 {
		expect(t, "an unchanged view", final, original)
		return
	}
	// A choice of one path is refused if a directory above it was a file.
	some := []string{"/p" + changes[r.IntN(len(changes))].Path}
	for _, paths := range [][]string{some, nil} {
		if _, err := f.choose(Selection{Paths: paths}, true); err != nil {
			continue
		}
		check(t, failure(f.Apply(Selection{Paths: paths}, ApplyOptions{})))
		expect(t, "the view after an apply", dump(t, f.view), final)
		if paths == nil {
			expect(t, "the applied base", dump(t, f.base), final)
		}
		f.reopen()
		check(t, failure(f.Undo(ApplyOptions{})))
		expect(t, "the base after an undo", dump(t, f.base), original)
		expect(t, "the view after an undo", dump(t, f.view), final)
	}
	_, _ = f.Discard(Selection{Paths: some}) // refused likewise
	rest := dump(t, f.view)
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	expect(t, "the base after a discard and an apply", dump(t, f.base), rest)
}

func appendTo(fsys afero.Fs, name, text string) error {
	f, err := fsys.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	return failure(f.WriteString(text))
}
