package worker

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"

	"github.com/mirage-mount/mirage-mount/internal/base/reexec"
)

// The test starts itself again, since confinement cannot be undone.
func TestConfinedProcessReachesNoFileOrPort(t *testing.T) {
	const withTCP = 4
	if abi, err := llsyscall.LandlockGetABIVersion(); err != nil || abi < withTCP {
		testenv.Missing(t, "this kernel has no Landlock that covers TCP")
	}
	if file := os.Getenv("CONFINED_FILE"); file != "" {
		tryConfined(t, file, os.Getenv("CONFINED_ADDRESS"))
		return
	}
	file := filepath.Join(t.TempDir(), "file")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err := errors.Join(err, os.WriteFile(file, nil, 0o666)); err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "CONFINED_FILE="+file, "CONFINED_ADDRESS="+listener.Addr().String())
	cmd.ExtraFiles = []*os.File{nil, os.Stdin}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func tryConfined(t *testing.T, file, address string) {
	if err := confine(); err != nil {
		t.Fatal(err)
	}
	_, readErr := os.ReadFile(file)
	_, dialErr := net.Dial("tcp", address)
	for i, err := range []error{readErr, os.WriteFile(file+".new", nil, 0o666), os.Remove(file), dialErr} {
		if !errors.Is(err, fs.ErrPermission) {
			t.Errorf("attempt %d gives %v", i, err)
		}
	}
	if syscall.Close(reexec.WorkerSocket+1) == nil {
		t.Error("an inherited descriptor is still open")
	}
	if !t.Failed() {
		syscall.Exit(0) // a coverage report could not be written
	}
}
