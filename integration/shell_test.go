package integration

import (
	"bufio"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func TestDeniedCommandIsRefusedInEveryPosition(t *testing.T) {
	t.Parallel()
	testenv.NeedPrograms(t, "git")
	p := newProject(t, map[string]string{"mirage.yaml": "commands: {deny: [git clean]}\n", "untracked": "mine"})
	p.bash(p.Dir, "git init -q").ok()
	for _, line := range []string{
		"true && git clean -fdx", "true; git clean -fdx", "true | git clean -fdx", "echo $(git clean -fdx)",
		"verb=clean; true && git $verb -fdx", "verb=clean; out=$(/usr/bin/git -C . $verb -fdx)",
	} {
		p.run("sh", "-c", line).exits(126).refused("git: Permission denied")
	}
	if p.read("untracked") != "mine" {
		t.Error("the untracked file changed")
	}
	if log := p.run("log", "--denied").ok().Stdout; !strings.Contains(log, "deny git clean") {
		t.Errorf("the log holds:\n%s", log)
	}
}

func TestShellInheritsTheUmask(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.bash(p.Dir, "umask 027; "+binary+" sh -c 'umask; echo >f; mkdir d'; stat -c %a f d").ok().prints("0027\n640\n750\n")
}

func TestShellEndsCleanlyOnSignalsAndClosedPipes(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGPIPE} {
		cmd := p.command(binary, "sh", "-c", "echo x > /tmp/litter; while :; do echo y; done")
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		must(t, err)
		if signal == syscall.SIGPIPE {
			must(t, out.Close())
		} else {
			must(t, cmd.Process.Signal(signal))
			_, err = io.Copy(io.Discard, out)
			must(t, err)
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 128+int(signal) {
			t.Errorf("after %v: %v", signal, err)
		}
	}
	p.bash(p.Root, "find . -name litter").ok().prints("")
}

// A typist sits at a program's terminal.
type typist struct {
	t        *testing.T
	terminal *os.File
	mu       sync.Mutex
	unseen   string
}

func (y *typist) Write(p []byte) (int, error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.unseen += string(p)
	return len(p), nil
}

// press types keys, and waits for each text to appear in turn.
func (y *typist) press(keys string, texts ...string) {
	y.t.Helper()
	_, err := y.terminal.WriteString(keys)
	must(y.t, err)
	for _, text := range texts {
		eventually(y.t, "the terminal shows "+text, func() bool {
			y.mu.Lock()
			defer y.mu.Unlock()
			_, rest, found := strings.Cut(y.unseen, text)
			if found {
				y.unseen = rest
			}
			return found
		})
	}
}

func TestShellPrompt(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"src/db": "x"})
	cmd := p.command(binary, "sh", "--deny", "db")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	must(t, err)
	defer terminal.Close()
	y := &typist{t: t, terminal: terminal}
	go io.Copy(y, terminal) //nolint:errcheck // It ends with the terminal.

	const prompt, up, ctrlC, ctrlD = "src $ ", "\x1b[A", "\x03", "\x04"
	y.press("", "project $ ")
	y.press("cd src; n=40\r", prompt)
	y.press("echo $((++n))\r", "41", prompt)
	y.press(up+"\r", "42", prompt)
	y.press("if true\r", "> ")
	y.press("then echo $((n + 1)); fi\r", "43", prompt)
	y.press("n=0"+ctrlC, prompt)
	y.press("echo $((n + 2)); cat\r", "44")
	y.press(ctrlC, prompt)
	y.press("echo $?:$n\r", "130:42", prompt)
	y.press("cat db\r", "Permission denied", "policy denied", prompt)
	y.press(ctrlD)
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("the shell ends with %v, want the status of its last line", err)
	}
}

func TestTheRuntimeMayFollowTheScript(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"s.sh": `echo "$@"; type -t perl || true`})
	p.run("sh", "-C", ".", "s.sh", "--runtime", "workspace", "a").ok().prints("a\n")
	p.run("sh", "s.sh", "--runtime=workspace").ok().prints("\n")
	p.run("sh", "--runtime", "workspace", "--", "s.sh", "--runtime", "x").ok().prints("--runtime x\n")
}
