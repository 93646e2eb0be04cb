package state

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFindPassesOverRelativePaths(t *testing.T) {
	t.Setenv("HOME", "/h")
	t.Setenv("XDG_STATE_HOME", "here")
	t.Setenv("XDG_RUNTIME_DIR", "here")
	if d, err := Find(); err != nil || d.State != "/h/.local/state/mirage-mount" || !strings.HasPrefix(d.Runtime, "/tmp/mirage-mount-") {
		t.Errorf("got %+v, %v", d, err)
	}
	t.Setenv("HOME", "")
	if d, err := Find(); err == nil {
		t.Errorf("got %+v with no HOME", d)
	}
}

func TestTheRuntimeDirectoryMustBePrivate(t *testing.T) {
	d := Dirs{Runtime: filepath.Join(t.TempDir(), "run")}
	must(t, d.MakeRuntime())
	link := Dirs{Runtime: d.Runtime + "-link"}
	must(t, os.Symlink(d.Runtime, link.Runtime))
	if link.MakeRuntime() == nil {
		t.Error("a link was taken")
	}
	must(t, os.Chmod(d.Runtime, 0o777))
	if d.MakeRuntime() == nil {
		t.Error("a directory open to all was taken")
	}
}

func TestScratchIsRemovedAtCloseAndAfterACrash(t *testing.T) {
	d := Dirs{State: t.TempDir()}
	open := func() *Scratch {
		s, err := d.NewScratch()
		must(t, err)
		<-s.swept
		must(t, os.MkdirAll(filepath.Join(s.Dir, "sealed/inner"), 0o700))
		must(t, os.Chmod(filepath.Join(s.Dir, "sealed"), 0))
		return s
	}
	live, crashed := open(), open()
	crashed.lock.Close()
	must(t, open().Close())
	if entries, _ := os.ReadDir(filepath.Join(d.State, "scratch")); len(entries) != 1 || !strings.Contains(live.Dir, entries[0].Name()) {
		t.Errorf("left %v, of which only %s is in use", entries, live.Dir)
	}
	must(t, live.Close())
}

func TestWithdrawingLeavesASuccessorAlone(t *testing.T) {
	d := Dirs{State: t.TempDir()}
	first, err := d.Announce(Instance{Name: "first", Mountpoint: "/m"})
	must(t, err)
	second, err := d.Announce(Instance{Name: "second", Mountpoint: "/m"})
	must(t, err)
	must(t, first())
	must(t, d.Forget(Instance{Mountpoint: "/m"}))
	if list, err := d.Instances(); err != nil || len(list) != 1 || list[0].Name != "second" || list[0].State != Running {
		t.Errorf("got %+v, %v", list, err)
	}
	must(t, second())
}

func TestANameStaysInItsDirectory(t *testing.T) {
	for _, name := range []string{"", ".", "..", "a/b", "-x", "a\n", strings.Repeat("a", maxNameLength+1)} {
		if CheckName(name) == nil {
			t.Errorf("%q was taken", name)
		}
		must(t, CheckName(CleanName(name)+"x"))
	}
}

func TestOnlyAnOpenScreenCountsAsAnApprover(t *testing.T) {
	dirs := Dirs{Runtime: filepath.Join(t.TempDir(), "run")}
	interest := Interest{Name: "w", Only: true}
	withdraw, err := dirs.AnnounceApprover(interest)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dirs.Runtime, "killed"+approverSuffix), []byte(`{"name": "old"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if got := dirs.Approvers(); len(got) != 1 || got[0] != interest {
		t.Errorf("the approvers are %v", got)
	}
	withdraw()
	if left, err := os.ReadDir(dirs.Runtime); err != nil || len(left) > 0 {
		t.Errorf("%v is left (%v)", left, err)
	}
}
