package vfs_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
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

func (exhausted) Flush() {}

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

func TestWithoutWatchesNothingIsTrusted(t *testing.T) {
	f := mount(t, setup{backend: (&unreliable{noWatches: true}).open, script: "mkdir d; echo first >d/f"})
	f.inside(survey)
	f.expect(survey, f.onHost("echo other line >d/f; touch new; set +e; "+survey+"; true"))
}

func TestAReplacedFileIsReadWholeOrNotAtAll(t *testing.T) {
	for want, pins := range map[string]int64{"old\n": 100, "": 0} {
		f := mount(t, setup{script: "echo old >f"})
		f.server.LimitPins(pins)
		f.inside("ls")
		file := must(os.Open(filepath.Join(f.mount, "f")))
		defer file.Close()
		f.onHost("echo newer >g; mv g f")
		if got, err := io.ReadAll(file); string(got) != want || errors.Is(err, syscall.ESTALE) != (pins == 0) {
			t.Errorf("with room for %d pins, a file that the host replaced reads %q, %v", pins, got, err)
		}
	}
}

func TestAFileThatWasReplacedUnannouncedIsFoundAgain(t *testing.T) {
	backend := &unreliable{}
	backend.deaf.Store(true)
	f := mount(t, setup{backend: backend.open, script: "echo old >f"})
	f.expect("ls; stat -c %s f", "f\n4")
	f.onHost("echo new >g; mv g f")
	f.eventually("cat f", "new")
}

func TestAReaderKeepsUpWithAFileThatIsBeingCreated(t *testing.T) {
	f := mount(t, setup{})
	writer := must(os.OpenFile(f.mount+"/log", os.O_WRONLY|os.O_CREATE, 0o644))
	defer writer.Close()
	reader := must(os.Open(f.mount + "/log"))
	defer reader.Close()
	done := make(chan struct{})
	var racing sync.WaitGroup
	racing.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				_, _ = reader.ReadAt(make([]byte, 1), 0) // it only has to bring the page back
			}
		}
	})
	defer racing.Wait()
	defer close(done)
	var want []byte
	for i := range 100 {
		line := fmt.Appendln(nil, i)
		want = append(want, line...)
		must(writer.Write(line))
		got := make([]byte, len(want)+1)
		if n, _ := reader.ReadAt(got, 0); !bytes.Equal(got[:n], want) {
			t.Fatalf("after write %d the file reads %q", i, got[:n])
		}
	}
}
