package interp

import (
	"io"
	"slices"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// An invocation is a simple command after expansion.
type invocation struct {
	args []string
	// arrays holds the elements of the arguments that were typed as name=(...).
	arrays    map[string][]item
	redirects []redirection
	finds     search
	// env, if not nil, replaces the shell's exported variables for a program.
	env []string
}

// A search says what a command's name may stand for.
type search uint8

const (
	anyCommand search = iota
	notFunctions
	onlyPrograms
)

func (sh *shell) runSimple(simple *tree.Simple, redirects []*tree.Redirect) {
	sh.runTrap("DEBUG")
	sh.substStatus = 0
	in := sh.expandArguments(simple.Words)
	if len(in.args) == 0 {
		sh.runAssignments(simple.Assigns, redirects)
		return
	}
	var err error
	if in.redirects, err = sh.expandRedirects(redirects); err != nil {
		sh.status = sh.failure(err)
		return
	}
	if len(simple.Assigns) > 0 {
		sh.pushScope(false)
		defer sh.popScope()
	}
	for _, a := range simple.Assigns {
		if err := sh.assignForCommand(a); sh.failure(err) != 0 && isDenied(err) {
			sh.status = 1
			return
		}
	}
	sh.traceCommand(in.args)
	sh.status = sh.invoke(in)
	sh.lastArg = in.args[len(in.args)-1]
}

// runAssignments runs a command that has no name.
func (sh *shell) runAssignments(assigns []*tree.Assign, redirects []*tree.Redirect) {
	for _, a := range assigns {
		if err := sh.assign(a); isDenied(err) {
			sh.status = sh.failure(err)
			return
		} else if err != nil {
			sh.abandon(err)
		}
	}
	sh.lastArg = ""
	if slices.ContainsFunc(redirects, func(r *tree.Redirect) bool { return r.FdVar != "" }) {
		// With no command, not even {name}>file lasts.
		child := sh.fork(sh.ctx)
		sh.status = child.finish(func() { child.withRedirects(redirects, func() { child.status = child.substStatus }) })
		return
	}
	sh.withRedirects(redirects, func() { sh.status = sh.substStatus })
}

func (sh *shell) expandArguments(words []*tree.Word) invocation {
	var in invocation
	b := builder{sh: sh, fields: make([]string, 0, len(words))}
	for _, word := range words {
		if len(b.fields) > 0 && b.fields[0] == "unset" && sh.namesKey(word) {
			b.emit(sh.expandAs(word, asArithmetic))
			continue
		}
		if word.Assign == nil {
			b.word(word)
			continue
		}
		if !word.Braces || !sh.opts.braceexpand {
			b.declared(word.Assign, &in)
			continue
		}
		// Bash splits the words that braces give, as it does any other argument.
		b.word(&tree.Word{Raw: word.Raw, Braces: true})
	}
	in.args = b.fields
	return in
}

// namesKey reports whether a word is typed as name[key], of an associative array.
func (sh *shell) namesKey(word *tree.Word) bool {
	name, subscript, _ := sh.cutSubscript(word.Raw)
	return subscript != "" && !word.Braces && sh.vars[name].is(Associative)
}

// declared expands an assignment that is an argument of declare or its kin.
func (b *builder) declared(a *tree.Assign, in *invocation) {
	if a.Value == nil {
		associative := b.sh.vars[a.Name].is(Associative) || slices.ContainsFunc(b.fields, asksForAssociative)
		in.arrays = with(in.arrays, a.Raw, b.sh.expandItems(a.Elements, associative))
		b.emit(a.Raw)
		return
	}
	b.emit(a.Raw[:len(a.Raw)-len(a.Value.Raw)] + b.sh.expandText(a.Value))
}

// invoke is the one door for commands: it has a command admitted, opens its
// redirections, and runs it.
func (sh *shell) invoke(in invocation) (status int) {
	target := sh.findCommand(in.args[0], in.finds)
	call := &Call{Kind: target.kind, Args: in.args, Dir: sh.dir, Redirects: namedFiles(in.redirects), Place: sh.place, Nested: sh.nested}
	admission, refusal := sh.runner.config.Host.Admit(sh.ctx, call)
	if admission == nil {
		sh.poll()
		return sh.refuse(refusal, in.redirects)
	}
	var saved savedFds
	unwinding := true
	defer func() {
		if unwinding {
			status = sh.status
		}
		if !sh.restoreFds(&saved) {
			status = max(status, 1)
		}
		status = admission.Done(status, sh.stderr())
		sh.status = status
	}()
	status = 1
	if sh.applyRedirects(&saved, in.redirects, admission.FS()) {
		status = sh.runAdmitted(target, in, admission, &saved)
	}
	unwinding = false
	return status
}

// refuse reports a refusal through the command's redirections, up to the first that would
// open anything.
func (sh *shell) refuse(refusal *Refusal, redirects []redirection) int {
	if i := slices.IndexFunc(redirects, redirection.hasEffects); i >= 0 {
		redirects = redirects[:i]
	}
	var saved savedFds
	defer sh.restoreFds(&saved)
	sh.applyRedirects(&saved, redirects, sh.runner.config.Host.FS())
	_, _ = io.WriteString(sh.stderr(), refusal.Message)
	return refusal.Status
}

func (sh *shell) runAdmitted(target found, in invocation, admission Admission, saved *savedFds) int {
	files := sh.filesOf(admission.FS())
	switch target.kind {
	case Function:
		return sh.callFunction(target.function, in.args[1:])
	case ScriptFile:
		return sh.runScriptFile(files, target.path, in)
	}
	var stdout, stderr io.Writer = sh.fds.lend(sh.ctx, 1), sh.stderr()
	if sh.fds.get(1) == sh.fds.get(2) {
		stderr = stdout // so that a real program gets one pipe, which keeps its order
	}
	stdout, stderr = admission.Wrap(stdout, stderr, sh.fds.get(1) == sh.line.stdout)
	if target.kind == Builtin {
		c := &builtinCall{sh: sh, invocation: in, name: target.path, files: files, stdout: stdout, stderr: stderr, saved: saved}
		c.args, c.external = in.args[1:], target.external
		return target.builtin(c)
	}
	proc := &command.Proc{
		Ctx: sh.ctx, Args: in.args, Env: sh.environmentFor(in), Dir: sh.dir, Umask: sh.umask,
		Stdin: sh.fds.lend(sh.ctx, 0), Stdout: stdout, Stderr: stderr, FS: files, Spawn: sh.spawn, LookPath: sh.findProgram,
		NoInput: sh.fds.open(0).IsDevice(),
	}
	for fd := range proc.Terminal {
		proc.Terminal[fd] = sh.fds.open(fd).Terminal
	}
	proc.Complain = func(err error) { sh.complain(stderr, err) }
	return admission.Run(proc)
}

func (sh *shell) environmentFor(in invocation) []string {
	if in.env != nil {
		return in.env
	}
	return sh.environment()
}
