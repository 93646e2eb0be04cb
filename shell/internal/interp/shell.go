package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A shell is what bash keeps in one process. Only one goroutine uses it.
//
// A subshell starts as a shallow copy. So, but for those that fork clones, its maps and
// slices are never changed in place: they are replaced.
type shell struct {
	runner *Runner
	line   *line
	// ctx ends when this shell is killed, and group when its jobs are too.
	ctx, group context.Context
	process    *process
	rootPID    int
	// changed is set when anything that belongs in a State changes.
	changed bool

	dir      string
	dirStack []string
	umask    fs.FileMode
	fds      descriptors
	opts     options
	vars     map[string]*variable
	scopes   []scope
	funcs    map[string]*function
	aliases  map[string]string
	hashed   map[string]string
	name     string
	params   []string

	traps map[string]string
	// shownTraps are the parent's, which trap lists until this subshell sets one.
	shownTraps map[string]string
	// trapStatus is $? from before the last of the runningTraps.
	runningTraps []string
	trapStatus   int

	// execDepth is the depth at which a nested shell takes this one's place, as by exec.
	execDepth int
	jobs      []*job
	lastJob   int

	status     int
	pipeStatus []int
	// substStatus is the status of the current command's last substitution.
	substStatus int
	// substFds are the descriptors of the process substitutions in use.
	substFds []int
	lastArg  string
	// optionPos is how far getopts is into a cluster of options.
	optionPos int
	started   time.Time
	random    random
	// unspecial holds the names, such as RANDOM, that unset has made ordinary.
	unspecial map[string]bool
	regex     cachedRegex

	position
	frames []frame
	jump   jump
	// abandoning is set during an abandonLine, so that an exit need not be caught and thrown again.
	abandoning bool
	// loops counts the loops that break can reach, and conditions the enclosing commands
	// that suspend set -e.
	loops, conditions int
	// depth counts against Limits.Depth. nesting counts every kind of recursion.
	depth, nesting, expressions, subshells, traceDepth int
}

// A position is where the shell is in its text.
type position struct {
	file    string
	lineNo  int
	command *tree.Command
	place   int
	nested  bool
}

// A frame is a call of a function, or a sourced file.
type frame struct {
	name, file string
	callLine   int
}

// A jump is a break, continue or return on its way out.
type jump struct {
	kind jumpKind
	// loops counts the loops still to leave.
	loops int
}

type jumpKind uint8

const (
	noJump jumpKind = iota
	breakJump
	continueJump
	returnJump
)

// An unwind is the panic with which a shell leaves what it is doing. The status is set first.
type unwind uint8

const (
	// abandonLine drops the rest of the current line of text, as a failed expansion does.
	abandonLine unwind = iota
	exitShell
)

func (sh *shell) exit(status int) {
	sh.status = status
	panic(exitShell)
}

// abandon reports an error and drops the rest of the line.
func (sh *shell) abandon(err error) {
	sh.report(err)
	if sh.status = 1; sh.opts.errexit && sh.conditions == 0 {
		panic(exitShell)
	}
	sh.abandoning = true
	panic(abandonLine)
}

// stopAbandoning is deferred where an abandonLine ends.
func (sh *shell) stopAbandoning(nesting int) {
	if !sh.abandoning {
		return
	}
	if cause := recover(); cause != abandonLine {
		panic(cause)
	}
	sh.abandoning, sh.nesting = false, nesting
}

// fatal reports an error that ends the shell.
func (sh *shell) fatal(format string, args ...any) {
	sh.errorf(format, args...)
	if sh.subshells == 0 && sh.file == "" && !sh.opts.errexit {
		sh.exit(127)
	}
	sh.exit(1)
}

// exceed ends the whole line, for a passed limit.
func (sh *shell) exceed(format string, args ...any) {
	sh.line.halt(&fault{fmt.Sprintf(format, args...)})
	sh.exit(2)
}

func (l *line) tooLarge(limit int) {
	l.halt(&fault{fmt.Sprintf("a value or substitution is over the limit of %d bytes", limit)})
}

func (sh *shell) checkSize(size int) {
	if limit := sh.runner.config.Limits.ValueSize; size > limit {
		sh.line.tooLarge(limit)
		sh.exit(2)
	}
}

func (sh *shell) tooDeep() {
	sh.exceed("nesting is over the limit of %d levels", sh.runner.config.Limits.Depth)
}

// descend enters a function, a text or a subshell; ascend leaves it.
func (sh *shell) descend() {
	if sh.depth >= sh.runner.config.Limits.Depth {
		sh.tooDeep()
	}
	sh.depth++
}

func (sh *shell) ascend() { sh.depth-- }

// nest bounds the stack that commands and words within those levels can add.
func (sh *shell) nest() {
	const perLevel = 16
	if sh.nesting >= perLevel*sh.runner.config.Limits.Depth {
		sh.tooDeep()
	}
	sh.nesting++
}

func (sh *shell) unnest() { sh.nesting-- }

// poll ends a shell that has been killed or cancelled.
func (sh *shell) poll() {
	if sh.ctx.Err() != nil {
		sh.exit(killedStatus(sh.ctx))
	}
}

// contain runs body as the whole life of a shell, and reports whether it was cut short.
// Any other panic than an unwind ends the line.
func (sh *shell) contain(body func()) (exited bool) {
	defer func() {
		cause := recover()
		if _, expected := cause.(unwind); cause != nil && !expected {
			sh.line.halt(&fault{"internal error: " + strconv.Quote(fmt.Sprint(cause))})
			sh.status = 2
		}
		exited, sh.jump, sh.abandoning = cause != nil, jump{}, false
	}()
	body()
	sh.poll()
	sh.runSignalTraps()
	return false
}

// fork returns a subshell, which must then be given to finish.
func (sh *shell) fork(parent context.Context) *shell {
	child := *sh
	child.vars, child.scopes, child.fds = maps.Clone(sh.vars), slices.Clone(sh.scopes), sh.fds.clone()
	for i := range child.scopes {
		child.scopes[i].names = slices.Clip(child.scopes[i].names)
	}
	child.frames, child.jobs = slices.Clip(sh.frames), slices.Clone(sh.jobs)
	child.pipeStatus, child.substFds = slices.Clone(sh.pipeStatus), nil
	child.random, child.regex = random{seed: rand.Uint32()}, cachedRegex{}
	child.subshells++
	child.resetTraps()
	child.becomeProcess(parent, sh.runner.newPID())
	return &child
}

// finish runs body in a subshell, ends the subshell, and returns its status.
func (sh *shell) finish(body func()) int {
	sh.contain(func() {
		sh.descend()
		body()
	})
	sh.runExitTrap()
	sh.release()
	return sh.status
}

// release gives up what a process holds.
func (sh *shell) release() {
	for fd := range sh.fds {
		if err := sh.fds.set(fd, nil); err != nil {
			sh.status = max(sh.status, 1)
			sh.closeFailed(err)
		}
	}
	sh.line.processes.Delete(sh.process.pid)
	sh.process.cancel(nil)
}

// reading returns the options for text that is read at run time.
func (sh *shell) reading() tree.Options {
	return tree.Options{Line: sh.lineNo, Depth: sh.runner.config.Limits.Depth}
}

// mustRead deals with an error from reading such text.
func (sh *shell) mustRead(err error) {
	switch {
	case err == nil:
	case errors.Is(err, tree.ErrTooDeep):
		sh.tooDeep()
	case errors.Is(err, tree.ErrTooLarge):
		sh.checkSize(sh.runner.config.Limits.ValueSize + 1)
	default:
		sh.abandon(err)
	}
}

func (sh *shell) stderr() io.Writer { return sh.fds.lend(sh.ctx, 2) }

func (sh *shell) errorf(format string, args ...any) {
	sh.complain(sh.stderr(), fmt.Errorf(format, args...))
}

func (sh *shell) report(err error) { sh.complain(sh.stderr(), err) }

func (sh *shell) complain(stderr io.Writer, err error) {
	if denied, ok := errors.AsType[deniedError](err); ok {
		fmt.Fprintln(stderr, denied)
		return
	}
	fmt.Fprintf(stderr, "%s: line %d: %v\n", cmp.Or(sh.file, sh.name), sh.lineNo, err)
}

// with returns a copy of m in which key has a value.
func with[V any](m map[string]V, key string, value V) map[string]V {
	changed := make(map[string]V, len(m)+1)
	maps.Copy(changed, m)
	changed[key] = value
	return changed
}

// without returns a copy of m that lacks key.
func without[V any](m map[string]V, key string) map[string]V {
	changed := maps.Clone(m)
	delete(changed, key)
	return changed
}

func statusOf(success bool) int {
	if success {
		return 0
	}
	return 1
}
