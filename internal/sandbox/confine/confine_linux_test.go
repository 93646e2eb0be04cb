package confine_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/internal/sandbox/confine"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

const probePath = "/probe"

// TestMain lets this binary be the program in a sandbox, where it makes one call and prints the error.
func TestMain(m *testing.M) {
	if os.Args[0] == probePath {
		fmt.Print(probes()[os.Args[1]]())
		unix.Exit(0)
	}
	os.Exit(m.Run())
}

func probes() map[string]func() error {
	raw := func(call, a, b, c uintptr) func() error {
		return func() error {
			_, _, errno := unix.Syscall(call, a, b, c)
			return errno
		}
	}
	// Without the filter, each of the first group fails with another error.
	return map[string]func() error{
		"keyctl":  raw(unix.SYS_KEYCTL, 9999, 0, 0),
		"setns":   raw(unix.SYS_SETNS, 9999, 0, 0),
		"umount":  raw(unix.SYS_UMOUNT2, 0, 0xffff, 0),
		"unshare": raw(unix.SYS_UNSHARE, unix.CLONE_NEWUSER, 0, 0),
		"clone":   raw(unix.SYS_CLONE, unix.CLONE_NEWUSER|unix.CLONE_FS, 0, 0),
		"clone3":  raw(unix.SYS_CLONE3, 0, 0, 0),
		"uring":   raw(unix.SYS_IO_URING_SETUP, 0, 0, 0),
		"tiocsti": raw(unix.SYS_IOCTL, 9999, unix.TIOCSTI|1<<32, 0),
		"vsock":   raw(unix.SYS_SOCKET, unix.AF_VSOCK, 0xffff, 0),

		"unreadable": raw(unix.SYS_EXECVE, 1, 1, 0),
		"ioctl":      raw(unix.SYS_IOCTL, 9999, unix.TIOCGWINSZ, 0),
		"reopen":     func() error { return os.WriteFile("/proc/self/fd/0", []byte("changed"), 0) },
		"dial": func() error {
			_, err := net.Dial("unix", "/shown/socket")
			return errors.Unwrap(err)
		},
		"execveat": func() error {
			fd, _ := unix.Open("/bin/echo", unix.O_PATH, 0)
			words := []*byte{unsafe.StringData("echo\x00"), unsafe.StringData("refuse\x00"), nil}
			_, _, errno := unix.Syscall6(unix.SYS_EXECVEAT, uintptr(fd), uintptr(unsafe.Pointer(new(byte))),
				uintptr(unsafe.Pointer(&words[0])), 0, unix.AT_EMPTY_PATH, 0)
			return errno
		},
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newBox builds a sandbox that has no use for its FUSE mount.
func newBox(t *testing.T, entries ...confine.Entry) *confine.Box {
	t.Helper()
	testenv.NeedSandbox(t)
	box := confine.Start()
	t.Cleanup(box.Close)
	device, proc, err := box.Device()
	must(t, err)
	must(t, errors.Join(unix.Close(device), proc.Close()))
	self, err := os.Executable()
	must(t, err)
	must(t, box.Build(append(entries, confine.Entry{Kind: confine.Host, Path: probePath, Source: self})))
	return box
}

// output runs a program and returns what it prints, with its status if that is not 0.
func output(t *testing.T, box *confine.Box, p confine.Program) string {
	t.Helper()
	r, w, err := os.Pipe()
	must(t, err)
	defer r.Close()
	p.Stdio[1], p.Stdio[2] = w, w
	if p.Dir == "" {
		p.Dir = "/"
	}
	process, err := box.Run(p)
	w.Close()
	if err != nil {
		return err.Error()
	}
	text, _ := io.ReadAll(r)
	if status, err := process.Wait(); err != nil || status != 0 {
		return fmt.Sprintf("%s[%d %v]", text, confine.ExitCode(status), err)
	}
	return string(text)
}

func shell(script string) confine.Program {
	return confine.Program{Args: []string{"sh", "-c", script}}
}

func probe(name string) confine.Program { return confine.Program{Args: []string{probePath, name}} }

func TestSeccomp(t *testing.T) {
	box := newBox(t)
	for want, names := range map[unix.Errno]string{
		unix.EPERM: "keyctl setns umount unshare clone tiocsti vsock", unix.ENOSYS: "clone3 uring", unix.EBADF: "ioctl",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := output(t, box, probe(name)); got != want.Error() {
				t.Errorf("%s: %s, want %v", name, got, want)
			}
		}
	}
}

func TestLandlock(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	box := newBox(t, confine.Entry{Kind: confine.Host, Path: "/shown", Source: dir})

	p := probe("reopen")
	p.Stdio[0], err = os.Create(filepath.Join(t.TempDir(), "outside"))
	must(t, err)
	defer p.Stdio[0].Close()
	if got := output(t, box, p); !strings.HasSuffix(got, "permission denied") {
		t.Errorf("reopening a file of the host: %s", got)
	}

	if version, _ := confine.LandlockVersion(); version < 9 {
		return // Older ones have no say about sockets.
	}
	listener, err := net.Listen("unix", filepath.Join(dir, "socket"))
	must(t, err)
	defer listener.Close()
	if got := output(t, box, probe("dial")); got != "connect: permission denied" {
		t.Errorf("a socket in a read-only directory: %s", got)
	}
}

func TestEntries(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, errors.Join(os.WriteFile(dir+"/open", []byte("1"), 0o644), os.WriteFile(dir+"/shut", []byte("2"), 0o644)))
	box := newBox(t,
		confine.Entry{Kind: confine.Mask, Path: "/a/ro/shut"},
		confine.Entry{Kind: confine.Host, Path: "/a/ro", Source: dir},
		confine.Entry{Kind: confine.Host, Path: "/rw", Source: dir, Writable: true},
		confine.Entry{Kind: confine.Link, Path: "/b/link", Source: "../a/ro"},
		confine.Entry{Kind: confine.File, Path: "/c/file", Content: []byte("3")},
	)
	const script = "exec 2>&-; cat /b/link/open /a/ro/shut /c/file; touch /a/ro/x /c/x /rw/y; chmod 0 /a/ro/open; ls /rw /c; cat /rw/open"
	if got, want := output(t, box, shell(script)), "13/c:\nfile\n\n/rw:\nopen\nshut\ny\n1"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNothingRunsInABoxThatFailedToBuild(t *testing.T) {
	testenv.NeedSandbox(t)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(t.TempDir(), link))
	box := confine.Start()
	defer box.Close()
	if err := box.Build([]confine.Entry{{Kind: confine.Host, Path: "/x", Source: link}}); !errors.Is(err, unix.ELOOP) {
		t.Errorf("a source that is a link: %v", err)
	}
	if got := output(t, box, shell("echo ran")); got != "the sandbox is not built yet" {
		t.Errorf("got %q", got)
	}
}

func TestManyProgramsAtOnce(t *testing.T) {
	box := newBox(t)
	var running sync.WaitGroup
	for i := 1; i < 32; i++ {
		running.Go(func() {
			p := shell(fmt.Sprintf(`umask; pwd; printf %%s "$BIG" | wc -c; exit %d`, i))
			p.Umask, p.Dir, p.Env = os.FileMode(i), []string{"/usr", "/etc"}[i%2], []string{"BIG=" + strings.Repeat("\xff", 100_000)}
			if got, want := output(t, box, p), fmt.Sprintf("%04o\n%s\n100000\n[%d <nil>]", i, p.Dir, i); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	running.Wait()
}

func TestCloseEndsAWait(t *testing.T) {
	box := newBox(t)
	process, err := box.Run(confine.Program{Args: []string{"sleep", "600"}, Dir: "/"})
	must(t, err)
	go box.Close()
	if _, err := process.Wait(); !errors.Is(err, confine.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestJudge(t *testing.T) {
	box := newBox(t)
	var seen []string
	var mu sync.Mutex
	judged := func(p confine.Program) string {
		p.Judge = func(_ context.Context, e confine.Exec) bool {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, fmt.Sprintf("%s in %s: %d", filepath.Base(e.Path), e.Dir, len(strings.Join(e.Argv, " "))))
			return !slices.Contains(e.Argv, "refuse")
		}
		return output(t, box, p)
	}
	script := `exec 2>&-; cd /etc; env PATH=/none:/bin true $(printf %09000d 0); /bin/echo refuse; echo $?`
	if got := judged(shell(script)); got != "126\n" {
		t.Errorf("got %q", got)
	}
	if got := judged(probe("execveat")); got != unix.EACCES.Error() {
		t.Errorf("execveat: %q", got)
	}
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"env in /etc: 9025", "true in /etc: 9005", "echo in /etc: 16", "echo in /: 11"}; !slices.Equal(seen, want) {
		t.Errorf("the judge saw %q, want %q", seen, want)
	}
}

func TestAJudgeIsToldWhenItsProcessDies(t *testing.T) {
	box := newBox(t)
	asked, released := make(chan struct{}), make(chan struct{})
	p := shell("exec /bin/true")
	p.Dir, p.Judge = "/", func(ctx context.Context, _ confine.Exec) bool {
		close(asked)
		<-ctx.Done()
		close(released)
		return true
	}
	_, err := box.Run(p)
	must(t, err)
	<-asked
	must(t, box.Clear())
	<-released
}
