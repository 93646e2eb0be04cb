package integration

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// patience bounds every command and every wait. It is long, for the sake of a loaded machine.
var patience = 2 * time.Minute

func init() {
	flag.DurationVar(&patience, "patience", patience, "give up on a command or a wait after this")
	flag.StringVar(&binary, "binary", "", "test this `mirage-mount`, and build none")
}

// binary is the mirage-mount that was built for this run. Any user can execute it.
var binary string

func TestMain(m *testing.M) {
	status, err := withBinary(m.Run)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func withBinary(run func() int) (int, error) {
	if flag.Parse(); binary != "" {
		return run(), nil
	}
	dir, err := os.MkdirTemp("", "mirage-mount-bin-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	if err := os.Chmod(dir, 0o755); err != nil {
		return 0, err
	}
	binary = filepath.Join(dir, "mirage-mount")
	build := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-o", binary, "../cmd/mirage-mount")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("cannot build the binary: %w\n%s", err, output)
	}
	return run(), nil
}

// A project is a directory on a throwaway machine, which has its own HOME, state directory
// and git identity.
type project struct {
	t *testing.T
	// Root holds all the rest.
	Root, Dir, Home string
	// Env is the whole environment of each command. A test may add to it.
	Env []string
	// moreTime is what its commands get beyond patience.
	moreTime time.Duration
}

// newProject makes a project with the given files; see write.
func newProject(t *testing.T, files map[string]string) *project {
	t.Helper()
	// Not t.TempDir, whose names can be too long for a socket.
	root, err := os.MkdirTemp("", "mm-")
	must(t, err)
	t.Cleanup(func() {
		clearMounts(root)
		if err := os.RemoveAll(root); err != nil {
			t.Errorf("cannot clean up: %v", err)
		}
	})
	root, err = filepath.EvalSymlinks(root)
	must(t, err)
	p := &project{t: t, Root: root, Dir: filepath.Join(root, "project"), Home: filepath.Join(root, "home")}
	p.Env, err = newMachine(root)
	must(t, err)
	for name, content := range files {
		p.write(name, content)
	}
	return p
}

// newMachine makes the directories of a throwaway machine under root, and returns its environment.
func newMachine(root string) ([]string, error) {
	for _, dir := range []string{"project", "home", "run"} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o755); err != nil {
			return nil, err
		}
	}
	const gitConfig = "[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"
	return []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"),
		"HOME=" + filepath.Join(root, "home"),
		"XDG_STATE_HOME=" + filepath.Join(root, "state"),
		"XDG_RUNTIME_DIR=" + filepath.Join(root, "run"),
		"GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C.UTF-8", "TZ=UTC",
	}, os.WriteFile(filepath.Join(root, "home", ".gitconfig"), []byte(gitConfig), 0o644)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// path returns the host path of a name in the project. An absolute name stays as it is.
func (p *project) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.Dir, name)
}

// write writes a file on the host, with its directories.
func (p *project) write(name, content string) {
	p.t.Helper()
	must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o755))
	must(p.t, os.WriteFile(p.path(name), []byte(content), 0o644))
}

// read returns a file as it is on the host.
func (p *project) read(name string) string {
	p.t.Helper()
	data, err := os.ReadFile(p.path(name))
	must(p.t, err)
	return string(data)
}

// command prepares a program to run in the project. It is killed when the test ends.
func (p *project) command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience+p.moreTime)
	p.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = p.Dir, p.Env, 10*time.Second
	return cmd
}

// A result is how a command ended.
type result struct {
	t              *testing.T
	line           string
	Status         int
	Stdout, Stderr string
}

// finish runs a command to its end.
func (p *project) finish(cmd *exec.Cmd) result {
	p.t.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
		p.t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return result{p.t, cmd.String(), cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// run runs mirage-mount in the project.
func (p *project) run(args ...string) result {
	p.t.Helper()
	return p.finish(p.command(binary, args...))
}

// bash runs a script with "bash -e" in dir: p.Dir for the host, or a mountpoint.
func (p *project) bash(dir, script string) result {
	p.t.Helper()
	// A chdir between fork and exec would stall all of Go on a stuck mount.
	return p.finish(p.command("bash", "-e", "-c", "cd \"$0\"\n"+script, dir))
}

// ok ends the test unless the command succeeded.
func (r result) ok() result {
	r.t.Helper()
	return r.exits(0)
}

// exits ends the test unless the command gave the status.
func (r result) exits(status int) result {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s\nstatus %d, want %d\nstdout: %s\nstderr: %s", r.line, r.Status, status, r.Stdout, r.Stderr)
	}
	return r
}

// prints checks the whole of standard output.
func (r result) prints(want string) result {
	r.t.Helper()
	if r.Stdout != want {
		r.t.Errorf("%s\nstdout %q, want %q\nstderr: %s", r.line, r.Stdout, want, r.Stderr)
	}
	return r
}

// refused checks that the command failed, with the text on standard error.
func (r result) refused(text string) result {
	r.t.Helper()
	if r.Status == 0 || !strings.Contains(r.Stderr, text) {
		r.t.Errorf("%s\nstatus %d, stderr %q; want a failure with %q", r.line, r.Status, r.Stderr, text)
	}
	return r
}

var cacheModes = []string{"cached", "checked"}

// useMode has the project's plain mounts take one of cacheModes. The second is the default.
func (p *project) useMode(mode string) *project {
	p.t.Helper()
	if mode == "cached" {
		settings, _ := os.ReadFile(p.path("mirage.yaml")) // most projects have none
		p.write("mirage.yaml", string(settings)+"\ncache: cached\n")
		p.run("trust").ok()
	}
	return p
}

// mount mounts the project with the given flags until the test ends, and returns the mountpoint.
func (p *project) mount(flags ...string) string {
	p.t.Helper()
	testenv.NeedFUSE(p.t)
	mountpoint, err := os.MkdirTemp(p.Root, "mnt")
	must(p.t, err)
	p.run(append([]string{"mount", "--daemon", mountpoint}, flags...)...).ok()
	p.t.Cleanup(func() {
		if len(mountsUnder(mountpoint)) > 0 {
			p.run("unmount", mountpoint).ok()
		}
	})
	return mountpoint
}

// mountsUnder lists the mountpoints at or beneath dir.
func mountsUnder(dir string) []string {
	table, _ := os.ReadFile("/proc/self/mounts") // a system without it has none of ours
	var found []string
	for line := range strings.Lines(string(table)) {
		if name := strings.ReplaceAll(strings.Fields(line)[1], `\040`, " "); strings.HasPrefix(name+"/", dir+"/") {
			found = append(found, name)
		}
	}
	return found
}

// clearMounts unmounts what a failed test left behind.
func clearMounts(dir string) {
	for _, mountpoint := range mountsUnder(dir) {
		if exec.Command("umount", "-l", "-f", mountpoint).Run() != nil {
			_ = exec.Command("fusermount3", "-u", "-z", mountpoint).Run() // removing the directory reports a failure
		}
	}
}

// eventually waits until done reports true.
func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
