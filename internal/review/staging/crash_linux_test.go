package staging

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/ram"
)

// A faulty backend asks fault before each of the calls that a job makes most.
type faulty struct {
	*disk.FS
	fault func() error
}

func (f faulty) Stat(name string) (fs.FileInfo, error) {
	if err := f.fault(); err != nil {
		return nil, err
	}
	return f.FS.Stat(name)
}

func (f faulty) RenameWith(from, to string, flags mounts.RenameFlags) error {
	if err := f.fault(); err != nil {
		return err
	}
	return f.FS.RenameWith(from, to, flags)
}

func (f faulty) RemoveAll(name string) error {
	if err := f.fault(); err != nil {
		return err
	}
	return f.FS.RemoveAll(name)
}

// failAt returns a fault that strikes at the given call, once, and then leaves *left negative.
func failAt(left *int, strike func() error) func() error {
	var mu sync.Mutex
	return func() error {
		mu.Lock()
		defer mu.Unlock()
		if *left--; *left == -1 {
			return strike()
		}
		return nil
	}
}

func fillBase(t *testing.T, base afero.Fs) {
	write(t, base, "/changed", "old", "/gone/file", "old")
}

func stageChanges(t *testing.T, view afero.Fs) {
	check(t, view.RemoveAll("/gone"))
	write(t, view, "/changed", "new", "/made/file", "new")
}

func trees(t *testing.T) (before, after string) {
	model := ram.New(0)
	fillBase(t, model)
	before = dump(t, model)
	stageChanges(t, model)
	return before, dump(t, model)
}

// TestMainOfVictim is the process that TestKilledAtEveryStep kills. It prints each thing
// that was acknowledged.
func TestMainOfVictim(t *testing.T) {
	args := strings.Split(os.Getenv("STAGING_VICTIM"), "\n")
	if len(args) != 3 {
		t.Skip("it runs only as another test's child")
	}
	left, err := strconv.Atoi(args[2])
	check(t, err)
	f := newFixture(t, faulty{openDisk(t, args[0]), failAt(&left, func() error { return syscall.Kill(os.Getpid(), syscall.SIGKILL) })}, args[1])
	stageChanges(t, f.view)
	fmt.Println("staged")
	check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
	fmt.Println("applied")
	check(t, failure(f.Undo(ApplyOptions{})))
}

func TestKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	before, after := trees(t)
	for step, killed := 0, true; killed; step++ {
		base, dir := openDisk(t, t.TempDir()), t.TempDir()
		fillBase(t, base)
		victim := exec.Command(os.Args[0], "-test.run=^TestMainOfVictim$")
		victim.Env = append(os.Environ(), fmt.Sprintf("STAGING_VICTIM=%s\n%s\n%d", base.Root(), dir, step))
		said, err := victim.Output()
		if killed = err != nil; killed && victim.ProcessState.Exited() || !killed && step < 50 {
			t.Fatalf("step %d: %v: %s", step, err, said)
		}
		f, what := newFixture(t, base, dir), fmt.Sprintf("killed at step %d after %q", step, said)
		if !strings.Contains(string(said), "staged") {
			expect(t, what, dump(t, base), before)
			stageChanges(t, f.view)
		}
		checkWhole(f, what, before, after)
	}
}

// checkWhole checks that the base is all old or all new, and that the work can go on.
func checkWhole(f *fixture, what, before, after string) {
	t := f.t
	t.Helper()
	expect(t, what+", the view", dump(t, f.view), after)
	if dump(t, f.base) != after {
		expect(t, what+", the base", dump(t, f.base), before)
		check(t, failure(f.Apply(Selection{}, ApplyOptions{})))
		expect(t, what+", the applied base", dump(t, f.base), after)
	}
	check(t, failure(f.Undo(ApplyOptions{})))
	expect(t, what+", the base after an undo", dump(t, f.base), before)
	check(t, f.Close())
}

func TestAFailureAtEveryStep(t *testing.T) {
	t.Parallel()
	before, after := trees(t)
	for step, struck := 0, true; struck; step++ {
		base, left := openDisk(t, t.TempDir()), -1
		fillBase(t, base)
		f := newFixture(t, faulty{base, failAt(&left, func() error { return syscall.EIO })}, t.TempDir())
		stageChanges(t, f.view)
		left = step
		_, err := f.Apply(Selection{}, ApplyOptions{})
		struck, left = left < 0, -1
		f.reopen()
		checkWhole(f, fmt.Sprintf("failed at step %d with %v", step, err), before, after)
	}
}

func TestAFullProjectChangesNothing(t *testing.T) {
	base := ram.New(64 << 10)
	fillBase(t, base)
	f, before := newFixture(t, base, t.TempDir()), dump(t, base)
	write(t, f.view, "/changed", "new", "/large", strings.Repeat("x", 100<<10))
	staged := dump(t, f.view)
	expect(t, "the error", mounts.Errno(failure(f.Apply(Selection{}, ApplyOptions{}))), syscall.ENOSPC)
	expect(t, "the base", dump(t, base), before)
	expect(t, "the view", dump(t, f.view), staged)
}

func TestAFullDiskLosesNothing(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=128k"); err != nil {
		testenv.NeedPrograms(t, "unshare")
		if os.Getenv("STAGING_UNSHARED") != "" {
			testenv.Missing(t, "a small tmpfs cannot be mounted: %v", err)
		}
		if out, err := exec.Command("unshare", "-Urm", "true").CombinedOutput(); err != nil {
			testenv.Missing(t, "user namespaces are not available: %s", out)
		}
		again := exec.Command("unshare", "-Urm", os.Args[0], "-test.run=^"+t.Name()+"$")
		again.Env = append(os.Environ(), "STAGING_UNSHARED=1")
		if out, err := again.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	base, model := ram.New(0), ram.New(0)
	for _, fsys := range []afero.Fs{base, model} {
		write(t, fsys, "/large", strings.Repeat("x", 200<<10))
	}
	f := newFixture(t, base, dir)
	expect(t, "a copy that does not fit", mounts.Errno(appendTo(f.view, "/large", "more")), syscall.ENOSPC)
	var err error
	for i := 0; err == nil; i++ {
		if err = f.view.Mkdir(fmt.Sprint("/", i), 0o755); err == nil {
			check(t, model.Mkdir(fmt.Sprint("/", i), 0o755))
		}
	}
	expect(t, "the error", errors.Is(err, syscall.ENOSPC), true)
	expect(t, "an apply", mounts.Errno(failure(f.Apply(Selection{}, ApplyOptions{}))), syscall.ENOSPC)
	f.reopen()
	expect(t, "the view", dump(t, f.view) == dump(t, model), true)
}
