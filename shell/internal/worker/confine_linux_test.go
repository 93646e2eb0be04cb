package worker

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
	"github.com/mirage-mount/mirage-mount/internal/base/seccomp"
)

// again runs the test in a process of its own, since confinement cannot be undone.
func again(t *testing.T, env ...string) {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), env...)
	cmd.ExtraFiles = []*os.File{nil, os.Stdin}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withoutCall makes this thread, and what it starts, see a kernel that lacks the call.
func withoutCall(t *testing.T, call uint32) {
	runtime.LockOSThread()
	filter, err := seccomp.Filter(seccomp.Allow, seccomp.Among(seccomp.Lack, call))
	must(t, err)
	must(t, unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
	_, err = seccomp.Install(filter, 0)
	must(t, err)
}

func TestConfinedProcessReachesNothingEvenWithoutLandlock(t *testing.T) {
	if dir := os.Getenv("CONFINED_DIR"); dir != "" {
		tryConfined(t, dir, os.Getenv("CONFINED_ADDRESS"))
		return
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "file"), nil, 0o666))
	port, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer port.Close()
	withoutCall(t, unix.SYS_LANDLOCK_CREATE_RULESET)
	again(t, "CONFINED_DIR="+dir, "CONFINED_ADDRESS="+port.Addr().String())
}

func tryConfined(t *testing.T, dir, address string) {
	file := filepath.Join(dir, "file")
	started, confined, onOlderThread := make(chan bool), make(chan bool), make(chan error)
	go func() {
		runtime.LockOSThread()
		close(started)
		<-confined
		onOlderThread <- os.Chmod(file, 0o600)
	}()
	<-started
	must(t, confine())
	close(confined)
	second := func(_ any, err error) error { return err }
	for attempt, err := range map[string]error{
		"read": second(os.ReadFile(file)), "stat": second(os.Stat(file)), "remove": os.Remove(file),
		"create": os.WriteFile(file+".new", nil, 0o666), "chmod": <-onOlderThread,
		"TCP": second(net.Dial("tcp", address)), "UDP": second(net.Dial("udp", address)),
		"Unix socket": second(net.Listen("unix", file+".sock")),
		"signal":      syscall.Kill(os.Getppid(), 0), "signal to a thread": syscall.Tgkill(os.Getppid(), os.Getppid(), 0),
		"another's limits": unix.Prlimit(os.Getppid(), unix.RLIMIT_CORE, nil, new(unix.Rlimit)),
		"SIGIO":            second(unix.FcntlInt(2, unix.F_SETOWN, os.Getppid())),
		"fork":             second(syscall.ForkExec(file, nil, nil)),
	} {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s gives %v", attempt, err)
		}
	}
	if syscall.Close(reexec.WorkerSocket+1) == nil {
		t.Error("an inherited descriptor is still open")
	}
	if !t.Failed() {
		syscall.Exit(0) // a coverage report could not be written
	}
}

func TestWorkerRefusesToStartWithoutSeccomp(t *testing.T) {
	withoutCall(t, unix.SYS_SECCOMP)
	p, err := Start(1 << 30)
	must(t, err)
	defer p.Kill()
	if death := p.Wait(); !strings.Contains(death.Cause, "runs no line unconfined: cannot install a seccomp filter") {
		t.Errorf("the worker ended with %q", death.Cause)
	}
}
