package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A Runner is one shell. It runs one script at a time.
type Runner struct {
	config Config
	main   *shell
	// hidden holds the variables that the shell may not see.
	hidden map[string]Variable
	// hooked is set if the host wants to hear of variable writes.
	hooked bool
	lines  uint64
	// lastPID counts the process ids that have been made up.
	lastPID atomic.Int64
	// epoch grows whenever a copy of a shell starts to run beside the original, which
	// from then on may not change its variables in place.
	epoch atomic.Uint64
	// absentDirs holds the directories of PATH that were found not to exist.
	absentDirs sync.Map
}

func (l Limits) withDefaults() Limits {
	return Limits{Depth: cmp.Or(l.Depth, 1000), Jobs: cmp.Or(l.Jobs, 256), ValueSize: cmp.Or(l.ValueSize, 32<<20)}
}

// New returns a shell in the given state.
func New(config Config, state State) *Runner {
	config.Limits = config.Limits.withDefaults()
	if config.Machine == nil {
		config.Machine = &command.Host{}
	}
	hooks := config.Vars
	r := &Runner{config: config, hooked: hooks.Before != nil || hooks.After != nil}
	r.main = r.restore(state)
	return r
}

// Changed reports whether anything but the status has changed since New or State.
func (r *Runner) Changed() bool { return r.main.changed }

// A line is what all the shells that serve one [Script] share.
type line struct {
	id   uint64
	ctx  context.Context
	halt context.CancelCauseFunc
	// stdin and stdout are the script's own.
	stdin, stdout *stream.Stream
	// output serialises the writes to the caller.
	output sync.Mutex

	running sync.WaitGroup
	jobs    atomic.Int64
	// processes maps a process id to its *process.
	processes sync.Map
}

// A fault is a passed limit or a panic. It ends the line.
type fault struct{ message string }

func (f *fault) Error() string { return f.message }

// Run runs a script and waits for the jobs that it starts.
func (r *Runner) Run(ctx context.Context, script Script) Result {
	r.lines++
	l := &line{id: r.lines}
	l.ctx, l.halt = context.WithCancelCause(ctx)
	defer l.halt(nil)

	sh := r.main
	sh.line, sh.group, sh.jobs, sh.file = l, l.ctx, nil, script.File
	sh.becomeProcess(l.ctx, r.config.PID)
	sh.fds = descriptors{stream.Input(script.Stdin), stream.Output(script.Stdout, &l.output), stream.Output(script.Stderr, &l.output)}
	for fd, s := range sh.fds {
		s.Terminal = script.Terminal[fd]
	}
	l.stdin, l.stdout = sh.fds[0], sh.fds[1]

	exited := sh.contain(func() { sh.runText(script.Text, tree.Options{Origin: l.id, Line: 1}, true) })
	if exited || script.Final {
		sh.runExitTrap()
	}
	sh.release()
	// As at bash's prompt, set -n does not outlast its line.
	sh.opts.noexec, sh.nesting = false, 0
	l.running.Wait()

	result := Result{Status: sh.status, Exited: exited, Err: ctx.Err()}
	if f, ok := errors.AsType[*fault](context.Cause(l.ctx)); ok {
		result = Result{Status: 2, Err: f}
		if script.Stderr != nil {
			fmt.Fprintf(script.Stderr, "%s: %s\n", sh.name, f.message)
		}
	}
	return result
}

// Parse returns the syntax tree of text. With an error, the tree holds the lines that
// would run before it. A [Call.Place] is the offset of a command in this tree.
func Parse(text string, limits Limits) (*syntax.File, error) {
	return tree.Outline(text, tree.Options{Line: 1, Depth: limits.withDefaults().Depth})
}

// LiteralWord returns the value of a command's word or a redirection's target in a tree
// from [Parse], unless that is only known at run time.
func LiteralWord(word *syntax.Word) (value string, ok bool) {
	if len(word.Parts) == 1 {
		if quoted, ok := word.Parts[0].(*syntax.SglQuoted); ok && !quoted.Dollar {
			return quoted.Value, true
		}
	}
	return "", false
}

// Incomplete reports whether text stops in the middle of a command, so that a prompt
// should ask for another line.
func Incomplete(text string) bool {
	for reader := tree.NewReader(text, tree.Options{Depth: Limits{}.withDefaults().Depth}); reader.More(); {
		line, err := reader.Next(tree.Dialect{})
		if err != nil {
			syntaxErr, ok := errors.AsType[*tree.Error](err)
			return ok && syntaxErr.Incomplete
		}
		if line.Unclosed {
			return true
		}
	}
	return false
}
