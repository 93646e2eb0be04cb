package shell

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mirage-mount/mirage-mount/dispatcher"
	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
	"github.com/mirage-mount/mirage-mount/netgate"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// A Var is a variable that a session starts with.
type Var struct {
	Name, Value      string
	Export, ReadOnly bool
}

// SessionOptions configures a [Session]. Only View and Dir are required.
type SessionOptions struct {
	// View gives the session its files and its policy.
	View *dispatcher.View
	Dir  string
	// Vars is the whole environment. Of two with one name the later counts.
	Vars []Var
	// Gate is the way out for curl and wget. Without one they reach nothing.
	Gate *netgate.Gate
	// MaxBody bounds the bytes of one response. It is 2 GiB by default.
	MaxBody int64
	// Limits are in order of precedence: each field comes from the first that gives it.
	Limits []CommandLimit

	// Commands run in this process, whatever the runtime, in place of any program of that name.
	Commands map[string]Command
	// Runtimes holds the runtimes other than [Auto] and [Workspace].
	Runtimes map[string]Runtime
	// Captures maps a command to the runtime that serves it under [Auto].
	Captures map[string]string
}

// A Session keeps the working directory, variables, functions and options from line to
// line. It holds no process and needs no closing. It is safe for concurrent use.
type Session struct {
	shell *Shell
	opts  SessionOptions
	// agentLimits takes the place of the options' limits in a line for an agent.
	agentLimits []CommandLimit
	latest      atomic.Pointer[court]

	turn    chan struct{} // held while a line runs
	first   *state
	state   atomic.Pointer[state]
	running atomic.Pointer[run]
}

// A state is what one line left. It is never changed, and no two lines leave the same one,
// so its address tells whether a worker is up to date.
type state struct {
	wire.State
	// hidden names the variables that have been taken out.
	hidden *ruleset.Vars
}

// NewSession returns a new session.
func (sh *Shell) NewSession(opts SessionOptions) (*Session, error) {
	if opts.View == nil || !path.IsAbs(opts.Dir) {
		return nil, errors.New("a shell session needs a view and an absolute directory")
	}
	s := &Session{shell: sh, opts: opts, turn: make(chan struct{}, 1)}
	if err := s.checkRuntimes(); err != nil {
		return nil, err
	}
	s.agentLimits = slices.Concat(opts.Limits, agentLimits())

	first := wire.State{Dir: path.Clean(opts.Dir), Umask: posix.Umask(), Vars: map[string]interp.Variable{}}
	for _, v := range opts.Vars {
		variable := interp.Variable{Value: v.Value}
		if v.Export {
			variable.Attrs |= interp.Exported
		}
		if v.ReadOnly {
			variable.Attrs |= interp.ReadOnly
		}
		first.Vars[v.Name] = variable
	}
	s.first = s.court().adopt(first)
	s.state.Store(s.first)
	return s, nil
}

// Dir returns the working directory, as the last line left it.
func (s *Session) Dir() string { return s.state.Load().Dir }

// Lookup returns a variable, as the last line left it. A hidden one reads as unset.
func (s *Session) Lookup(name string) (value string, ok bool) {
	if s.opts.View.Policy().Vars.Hides(name) {
		return "", false
	}
	v, ok := s.state.Load().Vars[name]
	if v.Attrs&(interp.Indexed|interp.Associative) != 0 {
		if i := slices.Index(v.Keys, "0"); i >= 0 && i < len(v.Values) {
			return v.Values[i], true
		}
		return "", false
	}
	return v.Value, ok && v.Attrs&interp.Unset == 0
}

// Limits returns the limits of the session's shell.
func (s *Session) Limits() Limits { return s.shell.limits }

// Incomplete reports whether text stops inside a command, so that a prompt should ask for more.
func Incomplete(text string) bool { return interp.Incomplete(text) }

// hookSession is the session as a hook sees it in the middle of a line.
type hookSession struct {
	*Session
	dir string
	// written, if not nil, is a write that has landed in the worker.
	written *interp.VarWrite
}

func (h hookSession) Dir() string { return h.dir }

func (h hookSession) Profile() string {
	if outer := h.opts.View.Session().State; outer != nil {
		return outer.Profile()
	}
	return ""
}

func (h hookSession) Lookup(name string) (string, bool) {
	if w := h.written; w != nil && w.Name == name && w.Verb != policy.VerbMark {
		return w.Value, w.Verb == policy.VerbSet
	}
	return h.Session.Lookup(name)
}

// scope returns what every hook is told about a call through view.
func (s *Session) scope(view *dispatcher.View, dir string) policy.Scope {
	scope := view.Scope()
	scope.Session = hookSession{Session: s, dir: dir}
	return scope
}

func (s *Session) checkRuntimes() error {
	for name, runtime := range s.opts.Runtimes {
		if name == "" || name == Auto || name == Workspace || runtime == nil {
			return fmt.Errorf("%q cannot be registered as a runtime", name)
		}
	}
	for name, command := range s.opts.Commands {
		if name == "" || command == nil || strings.Contains(name, "/") || interp.IsBuiltin(name) {
			return fmt.Errorf("%q cannot be registered as a command: it needs a plain name that is no shell builtin", name)
		}
	}
	for _, runtime := range s.opts.Captures {
		if err := s.CheckRuntime(runtime); err != nil {
			return err
		}
	}
	return nil
}
