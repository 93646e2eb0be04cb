package interp

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

type function struct {
	*tree.Func
	// file is where it was defined.
	file               string
	exported, readOnly bool
}

func (sh *shell) define(definition *tree.Func) {
	name := definition.Name
	old := cmp.Or(sh.funcs[name], &function{})
	switch {
	case strings.ContainsAny(name, "$\\"):
		sh.status = sh.failure(invalidName(name))
	case old.readOnly:
		sh.status = sh.failure(fmt.Errorf("%s: readonly function", name))
	default:
		sh.funcs = with(sh.funcs, name, &function{Func: definition, file: sh.file, exported: old.exported || sh.opts.allexport})
		sh.status, sh.changed = 0, true
	}
}

func (sh *shell) callFunction(f *function, args []string) int {
	if limit, _ := strconv.Atoi(sh.text("FUNCNEST")); limit > 0 && len(sh.frames) >= limit {
		sh.abandon(fmt.Errorf("%s: maximum function nesting level exceeded (%d)", f.Name, limit))
	}
	params, loops := sh.params, sh.loops
	suspended := sh.suspendTraps()
	sh.pushScope(true)
	defer func() {
		sh.popScope()
		sh.resumeTraps(suspended)
		sh.params, sh.loops = params, loops
	}()
	sh.params, sh.loops = args, 0
	var last *tree.Command
	sh.inFrame(frame{name: f.Name, file: f.file}, func() {
		sh.lineNo = f.Body.Line
		sh.runTrap("DEBUG")
		sh.runCommand(f.Body)
		last = sh.command
	})
	sh.command = last // BASH_COMMAND shows an ERR trap what made the function fail
	return sh.status
}

// inFrame runs the body of a function or a sourced file, up to its return.
func (sh *shell) inFrame(f frame, body func()) {
	sh.descend()
	caller := sh.position
	f.callLine = sh.lineNo
	sh.frames, sh.file = append(sh.frames, f), f.file
	defer func() {
		sh.frames, sh.position = sh.frames[:len(sh.frames)-1:len(sh.frames)-1], caller
		sh.ascend()
	}()
	if body(); sh.jump.kind == returnJump {
		sh.jump = jump{}
	}
	sh.runTrap("RETURN")
}
