package interp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// newProcess returns a shell that knows only what a new process would: its environment,
// directory, umask and descriptors. It must then be given to finish.
func (sh *shell) newProcess(ctx context.Context, env []string) *shell {
	child := sh.runner.newShell(sh.dir, "bash")
	child.line, child.group, child.umask, child.fds = sh.line, sh.group, sh.umask, sh.fds.clone()
	child.depth, child.nesting, child.place, child.nested, child.lineNo = sh.depth, sh.nesting, sh.place, true, 1
	child.becomeProcess(ctx, sh.runner.newPID())
	child.rootPID = child.process.pid
	for _, pair := range env {
		if name, value, _ := strings.Cut(pair, "="); !strings.HasPrefix(name, functionPrefix) && !sh.isHidden(name) {
			child.vars[name] = &variable{attrs: Exported, value: value}
		}
	}
	return child
}

// spawn is Proc.Spawn. The shell waits for the command that calls it, so many calls can
// read the shell at once.
func (sh *shell) spawn(spec command.Child) int {
	if len(spec.Args) == 0 {
		return 127
	}
	env := append([]string{}, spec.Env...)
	child := sh.newProcess(cmp.Or(spec.Ctx, sh.ctx), env)
	if child.dir = cmp.Or(spec.Dir, sh.dir); !strings.HasPrefix(child.dir, "/") {
		child.dir = sh.dir + "/" + child.dir
	}
	if spec.Ctx != nil && spec.Ctx != sh.ctx {
		child.group = spec.Ctx
	}
	child.name, child.file, child.lineNo = sh.name, sh.file, sh.lineNo
	var output sync.Mutex
	child.fds.replace(0, stream.Input(spec.Stdin))
	child.fds.replace(1, stream.Output(spec.Stdout, &output))
	child.fds.replace(2, stream.Output(spec.Stderr, &output))
	return child.finish(func() { child.status = child.invoke(invocation{args: spec.Args, finds: onlyPrograms, env: env}) })
}

// readFile returns the text of a script.
func (sh *shell) readFile(files command.FS, name string) (string, error) {
	file, err := files.OpenFile(name, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return sh.readAll(file)
}

func (sh *shell) readAll(r io.Reader) (string, error) {
	var text strings.Builder
	_, err := io.Copy(&text, io.LimitReader(r, int64(sh.runner.config.Limits.ValueSize)+1))
	sh.poll()
	sh.checkSize(text.Len())
	if first, _, _ := strings.Cut(text.String(), "\n"); err == nil && strings.Contains(first, "\x00") {
		return "", errors.New("cannot execute binary file")
	}
	return strings.ReplaceAll(text.String(), "\x00", ""), err
}

func fileError(name string, err error) error {
	return fmt.Errorf("%s: %s", name, command.Describe(err))
}

func (sh *shell) runScriptFile(files command.FS, name string, in invocation) int {
	text, err := sh.readFile(files, name)
	if err != nil {
		sh.report(fileError(name, err))
		return 126
	}
	first, _, _ := strings.Cut(text, "\n")
	options, _ := shebangOptions(first)
	load := func(string) (string, error) { return text, nil }
	return sh.runShell("bash", slices.Concat(options, []string{name}, in.args[1:]), sh.environmentFor(in), load)
}

func builtinShell(c *builtinCall) int {
	if len(c.args) > 0 && c.args[0] == "--version" {
		return c.print("GNU bash compatible shell of mirage-mount, version " + bashVersion + "\n")
	}
	load := func(name string) (string, error) { return c.sh.readFile(c.files, name) }
	return c.sh.runShell(c.name, c.args, c.sh.environmentFor(c.invocation), load)
}

// runShell runs sh or bash with the given arguments.
func (sh *shell) runShell(name string, args, env []string, load func(name string) (string, error)) int {
	child := sh.newProcess(sh.ctx, env)
	child.name = name
	if sh.execDepth > 0 && sh.execDepth == sh.depth {
		sh.line.processes.Store(sh.process.pid, child.process)
	}
	return child.finish(func() {
		child.setDefaultVariables()
		child.importFunctions(env)
		flags, operands, err := child.applyOptions(skipLongOptions(args), "csl")
		if err != nil {
			child.errorf("%v", err)
			child.exit(2)
		}
		child.runText(child.loadScript(flags, operands, load), tree.Options{Line: 1}, true)
	})
}

// skipLongOptions drops the options about start-up files, none of which is ever read.
func skipLongOptions(args []string) []string {
	for len(args) > 0 && listed("--norc --noprofile --login --noediting", args[0]) {
		args = args[1:]
	}
	return args
}

// loadScript returns the text that a new shell is to run, and sets its parameters.
func (sh *shell) loadScript(flags string, operands []string, load func(name string) (string, error)) (text string) {
	if len(operands) > 0 && (operands[0] == "--" || operands[0] == "-") {
		operands = operands[1:]
	}
	var err error
	switch {
	case strings.Contains(flags, "c") && len(operands) == 0:
		sh.errorf("-c: option requires an argument")
		sh.exit(2)
	case strings.Contains(flags, "c"):
		if text = operands[0]; len(operands) > 1 {
			sh.name, sh.params = operands[1], operands[2:]
		}
	case strings.Contains(flags, "s") || len(operands) == 0:
		sh.params, operands = operands, []string{"standard input"}
		text, err = sh.readAll(sh.fds.lend(sh.ctx, 0))
	default:
		if text, err = load(operands[0]); err == nil {
			sh.name, sh.file, sh.params = operands[0], operands[0], operands[1:]
		}
	}
	if err != nil {
		fmt.Fprintf(sh.stderr(), "%s: %v\n", sh.name, fileError(operands[0], err))
		if errors.Is(err, syscall.ENOENT) {
			sh.exit(127)
		}
		sh.exit(126)
	}
	return text
}

func (sh *shell) importFunctions(env []string) {
	for _, pair := range env {
		key, body, _ := strings.Cut(pair, "=")
		name, ok := strings.CutPrefix(strings.TrimSuffix(key, functionSuffix), functionPrefix)
		if !ok {
			continue
		}
		if definition := sh.readFunction(name + " " + body); definition != nil && definition.Name == name {
			sh.funcs = with(sh.funcs, name, &function{Func: definition, exported: true})
		}
	}
}
