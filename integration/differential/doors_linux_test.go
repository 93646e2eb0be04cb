package differential

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spf13/afero"
	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/mounts/mounttable"
	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/internal/policy/inforce"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
	"github.com/mirage-mount/mirage-mount/mounts"
	"github.com/mirage-mount/mirage-mount/mounts/disk"
	"github.com/mirage-mount/mirage-mount/mounts/stage"
	"github.com/mirage-mount/mirage-mount/policy/rules"
	"github.com/mirage-mount/mirage-mount/shell"
	"github.com/mirage-mount/mirage-mount/vfs"
)

// A door takes a step, and returns what that read.
type door func(step) (string, error)

// A way is a kind of door.
type way struct {
	name string
	open func(*testing.T, *dispatcher.View) door
	// effects are those that its rules can have, and lacks reports an operation that it cannot make.
	effects []rules.Effect
	lacks   func(operation) bool
	// staged puts a stage between the door and the directory.
	staged bool
	// besideHost, if set, is the mode of a mount that stands in for open and shares its steps with the host.
	besideHost string
}

// whenCached are the effects that leave a mount in the cached mode.
var whenCached = []rules.Effect{rules.Hide, rules.Hide, rules.DenyWrite, rules.AskWrite}

var ways = []way{
	{name: "go", open: func(t *testing.T, v *dispatcher.View) door { return calling(t, v) }, effects: onWriting, lacks: lacksNone},
	{name: "cached", open: mounted("cached"), effects: whenCached, lacks: lacksNone},
	{name: "checked", open: mounted("checked"), effects: onWriting, lacks: lacksNone},
	{name: "shell", open: lineByLine, effects: onWriting, lacks: func(o operation) bool { return o.line == "" || o.is(holds) }},
	{name: "script", open: inOneLine, effects: onWriting, lacks: func(o operation) bool { return o.line == "" }},
	{name: "mixed", open: inTurns, effects: whenCached, lacks: lacksNone},
	{name: "staged", open: inTurns, effects: whenCached, lacks: lacksNone, staged: true},
	// A cached mount cannot write to a file that the host has taken its name from.
	{name: "host-cached", besideHost: "cached", effects: whenCached, lacks: func(o operation) bool { return o.is(holds) }},
	{name: "host-checked", besideHost: "checked", effects: onWriting, lacks: lacksNone},
}

func lacksNone(operation) bool { return false }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// viewOf shows a directory at "/", under the rules.
func viewOf(t *testing.T, dir string, set ruleSet) *dispatcher.View {
	return viewOn(openDisk(t, dir), set)
}

func openDisk(t *testing.T, dir string) afero.Fs {
	backend := must(disk.Open(dir))
	t.Cleanup(func() { backend.Close() })
	return backend
}

func openStage(t *testing.T, base afero.Fs) afero.Fs {
	backend := must(stage.Open(base, t.TempDir()))
	t.Cleanup(func() { backend.Close() })
	return backend
}

func viewOn(backend afero.Fs, set ruleSet) *dispatcher.View {
	table := must(mounttable.New(mounts.Mount{Prefix: "/", FS: backend, Mode: mounts.Exec}))
	return dispatcher.New(table, nil).View(dispatcher.Session{Policy: inforce.NewSlot(inforce.Policy{
		Paths: must(ruleset.Compile(ruleset.Roots{}, ruleset.Layer{Paths: set})),
		Hooks: must(chain.New(chain.Options{})),
	})})
}

// files is what a view and a directory of the host have in common.
type files interface {
	afero.Fs
	afero.Symlinker
	mounts.HardLinker
	mounts.FlagRenamer
	Unlink(name string) error
	Rmdir(name string) error
}

// systemCalls is the files of a directory, as any process has them.
type systemCalls struct {
	*afero.BasePathFs
	dir string
}

func onDirectory(dir string) files {
	return systemCalls{afero.NewBasePathFs(afero.NewOsFs(), dir).(*afero.BasePathFs), dir}
}

func (s systemCalls) SymlinkIfPossible(text, name string) error { return os.Symlink(text, s.dir+name) }
func (s systemCalls) Link(from, to string) error                { return os.Link(s.dir+from, s.dir+to) }
func (s systemCalls) Unlink(name string) error                  { return unix.Unlink(s.dir + name) }
func (s systemCalls) Rmdir(name string) error                   { return unix.Rmdir(s.dir + name) }

func (s systemCalls) RenameWith(from, to string, flags mounts.RenameFlags) error {
	return unix.Renameat2(unix.AT_FDCWD, s.dir+from, unix.AT_FDCWD, s.dir+to, uint(flags))
}

// A caller makes calls from Go, and may hold one file open.
type caller struct {
	files
	held afero.File
}

func (c *caller) release() {
	if c.held != nil {
		c.held.Close()
	}
}

func calling(t *testing.T, on files) door {
	c := &caller{files: on}
	t.Cleanup(c.release)
	return func(s step) (string, error) {
		if s.is(holds) && s.is(unnamed) && c.held == nil {
			return "", syscall.EBADF
		}
		return s.call(c, s)
	}
}

func mount(t *testing.T, view *dispatcher.View, mode string) (mountpoint string) {
	_, mountpoint = serve(t, view, mode)
	return mountpoint
}

func serve(t *testing.T, view *dispatcher.View, mode string) (server *vfs.Server, mountpoint string) {
	testenv.NeedFUSE(t)
	mountpoint = t.TempDir()
	server = must(vfs.Mount(view, mountpoint, vfs.Options{Checked: mode == "checked", Cached: mode == "cached"}))
	t.Cleanup(func() {
		if err := server.Unmount(); err != nil {
			t.Error(err)
		}
	})
	if got, why := server.Mode(); got != mode {
		t.Fatalf("the mode is %s: %s", got, why)
	}
	return server, mountpoint
}

func mounted(mode string) func(*testing.T, *dispatcher.View) door {
	return func(t *testing.T, view *dispatcher.View) door { return calling(t, onDirectory(mount(t, view, mode))) }
}

// inTurns sends each step through another door of one workspace, so that every cache must have
// heard of a change by the time that its call returns. The file that is held stays with the first:
// a cached mount does not know that it is open, and cannot write it once another door takes its name.
func inTurns(t *testing.T, view *dispatcher.View) door {
	doors := []door{mounted("checked")(t, view), mounted("cached")(t, view), calling(t, view), inOneLine(t, view)}
	return func(s step) (string, error) {
		switch {
		case s.is(holds):
			return doors[0](s)
		case s.line == "":
			return doors[s.first%(len(doors)-1)](s)
		}
		return doors[s.first%len(doors)](s)
	}
}

func newSession(t *testing.T, view *dispatcher.View) *shell.Session {
	sh := must(shell.New(shell.Options{}))
	t.Cleanup(func() { sh.Close() })
	return must(sh.NewSession(shell.SessionOptions{View: view, Dir: "/"}))
}

func lineByLine(t *testing.T, view *dispatcher.View) door {
	session := newSession(t, view)
	return func(s step) (string, error) {
		result := must(session.Run(t.Context(), shell.Line{Text: s.String(), Runtime: shell.Workspace}))
		return outcome(result.ExitCode == 0, string(result.Stdout)+string(result.Stderr))
	}
}

// inOneLine takes all steps within one line, so that nothing which a worker remembers is dropped
// between them.
func inOneLine(t *testing.T, view *dispatcher.View) door {
	const loop = `exec 2>&1; while read -r line; do eval "$line"; echo "@$?"; done`
	session := newSession(t, view)
	stdin, lines := io.Pipe()
	printed, stdout := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		result, err := session.Run(t.Context(), shell.Line{Text: loop, Runtime: shell.Workspace, Stdin: stdin, Stdout: stdout})
		stdout.CloseWithError(errors.Join(err, fmt.Errorf("the line has ended: %s", result.Stderr)))
	}()
	t.Cleanup(func() {
		lines.Close()
		printed.Close()
		<-ended
	})
	answers := bufio.NewReader(printed)
	return func(s step) (string, error) {
		must(fmt.Fprintln(lines, s))
		text := must(answers.ReadString('@'))
		return outcome(must(answers.ReadString('\n')) == "0\n", strings.TrimSuffix(text, "@"))
	}
}

// errWorded stands for a command's own objection, which names no errno.
var errWorded = errors.New("the command objects")

// outcome reads the errno back from a command's message.
func outcome(succeeded bool, text string) (string, error) {
	if succeeded {
		return text, nil
	}
	first, _, _ := strings.Cut(strings.ToLower(text), "\n")
	if strings.Contains(first, "dangling symlink") {
		return "", errors.Join(errWorded, syscall.ENOENT) // chmod also says so for ENOTDIR
	}
	for errno := syscall.EPERM; errno <= syscall.ESTALE; errno++ {
		if strings.HasSuffix(first, ": "+errno.Error()) {
			return "", fmt.Errorf("%w (%s)", errno, text)
		}
	}
	return "", fmt.Errorf("%w (%s)", errWorded, text)
}
