package integration

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/testkit/testenv"
)

var rounds = flag.Int("rounds", 150, "how often each race between the host and the workspace is run")

const python = "/usr/bin/python3"

// A way is how a program comes to use the workspace.
type way struct {
	name           string
	staged, cached bool
	// isMount is set for a plain mount, where nothing passes through us but file calls.
	isMount bool
}

var (
	byRun         = way{name: "run", cached: true}
	byStagedRun   = way{name: "staged", cached: true, staged: true}
	byMount       = way{name: "mount", isMount: true}
	byCachedMount = way{name: "cached", isMount: true, cached: true}

	everyWay = []way{byRun, byStagedRun, byMount, byCachedMount}
	// exactWays are those that promise no stale answer, and sharingWays those that write to the host.
	exactWays   = []way{byRun, byStagedRun, byMount}
	sharingWays = []way{byRun, byMount, byCachedMount}
)

// A meeting is a program on the host and one in the workspace, in the same project as the same user.
type meeting struct {
	*developer
	way
	flags           []string
	outside, within *side
}

// meet runs a test in each of the ways and as each user, after a script on the host.
func meet(t *testing.T, ways []way, prepare string, flags []string, test func(*meeting)) {
	testenv.NeedPrograms(t, python)
	t.Parallel()
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			asEachUser(t, nil, func(d *developer) {
				d.nameTheUser()
				if w == byCachedMount {
					d.useMode("cached")
				}
				d.host(prepare).ok()
				m := &meeting{developer: d, way: w, flags: flags}
				m.outside = m.startSide(d.program(python, "-c", interpreter))
				m.within = m.startSide(m.enter(python, "-c", interpreter))
				test(m)
			})
		})
	}
}

// nameTheUser gives the ordinary user the name that fusermount3 wants.
func (d *developer) nameTheUser() {
	if i := slices.Index(d.prefix, asOrdinaryUser); i >= 0 {
		d.write(filepath.Join(d.Root, "passwd"), fmt.Sprintf("user:x:%[1]d:%[1]d::/:/bin/sh\n", ordinaryUID))
		d.prefix[i] = `mount --bind "$0/../passwd" /etc/passwd; ` + asOrdinaryUser
	}
}

// enter prepares a program to run in the workspace.
func (m *meeting) enter(args ...string) *exec.Cmd {
	if m.isMount {
		script := `m=$(mktemp -d -p ..); mirage-mount mount --daemon ` + strings.Join(m.flags, " ") + ` "$m" >/dev/null
			trap 'mirage-mount unmount "$m"' EXIT; (cd "$m"; exec "$@")`
		command := slices.Concat([]string{"bash", "-ec", script, "bash"}, args)
		if m.prefix == nil && os.Geteuid() == 0 { // or the ordinary users' namespaces would keep copies of the mount
			command = slices.Concat([]string{"unshare", "--mount"}, command)
		}
		return m.program(command...)
	}
	command := slices.Concat([]string{binary, "run"}, m.flags)
	if m.staged {
		command = append(command, "--stage")
	}
	return m.program(slices.Concat(command, []string{"--"}, args)...)
}

// interpreter runs each line of its input, a piece of Python in JSON, and prints the value of an expression,
// "ok" after statements, or the name of an error.
const interpreter = `
import ctypes, errno, fcntl, json, mmap, os, select, signal, socket, sqlite3, struct, subprocess, sys, threading, time
def get(name):
    with open(name) as f: return f.read()
def put(name, text):
    with open(name, 'w') as f: f.write(text)
def replace(name, text):
    put(name + '.new', text); os.rename(name + '.new', name)
for line in iter(sys.stdin.readline, ''):
    try:
        try: code = compile(json.loads(line), 'line', 'eval')
        except SyntaxError: code = compile(json.loads(line), 'line', 'exec')
        value = eval(code)
    except OSError as e: value = errno.errorcode.get(e.errno, repr(e))
    except Exception as e: value = str(e)
    print(json.dumps('ok' if value is None else str(value)), flush=True)
`

// A side is such an interpreter.
type side struct {
	t       *testing.T
	cmd     *exec.Cmd
	input   io.WriteCloser
	answers *bufio.Reader
}

func (m *meeting) startSide(cmd *exec.Cmd) *side {
	output, err := cmd.StdoutPipe()
	must(m.t, err)
	s := &side{t: m.t, cmd: cmd, answers: bufio.NewReader(output)}
	s.input, err = cmd.StdinPipe()
	must(m.t, err)
	cmd.Stderr = m.t.Output()
	cmd.Cancel, cmd.WaitDelay = nil, time.Duration(*rounds)*patience/500 // more rounds get more time before the kill
	must(m.t, cmd.Start())
	m.t.Cleanup(func() {
		s.input.Close()
		if err := cmd.Wait(); err != nil {
			m.t.Errorf("the interpreter ended with %v", err)
		}
	})
	s.do("None")
	return s
}

// begin has some code started, and result waits for it to end.
func (s *side) begin(format string, args ...any) {
	s.t.Helper()
	must(s.t, json.NewEncoder(s.input).Encode(fmt.Sprintf(format, args...)))
}

func (s *side) result() (value string) {
	s.t.Helper()
	line, err := s.answers.ReadBytes('\n')
	must(s.t, err)
	must(s.t, json.Unmarshal(line, &value))
	return value
}

func (s *side) eval(format string, args ...any) string {
	s.t.Helper()
	s.begin(format, args...)
	return s.result()
}

func (s *side) gives(want, format string, args ...any) {
	s.t.Helper()
	if got := s.eval(format, args...); got != want {
		s.t.Fatalf("%s\n got: %.200q\nwant: %.200q", fmt.Sprintf(format, args...), got, want)
	}
}

func (s *side) do(format string, args ...any) {
	s.t.Helper()
	s.gives("ok", format, args...)
}

func (s *side) comesTo(want, format string, args ...any) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf(format, args...)+" gives "+want, func() bool { return s.eval(format, args...) == want })
}

// sees is gives where the way promises no stale answer, and otherwise comesTo.
func (m *meeting) sees(want, format string, args ...any) {
	m.t.Helper()
	if m.way == byCachedMount {
		m.within.comesTo(want, format, args...)
	} else {
		m.within.gives(want, format, args...)
	}
}
