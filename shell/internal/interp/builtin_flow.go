package interp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// count returns the one optional number that a builtin takes.
func (c *builtinCall) count(fallback int) (n int, ok bool) {
	operands := c.operands()
	if len(operands) == 0 {
		return fallback, true
	}
	parsed, err := parseInteger(operands[0])
	if err != nil {
		c.fail("%s: numeric argument required", operands[0])
		return 0, false
	}
	if len(operands) > 1 {
		c.sh.exit(c.fail("too many arguments"))
	}
	return int(parsed), true
}

func builtinExit(c *builtinCall) int {
	status := c.sh.status
	if slices.Contains(c.sh.runningTraps, "EXIT") {
		status = c.sh.trapStatus
	}
	status, ok := c.count(status)
	if !ok {
		status = 2
	}
	c.sh.exit(status & 0xff)
	return 0
}

func builtinReturn(c *builtinCall) int {
	sh := c.sh
	status, ok := c.count(sh.status)
	if !ok {
		status = 2
	}
	if len(sh.frames) == 0 || len(sh.frames) == 1 && sh.frames[0].callLine == 0 {
		return c.usage("can only `return' from a function or sourced script")
	}
	sh.jump = jump{kind: returnJump}
	return status & 0xff
}

func builtinBreak(c *builtinCall) int {
	sh := c.sh
	if sh.loops == 0 {
		c.fail("only meaningful in a `for', `while', or `until' loop")
		return 0
	}
	count, ok := c.count(1)
	if !ok {
		sh.exit(128)
	}
	if count < 1 {
		sh.jump = jump{breakJump, sh.loops}
		return c.fail("%d: loop count out of range", count)
	}
	if sh.jump = (jump{breakJump, min(count, sh.loops)}); c.name == "continue" {
		sh.jump.kind = continueJump
	}
	return 0
}

func builtinShift(c *builtinCall) int {
	count, ok := c.count(1)
	switch {
	case !ok:
		return 1
	case count < 0, count > len(c.sh.params) && c.sh.opts.on("shift_verbose"):
		return c.fail("%d: shift count out of range", count)
	case count > len(c.sh.params):
		return 1
	}
	c.sh.params, c.sh.changed = c.sh.params[count:], true
	return 0
}

func builtinEval(c *builtinCall) int {
	args, ok := c.options("")
	if !ok {
		return 2
	}
	return c.sh.evaluateText(strings.Join(args.Operands, " "))
}

func (sh *shell) evaluateText(text string) int {
	sh.descend()
	at := sh.position
	sh.traceDepth++
	defer func() {
		sh.traceDepth--
		sh.position = at
		sh.ascend()
	}()
	sh.runText(text, sh.reading(), false)
	return sh.status
}

func builtinSource(c *builtinCall) int {
	args, ok := c.options("")
	if !ok {
		return 2
	}
	if len(args.Operands) == 0 {
		return c.usage("filename argument required")
	}
	sh, name, params := c.sh, c.findSource(args.Operands[0]), args.Operands[1:]
	text, err := sh.readFile(c.files, name)
	if err != nil {
		return sh.failure(fileError(name, err))
	}
	outer := sh.params
	if len(params) > 0 {
		sh.params = params
	}
	sh.traceDepth++
	defer func() {
		// Parameters that the file set for itself stay, outside a function.
		if len(params) > 0 && (sh.functionLevel() > 0 || isTail(sh.params, params)) {
			sh.params = outer
		}
		sh.traceDepth--
	}()
	sh.inFrame(frame{name: "source", file: name}, func() {
		if action, ok := sh.traps["DEBUG"]; ok && !sh.opts.functrace {
			sh.traps = without(sh.traps, "DEBUG")
			defer sh.resumeTraps(map[string]string{"DEBUG": action})
		}
		sh.runText(text, tree.Options{Line: 1}, false)
	})
	return sh.status
}

// isTail reports whether shift alone could have made rest of whole.
func isTail(rest, whole []string) bool {
	return len(rest) <= len(whole) && slices.Equal(rest, whole[len(whole)-len(rest):])
}

func (c *builtinCall) findSource(name string) string {
	if strings.Contains(name, "/") || !c.sh.opts.on("sourcepath") {
		return name
	}
	for dir := range strings.SplitSeq(c.sh.text("PATH"), ":") {
		if isSystemPath(dir) {
			continue
		}
		if attr, err := c.files.Stat(inDirectory(dir, name)); err == nil && !attr.Mode.IsDir() {
			return inDirectory(dir, name)
		}
	}
	return name
}

// delegate runs another command in place of this builtin.
func (c *builtinCall) delegate(args []string, finds search) int {
	sh := c.sh
	sh.descend()
	defer sh.ascend()
	if sh.nested = true; len(args) == 1 && args[0] == "exec" {
		// The redirections of "command exec >file" last too.
		defer sh.keepFds(c.saved)
	}
	return sh.invoke(invocation{args: args, arrays: c.arrays, finds: finds, env: c.env})
}

func builtinExec(c *builtinCall) int {
	args, ok := c.options("c")
	if !ok {
		return 2
	}
	sh := c.sh
	if len(args.Operands) == 0 {
		return statusOf(sh.keepFds(c.saved))
	}
	if args.Has("c") {
		c.env = []string{}
	}
	name := args.Operands[0]
	_, exists := sh.findProgram(name)
	if !exists && sh.opts.on("execfail") {
		c.fail("%s: not found", name)
		return 127
	}
	if exists {
		sh.traps, sh.changed = without(sh.traps, "EXIT"), true
	}
	sh.exit(c.delegate(args.Operands, onlyPrograms))
	return 0
}

func builtinBuiltin(c *builtinCall) int {
	args, ok := c.options("")
	switch {
	case !ok:
		return 2
	case len(args.Operands) == 0:
		return 0
	case !isShellBuiltin(args.Operands[0]):
		return c.fail("%s: not a shell builtin", args.Operands[0])
	}
	return c.delegate(args.Operands, notFunctions)
}

func isShellBuiltin(name string) bool { return IsBuiltin(name) && !listed("sh bash ps", name) }

func builtinLet(c *builtinCall) int {
	operands := c.operands()
	if len(operands) == 0 {
		return c.fail("expression expected")
	}
	var n int64
	for _, text := range operands {
		var err error
		if n, err = c.sh.evaluate(text); err != nil {
			return c.failure(err)
		}
	}
	return statusOf(n != 0)
}

func builtinCaller(c *builtinCall) int {
	frames := c.sh.frames
	depth, ok := c.count(0)
	i := len(frames) - 1 - depth
	switch {
	case !ok || depth < 0:
		return 2
	case len(c.args) == 0 && i == 0:
		return c.print(strconv.Itoa(frames[i].callLine) + " NULL\n")
	case i < 1:
		return 1
	}
	file := cmp.Or(frames[i-1].file, "environment")
	if len(c.args) == 0 {
		return c.print(fmt.Sprintln(frames[i].callLine, file))
	}
	return c.print(fmt.Sprintln(frames[i].callLine, frames[i-1].name, file))
}
