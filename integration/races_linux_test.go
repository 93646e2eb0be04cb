package integration

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mirage-mount/mirage-mount/internal/state"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

func (p *project) dirs() state.Dirs {
	return state.Dirs{State: filepath.Join(p.Root, "state/mirage-mount"), Runtime: filepath.Join(p.Root, "run/mirage-mount")}
}

// onlyMatch returns the one name in the state directory that a pattern matches.
func (p *project) onlyMatch(pattern string) string {
	p.t.Helper()
	names, err := filepath.Glob(filepath.Join(p.dirs().State, pattern))
	if err != nil || len(names) != 1 {
		p.t.Fatalf("%s matches %q (%v)", pattern, names, err)
	}
	return names[0]
}

func waitsForALock(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	eventually(t, cmd.String()+" waits for its turn", func() bool {
		locks, err := os.ReadFile("/proc/locks")
		must(t, err)
		for line := range strings.Lines(string(locks)) {
			if fields := strings.Fields(line); len(fields) > 5 && fields[1] == "->" && fields[5] == fmt.Sprint(cmd.Process.Pid) {
				return true
			}
		}
		return false
	})
}

func TestMountAndUnmountTakeTurnsAtAMountpoint(t *testing.T) {
	testenv.NeedFUSE(t)
	t.Parallel()
	p := newProject(t, nil)
	mnt := filepath.Join(p.Root, "mnt")
	must(t, os.Mkdir(mnt, 0o755))
	// allAtOnce lets four go at the same moment. Each tells its status when it ends.
	allAtOnce := func(command string) <-chan int {
		done, err := p.dirs().TakeTurnAt(mnt)
		must(t, err)
		defer done()
		statuses := make(chan int, 4)
		for range cap(statuses) {
			cmd := p.command(binary, command, mnt)
			must(t, cmd.Start())
			waitsForALock(t, cmd)
			go func() {
				_ = cmd.Wait() // The status tells.
				statuses <- cmd.ProcessState.ExitCode()
			}()
		}
		return statuses
	}

	mounts := allAtOnce("mount")
	if failures := <-mounts + <-mounts + <-mounts; failures != 3 || len(mountsUnder(mnt)) != 1 {
		t.Fatalf("%d mounts failed, and there are %q", failures, mountsUnder(mnt))
	}
	unmounts := allAtOnce("unmount")
	if failures := <-unmounts + <-unmounts + <-unmounts + <-unmounts + <-mounts; failures != 3 || len(mountsUnder(mnt)) != 0 {
		t.Errorf("%d unmounts failed, and there are %q", failures, mountsUnder(mnt))
	}
}

func TestUnmountPrintsTheDaemonsLastWords(t *testing.T) {
	t.Parallel()
	p := newProject(t, map[string]string{"../state/mirage-mount/workspaces/w/audit.jsonl/in-the-way": ""})
	mnt := p.mount("--name", "w")
	p.bash(mnt, "touch a").ok()
	p.run("unmount", mnt).tells("the audit log lacks")
}

func TestAServerWaitsForTheTokenThatAnotherIsWriting(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	dir, err := p.dirs().MakeState("server")
	must(t, err)
	done, err := state.TakeTurn(filepath.Join(dir, "token.lock"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "token"), nil, 0o600))

	cmd := p.command(binary, "serve", "--listen", "127.0.0.1:0")
	lines := startPrinting(t, cmd)
	waitsForALock(t, cmd)
	p.write(filepath.Join(dir, "token"), "made-up\n")
	done()
	_, err = lines.ReadString('\n')
	must(t, err)
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	must(t, cmd.Wait())
}

// holdStage stands in for a process that has the stage of the workspace w open, and serves its control
// socket with a handler. That is given a function which ends the process.
func (p *project) holdStage(handle func(w http.ResponseWriter, end func())) {
	p.t.Helper()
	lock, err := os.Open(p.onlyMatch("workspaces/w/stages/[0-9a-f][0-9a-f][0-9a-f]*"))
	must(p.t, err)
	must(p.t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	listener, err := net.Listen("unix", filepath.Join(p.dirs().Runtime, "w.1.sock"))
	must(p.t, err)
	end := func() { _, _ = listener.Close(), lock.Close() }
	p.t.Cleanup(end)
	go http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { handle(w, end) })) //nolint:errcheck // It ends with the listener.
}

func TestAStageIsReachedWhileItsHolderEnds(t *testing.T) {
	t.Parallel()
	p := newProject(t, nil)
	p.run("sh", "--stage", "--name", "w", "-c", "echo a >f").ok()
	expectDiff := func() {
		t.Helper()
		if patch := p.run("diff", "--name", "w").ok().Stdout; !strings.Contains(patch, "+a\n") {
			t.Errorf("the diff is %q", patch)
		}
	}

	endsUnasked := func(_ http.ResponseWriter, end func()) {
		end()
		panic(http.ErrAbortHandler)
	}
	p.holdStage(endsUnasked)
	expectDiff()
	p.holdStage(endsUnasked)
	p.run("sh", "--stage", "--name", "w", "-c", "cat f").ok().prints("a\n")

	for _, lastWords := range []string{"", "{}\n", `{"reply": {}, "error": "context canceled"}`} {
		var found atomic.Bool
		p.holdStage(func(w http.ResponseWriter, end func()) {
			if !found.Swap(true) {
				fmt.Fprint(w, `{"reply": {}}`)
			} else if end(); lastWords == "" {
				panic(http.ErrAbortHandler)
			} else {
				fmt.Fprint(w, lastWords)
			}
		})
		expectDiff()
	}
}

func TestHooksSideBySideLoseNoAnswer(t *testing.T) {
	p := hookProject(t, toolRules)
	lines := []string{`{"command":"make"}`, `{"command":"cmake"}`}
	first, second := p.hook("codex", "Bash", lines[0]), p.hook("codex", "Bash", lines[1])
	for _, ask := range p.asks(2) {
		p.run("allow", ask.ID, "--session").ok()
	}
	first.says(t, "")
	second.says(t, "")
	for _, line := range lines {
		p.hook("codex", "Bash", line, "--ask-wait", "1ms").says(t, "")
	}
}

func TestHooksSideBySideLoseNoDenial(t *testing.T) {
	p := hookProject(t, toolRules)
	var runs []*hookRun
	for range 9 {
		runs = append(runs, p.hook("claude", "mcp__prod__query", "{}"))
	}
	for _, run := range runs {
		run.says(t, "deny")
	}
	p.hook("claude", "mcp__prod__query", "{}").says(t, "deny", `"continue":false`)
}
