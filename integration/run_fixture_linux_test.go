package integration

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// ordinaryUID belongs to no account.
const ordinaryUID = 54321

// asOrdinaryUser gives a command a /dev/fuse that any user can open, which only it can see.
const asOrdinaryUser = `mount -t tmpfs none "$0"; mknod -m 666 "$0/fuse" c 10 229; mount --bind "$0/fuse" /dev/fuse
exec setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"`

// A developer is a project and the user who works in it.
type developer struct {
	*project
	// prefix, if set, makes a command the ordinary user's.
	prefix []string
}

// asEachUser runs a test as the user who runs the tests and, if that is root, as an ordinary one too.
func asEachUser(t *testing.T, files map[string]string, test func(*developer)) {
	t.Helper()
	t.Parallel()
	t.Run("self", func(t *testing.T) { test(newDeveloper(t, files)) })
	if os.Geteuid() == 0 {
		t.Run("ordinary", func(t *testing.T) { test(newOrdinaryDeveloper(t, files)) })
	}
}

func newDeveloper(t *testing.T, files map[string]string) *developer {
	t.Helper()
	testenv.NeedSandbox(t)
	return &developer{project: newProject(t, files)}
}

func newOrdinaryDeveloper(t *testing.T, files map[string]string) *developer {
	t.Helper()
	d := newDeveloper(t, files)
	if os.Geteuid() == 0 {
		testenv.NeedPrograms(t, "unshare", "setpriv")
		nodes := filepath.Join(d.Root, "nodes")
		must(t, os.Mkdir(nodes, 0o755))
		d.prefix = []string{"unshare", "--mount", "bash", "-ec", asOrdinaryUser, nodes, strconv.Itoa(ordinaryUID)}
		d.grantCgroup()
	}
	return d
}

var cgroupFlag = flag.String("cgroup", "", `in a machine made for the tests, give the ordinary user a cgroup: "delegated", or by "systemd"`)

func (d *developer) grantCgroup() {
	switch *cgroupFlag {
	case "delegated":
		d.prefix = append([]string{"bash", "-ec", `cd /sys/fs/cgroup; echo +memory +pids +cpu >cgroup.subtree_control
			own=$(mktemp -d -p .); echo $$ >$own/cgroup.procs; chown -R $0 $own; cd "$OLDPWD"; exec "$@"`, strconv.Itoa(ordinaryUID)}, d.prefix...)
	case "systemd":
		d.Env = append(d.Env, fmt.Sprintf("DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/%d/bus", ordinaryUID))
	}
}

// program prepares a program that the developer runs on the host.
func (d *developer) program(args ...string) *exec.Cmd {
	d.t.Helper()
	if d.prefix != nil {
		must(d.t, filepath.WalkDir(d.Root, func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil // A sandbox that still runs has removed it.
			}
			if info, err := entry.Info(); err == nil && info.Sys().(*syscall.Stat_t).Uid != ordinaryUID {
				return os.Lchown(name, ordinaryUID, ordinaryUID)
			}
			return nil
		}))
	}
	args = slices.Concat(d.prefix, args)
	return d.command(args[0], args[1:]...)
}

// host runs a script outside the sandbox, with "bash -e".
func (d *developer) host(script string) result {
	d.t.Helper()
	return d.finish(d.program("bash", "-ec", script))
}

func (d *developer) sandboxed(script string, flags ...string) *exec.Cmd {
	d.t.Helper()
	return d.program(slices.Concat([]string{binary, "run"}, flags, []string{"--", "bash", "-ec", script})...)
}

// inside runs a script in the sandbox, with "bash -e".
func (d *developer) inside(script string, flags ...string) result {
	d.t.Helper()
	return d.finish(d.sandboxed(script, flags...))
}

// A background is a sandbox that runs on while the test looks at it.
type background struct {
	*exec.Cmd
	t     *testing.T
	stdin io.WriteCloser
	lines *bufio.Reader
}

// start returns once the script has printed "ready".
func (d *developer) start(script string, flags ...string) *background {
	d.t.Helper()
	b := &background{Cmd: d.sandboxed(script, flags...), t: d.t}
	stdout, err := b.StdoutPipe()
	must(d.t, err)
	b.stdin, err = b.StdinPipe()
	must(d.t, err)
	b.lines, b.Stderr = bufio.NewReader(stdout), d.t.Output()
	must(d.t, b.Start())
	d.t.Cleanup(b.kill)
	b.expect("ready")
	return b
}

func (b *background) expect(want string) {
	b.t.Helper()
	if line, err := b.lines.ReadString('\n'); line != want+"\n" {
		b.t.Fatalf("the sandbox printed %q (%v), want %q", line, err, want)
	}
}

// end closes the script's input and returns its status.
func (b *background) end() int {
	b.stdin.Close()
	_ = b.Wait() // The status tells.
	return b.ProcessState.ExitCode()
}

func (b *background) kill() {
	_ = b.Process.Kill() // It may have ended.
	_ = b.Wait()
}

// silent checks that nothing was written to standard error.
func (r result) silent() result {
	r.t.Helper()
	if r.Stderr != "" {
		r.t.Errorf("%s\nstderr %q, want none", r.line, r.Stderr)
	}
	return r
}

// tells checks that standard error has each of the texts.
func (r result) tells(texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Stderr, text) {
			r.t.Errorf("%s\nstderr %q, want it to have %q", r.line, r.Stderr, text)
		}
	}
	return r
}

// fails is a bash function that ends the script if a command succeeds.
const fails = `fails() { if ("$@") >/dev/null 2>&1; then echo "succeeded: $*" >&2; exit 1; fi; }
put() { echo changed >"$1"; }
`
