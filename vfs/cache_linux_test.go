package vfs_test

import (
	"errors"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/spf13/afero"

	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
)

const survey = `find . -mindepth 1 -printf '%P %y %m\n' | sort; grep -R . . 2>/dev/null | sort; ls -d missing new 2>&1`

var hostEdits = []string{
	"echo a much longer line >d/f",
	"echo s >d/f",
	"echo t >tmp; touch -r d/f tmp; mv tmp d/f",
	"cp -p d/f ../saved; echo u >d/f; touch -r ../saved d/f",
	"chmod 600 d/f",
	"echo new >new",
	"ln -sfn new link",
	"ln d/f d/hard",
	"echo both >d/hard",
	"mv d e",
	"rm -r e; mkdir e; echo again >e/f",
	"rm -r e new link; echo file >e",
}

func TestHostEditsShow(t *testing.T) {
	inBothModes(t, setup{script: "mkdir d; echo first >d/f; ln -s d/f link"}, func(f *fixture) {
		for _, edit := range hostEdits {
			f.inside(survey)
			f.eventually(survey, f.onHost(edit+"; set +e; "+survey+"; true"))
		}
	})
}

func TestCheckedModeReadsHostEditsAtOnce(t *testing.T) {
	// With notices withheld, only the open itself can find out.
	backend := &unreliable{}
	backend.deaf.Store(true)
	f := mount(t, setup{checked: true, backend: backend.open, script: "echo first >f"})
	for _, edit := range []string{"echo a much longer line >f", "echo s >f", "echo replaced >g; mv g f"} {
		f.inside("cat f")
		f.expect("cat f", f.onHost(edit+"; cat f"))
	}
}

func TestChangesThroughAnotherViewShowAtOnce(t *testing.T) {
	inBothModes(t, setup{backend: inRAM}, func(f *fixture) {
		for _, step := range []struct {
			change func() error
			want   string
		}{
			{func() error { return afero.WriteFile(f.view, "/f", []byte("one"), 0o644) }, "f one"},
			{func() error { return afero.WriteFile(f.view, "/f", []byte("two"), 0o644) }, "f two"},
			{func() error { return f.view.Rename("/f", "/g") }, "g two"},
			{func() error { return f.view.Remove("/g") }, ""},
		} {
			f.inside("ls; cat f g")
			if err := step.change(); err != nil {
				f.Fatal(err)
			}
			f.expect("echo $(ls; cat f g 2>/dev/null)", step.want)
		}
	})
}

// unreliable is a disk whose notices can be lost, or whose watches can run out.
type unreliable struct {
	*disk.FS
	deaf      atomic.Bool
	noWatches bool
	notify    func(mounts.Notice)
}

func (u *unreliable) open(host string) afero.Fs {
	u.FS = must(disk.Open(host))
	return u
}

func (u *unreliable) Watch(notify func(mounts.Notice)) (mounts.Watcher, error) {
	u.notify = notify
	watcher, err := u.FS.Watch(func(n mounts.Notice) {
		if !u.deaf.Load() {
			notify(n)
		}
	})
	if u.noWatches {
		return exhausted{watcher}, err
	}
	return watcher, err
}

type exhausted struct{ mounts.Watcher }

func (exhausted) Add(string) (mounts.WatchID, error) { return 0, syscall.ENOSPC }

func TestLostNoticesDropEverything(t *testing.T) {
	backend := &unreliable{}
	backend.deaf.Store(true)
	f := mount(t, setup{backend: backend.open, script: "mkdir d; echo first >d/f; echo x >gone"})
	f.inside(survey)
	stale := f.inside(survey)
	want := f.onHost("echo other >d/f; rm gone; touch new; set +e; " + survey + "; true")
	f.expect(survey, stale)
	backend.notify(mounts.Notice{Kind: mounts.NoticesLost})
	f.eventually(survey, want)
}

func TestWithoutWatchesCachesExpire(t *testing.T) {
	f := mount(t, setup{backend: (&unreliable{noWatches: true}).open, script: "mkdir d; echo first >d/f"})
	f.inside(survey)
	f.eventually(survey, f.onHost("echo other line >d/f; touch new; set +e; "+survey+"; true"))
}

func TestReplacedFileIsNeverReadThroughTheOldOne(t *testing.T) {
	f := mount(t, setup{script: "echo old >f"})
	file := must(os.Open(filepath.Join(f.mount, "f")))
	defer file.Close()
	f.onHost("echo new >g; mv g f")
	if _, err := file.Read(make([]byte, 4)); !errors.Is(err, syscall.ESTALE) {
		t.Errorf("reading a file that the host replaced: %v, want ESTALE", err)
	}
}

// Request counts do not depend on noise, so they hold the speed in place.
func TestRequestCounts(t *testing.T) {
	f := mount(t, setup{script: `mkdir -p d{1..5}; for d in d*; do for i in {1..20}; do echo text >$d/$i; done; done; tar cf ../t.tar .`})
	const walk = "grep -r text . ; find . -ls; cat missing"
	f.inside(walk)
	f.inside(walk)
	warm := f.requestsOf(walk)
	delete(warm, "STATFS") // which find asks for, and the kernel never caches
	delete(warm, "IOCTL")
	if len(warm) > 0 {
		t.Errorf("a warm walk made requests: %v", warm)
	}

	var total uint64
	untar := f.requestsOf(`mkdir new; tar xf "$HOST/../t.tar" --no-same-owner --no-same-permissions -C new`)
	for _, n := range untar {
		total += n
	}
	t.Log(untar)
	if total > 6*106 {
		t.Errorf("unpacking 106 entries made %d requests: %v", total, untar)
	}
}
