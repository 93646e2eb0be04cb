package confine_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// The sandbox's guards back each other up, so that a program cannot tell if one is missing. These
// tests look at each by itself.

func realTempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func TestNamespacesAndSessionAreItsOwn(t *testing.T) {
	box := newBox(t)
	for _, kind := range []string{"user", "mnt", "pid", "ipc", "net"} {
		ours, err := os.Readlink("/proc/self/ns/" + kind)
		must(t, err)
		if theirs := output(t, box, shell("readlink /proc/self/ns/"+kind)); !strings.HasPrefix(theirs, kind) || theirs == ours+"\n" {
			t.Errorf("the sandbox has %q, and we have %q", theirs, ours)
		}
	}
	if got := output(t, box, shell("cut -d' ' -f6 /proc/self/stat")); got != "1\n" {
		t.Errorf("the session is %q, want the init's", got)
	}
}

func TestNoDescriptorIsInherited(t *testing.T) {
	fd, err := unix.Open(filepath.Join(t.TempDir(), "outside"), unix.O_CREAT|unix.O_RDWR, 0o600) // without O_CLOEXEC
	must(t, err)
	defer unix.Close(fd)
	if got := output(t, newBox(t), shell("ls /proc/$$/fd; :")); got != "0\n1\n2\n" {
		t.Errorf("the program has the descriptors %q", got)
	}
}

func TestMountAttributes(t *testing.T) {
	dir := realTempDir(t)
	box := newBox(t,
		confine.Entry{Kind: confine.Host, Path: "/ro", Source: dir, NoExec: true},
		confine.Entry{Kind: confine.Host, Path: "/rw", Source: dir, Writable: true},
	)
	want := map[string]string{
		"/": "ro nosuid nodev", "/usr": "ro nosuid nodev", "/ro": "ro nosuid nodev noexec", "/rw": "rw nosuid nodev",
		"/dev/null": "ro nosuid noexec", "/sys": "ro nosuid nodev noexec", "/proc": "nosuid nodev noexec", "/run": "nosuid nodev",
	}
	if os.Geteuid() == 0 {
		want["/proc"] += " ro"
	}
	seen := map[string]int{}
	for line := range strings.Lines(output(t, box, shell("cat /proc/self/mountinfo"))) {
		fields := strings.Fields(line)
		point, options, propagation := fields[4], strings.Split(fields[5], ","), fields[6]
		lacks := func(option string) bool { return !slices.Contains(options, option) }
		if seen[point]++; slices.ContainsFunc(strings.Fields(want[point]), lacks) || propagation != "-" {
			t.Errorf("want a private mount with %q: %s", want[point], line)
		}
	}
	for point := range want {
		if seen[point] != 1 && point != "/sys" { // a container may withhold that
			t.Errorf("%s has %d mounts", point, seen[point])
		}
	}
}

// A read-only mount does not keep a program from writing to a FIFO. Landlock does.
func TestAFIFOInAReadOnlyDirectoryIsShut(t *testing.T) {
	dir := realTempDir(t)
	must(t, unix.Mkfifo(dir+"/fifo", 0o666))
	box := newBox(t, confine.Entry{Kind: confine.Host, Path: "/shown", Source: dir})
	if got := output(t, box, shell("echo x 1<>/shown/fifo")); !strings.Contains(got, "Permission denied") {
		t.Errorf("got %q", got)
	}
}

func TestASourceLeadsThroughNoLink(t *testing.T) {
	testenv.NeedSandbox(t)
	dir := realTempDir(t)
	must(t, errors.Join(os.MkdirAll(dir+"/real/inner", 0o755), os.Symlink("real", dir+"/link")))
	box := confine.Start()
	defer box.Close()
	if err := box.Build([]confine.Entry{{Kind: confine.Host, Path: "/x", Source: dir + "/link/inner"}}); !errors.Is(err, unix.ELOOP) {
		t.Errorf("got %v", err)
	}
}

func TestAnExecThatCannotBeReadIsRefused(t *testing.T) {
	p := probe("unreadable")
	p.Judge = func(context.Context, confine.Exec) bool { return true }
	if got := output(t, newBox(t), p); got != unix.EACCES.Error() {
		t.Errorf("got %q", got)
	}
}

func TestTheInitsNameEscapesNoJudge(t *testing.T) {
	testenv.NeedPrograms(t, "bash")
	script, feed, err := os.Pipe()
	must(t, err)
	defer script.Close()
	process, err := newBox(t).Run(confine.Program{
		Args: []string{"bash", "-c", `exec -a "$(tr -d '\0' </proc/1/cmdline)" sh`}, Dir: "/", Stdio: [3]*os.File{script},
		Judge: func(_ context.Context, e confine.Exec) bool { return !slices.Contains(e.Argv, "refuse") },
	})
	must(t, err)
	fmt.Fprintln(feed, "grep -q sandbox /proc/$$/cmdline && /bin/echo refuse")
	feed.Close()
	if status, err := process.Wait(); confine.ExitCode(status) != 126 {
		t.Errorf("it ended with %d, %v", confine.ExitCode(status), err)
	}
}
