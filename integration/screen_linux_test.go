package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

// A pane is a real terminal emulator on a pty, so that a test sees what a person would.
type pane struct {
	*project
	socket string
}

func (p *project) pane(command string) pane {
	p.t.Helper()
	testenv.NeedPrograms(p.t, "tmux")
	dir, err := os.MkdirTemp(p.Root, "")
	must(p.t, err)
	n := pane{p, filepath.Join(dir, "tmux")}
	n.tmux("new-session", "-d", "-x", "80", "-y", "24", "bash", "-c", command+`; echo "ended $?"; read`)
	p.t.Cleanup(func() {
		p.finish(p.command("tmux", "-S", n.socket, "kill-server"))
		p.awaitEnds()
	})
	return n
}

func (n pane) tmux(args ...string) string {
	n.t.Helper()
	return n.finish(n.command("tmux", append([]string{"-u", "-f", "/dev/null", "-S", n.socket}, args...)...)).ok().Stdout
}

// press sends keys, and waits until all the texts are on the screen together.
func (n pane) press(keys string, texts ...string) {
	n.t.Helper()
	if keys != "" {
		n.tmux(append([]string{"send-keys"}, strings.Fields(keys)...)...)
	}
	for deadline := time.Now().Add(patience / 4); ; time.Sleep(20 * time.Millisecond) {
		screen, missing := n.tmux("capture-pane", "-p"), ""
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				missing = text
			}
		}
		if missing == "" {
			return
		}
		if time.Now().After(deadline) {
			n.t.Fatalf("after %q, %q is not on the screen:\n%s", keys, missing, screen)
		}
	}
}

const answerKeys = "[a] Allow once"

func TestApprovalScreenKeys(t *testing.T) {
	t.Parallel()
	p := newProject(t, guardedFiles)
	p.bash(p.Dir, "{ echo first; seq 2 60; } >long.sql; mkdir other; mv long.sql other; touch other/f").ok()
	mnt := p.mount("--ask-write", "db/", "--ask-write", "other/", "--ask-wait", "10m")
	screen := p.pane("mirage-mount approve")
	screen.press("", "No ask is waiting")

	held := p.call(mnt, "mv other/long.sql db/a.sql")
	screen.press("", answerKeys, "Tool: write", "mv (pid", "calling rename", ">M db/a.sql", " D other/long.sql", "- a", "+ first", "1 of 1 waiting", " left",
		"Always: every write under ask_write other/", "more below")
	screen.press("d", "Diff: side by side", "│+ first")
	screen.press("d", "Diff: context", "! first")
	screen.press("d NPage", "Diff: unified", "+ 20")
	screen.press("End", "+ 60")
	screen.press("Down", ">D other/long.sql", "- first")
	screen.tmux("resize-window", "-x", "120", "-y", "40")
	screen.press("Up", ">M db/a.sql", "+ 25")
	screen.press("r", "No ask is waiting")
	held.ends(t, false)

	held = p.call(mnt, "echo 1 >>db/a.sql")
	screen.press("", answerKeys, "+ 1")
	second := p.call(mnt, "rm other/f")
	screen.press("", "1 of 2 waiting")
	screen.press("Tab", "2 of 2 waiting", "Resource: other/f")
	screen.press("R", "1 of 1 waiting", answerKeys)
	second.ends(t, false)
	p.bash(mnt, "touch other/g").refused("Permission denied")
	screen.press("a", "No ask is waiting")
	held.ends(t, true)

	held = p.call(mnt, "echo 2 >>db/a.sql; echo 3 >>db/b.sql")
	screen.press("", answerKeys)
	screen.press("A", "No ask is waiting")
	held.ends(t, true)
	screen.press("q", "ended 0")
	p.run("approve").exits(2).refused("needs a terminal")
}

func TestApprovalScreenHonoursNoColor(t *testing.T) {
	t.Parallel()
	for setting, coloured := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		p := newProject(t, guardedFiles)
		p.bash(p.mount("--ask-write", "db/"), "echo 1 >>db/a.sql").refused("Permission denied")
		screen := p.pane(setting + " mirage-mount approve")
		screen.press("", answerKeys, "+ 1", "not held")
		if cells := screen.tmux("capture-pane", "-pe"); strings.Contains(cells, "\x1b[32m") != coloured {
			t.Errorf("with %s the screen is\n%q", setting, cells)
		}
	}
}

// editor stands in for a full-screen program. It paints on each resize, saves on "s" and prints other keys.
const editor = `printf '\e[?1049h\e[?25l'; stty raw -echo
paint() { printf '\e[2J\e[HEDITOR [%s] %s' "$typed" "$saved"; }
trap paint WINCH; paint
until [[ $key == x ]]; do
	key=; read -rn1 -t 0.05 key || continue
	if [[ $key != s ]]; then typed+=$key; elif (echo line >>db/a.sql) 2>/dev/null; then saved+="saved "; else saved+="refused "; fi
	paint
done
printf '\e[?1049l'`

func TestAskingOverAFullScreenProgram(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, guardedFiles)
	d.write("editor", editor)
	screen := d.pane("echo before; mirage-mount run --ask-write db/ -- bash editor")
	screen.press("", "EDITOR []")

	screen.press("s A A A", answerKeys, "Resource: db/a.sql", "+ line")
	d.bash(d.Dir, "cat db/a.sql").prints("a\n")
	screen.press("a", "EDITOR [", "] saved")
	if modes := screen.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}"); modes != "1 0\n" {
		t.Errorf("the program's alternate screen and hidden cursor came back as %q", modes)
	}
	screen.press("s", answerKeys)
	screen.press("C-c", "] saved saved")
	screen.press("s", answerKeys)
	screen.press("q")
	eventually(t, "the screen has gone", func() bool { return !strings.Contains(screen.tmux("capture-pane", "-p"), "Approval") })
	d.run("reject", d.asks(1)[0].ID).ok()
	screen.press("k", "k] saved")
	screen.press("x", "before", "ended 0")
	d.bash(d.Dir, "cat db/a.sql").prints("a\nline\n")
}

func TestIgnoredAskEndsInDenialWhileOtherFilesWork(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, guardedFiles)
	d.write("script", `(until [ -e go ]; do sleep 0.02; done; cat free >copy) & chmod 600 db/a.sql || echo refused`)
	screen := d.pane("mirage-mount run --ask-write db/ -- bash script")
	screen.press("", answerKeys)
	d.write("go", "")
	eventually(t, "another file is copied while the call is held", func() bool { return d.host("cmp free copy").Status == 0 })
	screen.press("C-c", "refused", "ended 0")

	screen = d.pane("mirage-mount run --ask-write db/ --ask-wait 300ms -- bash script")
	screen.press("", "nobody answered", "ended 0")
	// With no terminal nobody can be asked, and the summary says so.
	d.inside("echo x >>db/a.sql", "--ask-write", "db/").refused("db/a.sql")
	d.bash(d.Dir, "cat db/a.sql").prints("a\n")
}

func TestAskingAtThePrompt(t *testing.T) {
	t.Parallel()
	p := newProject(t, guardedFiles)
	p.write("mirage.yaml", "commands: {ask: [{commands: [rm], reason: think twice}]}")
	screen := p.pane("mirage-mount sh --runtime workspace")
	screen.press("", "project $")
	screen.press("rm Space free Enter", answerKeys, "Tool: rm", "rm free", "think twice")
	screen.press("a", "$ rm free\nproject $")
	screen.press("ls Enter", "db  mirage.yaml")
	screen.press("exit Enter", "ended 0")
}

func TestAnOpenScreenHoldsTheFirstCallOfAShortCommand(t *testing.T) {
	t.Parallel()
	d := newDeveloper(t, guardedFiles)
	screen := d.pane("mirage-mount approve --name w")
	screen.press("", "No ask is waiting")
	for _, command := range []string{"sh --name w --ask-write db/ -c 'rm db/a.sql'", "run --name w --ask-write db/ -- rm db/b.sql"} {
		held := d.call(d.Dir, "mirage-mount "+command)
		screen.press("", answerKeys)
		screen.press("a", "No ask is waiting")
		held.ends(t, true)
	}
}

// awaitEnds gives the runs that have lost their terminal the time to write their records.
func (p *project) awaitEnds() {
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if locks, _ := os.ReadDir(filepath.Join(p.Root, "state/mirage-mount/scratch")); len(locks) == 0 {
			break
		}
	}
	time.Sleep(50 * time.Millisecond)
}
