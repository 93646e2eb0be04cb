package integration

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// startPrinting starts a command and returns its standard output.
func startPrinting(t *testing.T, cmd *exec.Cmd) *bufio.Reader {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	return bufio.NewReader(stdout)
}

func (p *project) instances() []state.Instance {
	p.t.Helper()
	var list []state.Instance
	must(p.t, json.Unmarshal([]byte(p.run("status", "--json").ok().Stdout), &list))
	return list
}

func TestSignalUnmountsEvenWhileInUse(t *testing.T) {
	testenv.NeedFUSE(t)
	for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		p := newProject(t, map[string]string{"a": "a"})
		mnt := filepath.Join(p.Root, "mnt")
		must(t, os.Mkdir(mnt, 0o755))
		cmd := p.command(binary, "mount", mnt)
		_, err := startPrinting(t, cmd).ReadString('\n')
		must(t, err)
		inUse, err := os.Open(filepath.Join(mnt, "a"))
		must(t, err)
		p.run("unmount", mnt).exits(1).refused("is busy")

		must(t, cmd.Process.Signal(sent))
		must(t, cmd.Wait())
		inUse.Close()
		if left, listed := mountsUnder(mnt), p.instances(); len(left) > 0 || len(listed) > 0 {
			t.Errorf("after %v: mounts %q, status %v", sent, left, listed)
		}
	}
}

func TestKilledDaemonIsDeadAndThenCleared(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"a": "a"})
	mnt := p.mount()
	kill := func() {
		must(t, syscall.Kill(p.instances()[0].PID, syscall.SIGKILL))
		eventually(t, "status says dead", func() bool { return strings.Contains(p.run("status").Stdout, ": dead (") })
	}

	kill()
	p.run("mount", "--daemon", mnt).ok()
	p.bash(mnt, "cat a").ok().prints("a")
	if list := p.instances(); len(list) != 1 || list[0].State != state.Running || len(mountsUnder(mnt)) != 1 {
		t.Errorf("after a restart: status %v, mounts %q", list, mountsUnder(mnt))
	}
	eventually(t, "the dead one's scratch directory is gone", func() bool {
		entries, err := os.ReadDir(filepath.Join(p.Root, "state/mirage-mount/scratch"))
		return err == nil && len(entries) == 1
	})

	kill()
	p.run("unmount", mnt).ok()
	if list := p.instances(); len(list) > 0 || len(mountsUnder(mnt)) > 0 {
		t.Errorf("after unmount: status %v, mounts %q", list, mountsUnder(mnt))
	}
}

func TestMountWithoutTheFUSEDevice(t *testing.T) {
	testenv.NeedPrograms(t, "unshare", "mount")
	t.Parallel()
	p := newProject(t, nil)
	withoutDevice := func(script string) result {
		return p.finish(p.command("unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
			"mount -t tmpfs none /dev && touch /dev/null && "+script))
	}
	if r := withoutDevice("mkdir ../mnt"); r.Status != 0 {
		testenv.Missing(t, "a private /dev cannot be made: %s", r.Stderr)
	}
	withoutDevice("mirage-mount mount --daemon ../mnt").exits(1).refused("/dev/fuse")
	if r := withoutDevice("mirage-mount doctor").exits(1); !strings.Contains(r.Stdout, "FAIL  FUSE: ") {
		t.Errorf("doctor said:\n%s", r.Stdout)
	}
}

func TestLogFollowsAndKeepsNamesAsText(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	mnt := p.mount("--name", "w")
	follow := p.command(binary, "log", "--follow", "--name", "w")
	lines := startPrinting(t, follow)
	defer func() { _, _ = follow.Process.Kill(), follow.Wait() }()

	must(t, os.Mkdir(filepath.Join(mnt, "a\x1b[2J\u009b\u202e\x7f\xff\nb"), 0o755))
	followed, err := lines.ReadString('\n')
	must(t, err)
	for _, text := range []string{
		followed,
		p.run("log", "--json", "--name", "w").ok().Stdout,
		p.read(filepath.Join(p.Root, "state/mirage-mount/workspaces/w/audit.jsonl")),
		p.run("check", "--json", "--hide", "a*").ok().Stdout,
		p.run("check", "--hide", "a*").ok().Stdout,
	} {
		if !strings.Contains(text, "[2J") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && (r < ' ' || r > '~') }) {
			t.Errorf("the name is missing, or is not plain text: %q", text)
		}
	}
}

func TestAClosedPipeKillsNoCommandThatHasAWorkspaceOpen(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{".env": "made-up\n"})
	reader, closed, err := os.Pipe()
	must(t, errors.Join(err, reader.Close()))
	defer closed.Close()
	for _, row := range []struct {
		args, input string
		status      int
	}{
		{"hook claude", `{"tool_name": "Read", "tool_input": {"file_path": ".env"}}`, 2},
		{"hook claude --nonsense", "", 2},
		{"mcp", `{"jsonrpc": "2.0", "id": 1, "method": "ping"}` + "\n", 1},
	} {
		cmd := p.command(binary, strings.Fields(row.args)...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(row.input), closed, closed
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != row.status {
			t.Errorf("%s: %v, want status %d", row.args, err, row.status)
		}
	}
}

func TestServeEndsInOrderOnAHangUp(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) {
		// A signal that is caught here is at its default in a child, also under nohup.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	server := newProject(t, nil).serve().process
	must(t, server.Process.Signal(syscall.SIGHUP))
	must(t, server.Wait())
}

func TestAReportThatCannotBeWrittenIsAFailure(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for _, command := range []string{"status", "check", "explain read a", "--version"} {
		p.bash(p.Dir, "mirage-mount "+command+" >/dev/full").exits(1).refused("no space left")
	}
}

func TestStatusListsShellsAndMCPServers(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for _, args := range [][]string{{"sh", "--json"}, {"mcp"}} {
		cmd := p.command(binary, args...)
		_, err := cmd.StdinPipe()
		must(t, errors.Join(err, cmd.Start()))
		eventually(t, "status lists "+args[0]+" alone", func() bool {
			list := p.instances()
			return len(list) == 1 && list[0].Command == args[0] && list[0].State == state.Running
		})
		_, _ = cmd.Process.Kill(), cmd.Wait() // The next one clears its record.
	}
	p.run("sh", "-c", "true").ok()
	p.run("status").ok().prints("no workspace is live\n")
}
