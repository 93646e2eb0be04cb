package interp

import (
	"context"
	"errors"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// trapName returns the name under which a condition's trap is kept and listed.
func trapName(condition string) (name string, ok bool) {
	if upper := strings.ToUpper(condition); listed("DEBUG ERR RETURN", upper) {
		return upper, true
	}
	s, ok := parseSignal(condition)
	switch {
	case !ok:
		return "", false
	case s == 0:
		return "EXIT", true
	}
	return "SIG" + s.name(), true
}

// publishTraps tells other shells which signals this one takes.
func (sh *shell) publishTraps() {
	var trapped uint32
	for name := range sh.traps {
		if s, ok := parseSignal(name); ok {
			trapped |= 1 << s
		}
	}
	sh.process.trapped.Store(trapped)
}

// inheritsTrap reports whether a function or a subshell keeps a trap that is not for a signal.
func (sh *shell) inheritsTrap(name string) bool {
	return name == "ERR" && sh.opts.errtrace || (name == "DEBUG" || name == "RETURN") && sh.opts.functrace
}

// resetTraps drops the traps that a subshell does not keep.
func (sh *shell) resetTraps() {
	if slices.Contains(sh.runningTraps, "EXIT") {
		sh.runningTraps = nil
	}
	if len(sh.traps) == 0 {
		return
	}
	sh.shownTraps, sh.traps = sh.traps, maps.Clone(sh.traps)
	maps.DeleteFunc(sh.traps, func(name, action string) bool { return action != "" && !sh.inheritsTrap(name) })
}

// suspendTraps takes out the traps that a function does not keep, for resumeTraps.
func (sh *shell) suspendTraps() (suspended map[string]string) {
	for _, name := range [...]string{"DEBUG", "ERR", "RETURN"} {
		if action, ok := sh.traps[name]; ok && !sh.inheritsTrap(name) {
			suspended, sh.traps = with(suspended, name, action), without(sh.traps, name)
		}
	}
	return suspended
}

func (sh *shell) resumeTraps(suspended map[string]string) {
	for name, action := range suspended {
		if _, replaced := sh.traps[name]; !replaced {
			sh.traps = with(sh.traps, name, action)
		}
	}
}

// runTrap runs a trap, if it is set, and keeps $? as it was.
func (sh *shell) runTrap(name string) {
	if len(sh.traps) == 0 || sh.traps[name] == "" || slices.Contains(sh.runningTraps, name) {
		return
	}
	sh.descend()
	status, pipeStatus, at, running, outerStatus := sh.status, sh.pipeStatus, sh.position, sh.runningTraps, sh.trapStatus
	defer func() {
		sh.position, sh.runningTraps, sh.trapStatus = at, running, outerStatus
		sh.ascend()
	}()
	sh.runningTraps, sh.trapStatus, sh.pipeStatus = append(slices.Clip(running), name), status, slices.Clone(pipeStatus)
	opts := tree.Options{Line: 1}
	if name == "DEBUG" || name == "ERR" || name == "RETURN" {
		opts.Line = sh.lineNo
	}
	pending := sh.jump
	sh.jump = jump{}
	if sh.runText(sh.traps[name], opts, false); sh.jump.kind == noJump {
		sh.status, sh.pipeStatus, sh.jump = status, pipeStatus, pending
	}
}

func (sh *shell) runSignalTraps() {
	for sh.process.pending.Load() != 0 {
		s := signal(bits.TrailingZeros32(sh.process.pending.Load()))
		sh.process.pending.And(^(1 << s))
		sh.runTrap("SIG" + s.name())
	}
}

// runExitTrap runs the EXIT trap of a shell that ends by itself or by a signal that can be caught.
func (sh *shell) runExitTrap() {
	if sh.traps["EXIT"] == "" {
		return
	}
	if s, killed := errors.AsType[signal](context.Cause(sh.ctx)); killed && s != sigKill {
		sh.ctx = sh.group
	}
	sh.conditions = 0
	sh.contain(func() { sh.runTrap("EXIT") })
	sh.traps, sh.changed = without(sh.traps, "EXIT"), true
}

func builtinTrap(c *builtinCall) int {
	args, ok := c.options("l p")
	operands := args.Operands
	switch {
	case !ok:
		return 2
	case args.Has("l"):
		return c.print(signalTable())
	case args.Has("p") || len(operands) == 0:
		return c.listTraps(operands)
	}
	action, conditions := operands[0], operands[1:]
	_, isCondition := trapName(action)
	if _, err := strconv.ParseUint(action, 10, 8); isCondition && (err == nil || len(operands) == 1) {
		action, conditions = "-", operands
	} else if len(conditions) == 0 {
		return c.usage("a signal is needed: trap [-lp] [[action] signal ...]")
	}
	sh := c.sh
	status := c.eachTrap(conditions, func(name string) {
		if sh.traps = with(sh.traps, name, action); action == "-" {
			delete(sh.traps, name)
		}
	})
	sh.shownTraps, sh.changed = nil, true
	sh.publishTraps()
	return status
}

func (c *builtinCall) eachTrap(conditions []string, visit func(name string)) (status int) {
	for _, condition := range conditions {
		if name, ok := trapName(condition); ok {
			visit(name)
		} else {
			status = c.fail("%s: invalid signal specification", condition)
		}
	}
	return status
}

func (c *builtinCall) listTraps(conditions []string) int {
	traps := c.sh.traps
	if c.sh.shownTraps != nil {
		traps = c.sh.shownTraps
	}
	if len(conditions) == 0 {
		conditions = strings.Fields(signalNames + " DEBUG ERR RETURN")
	}
	var out strings.Builder
	status := c.eachTrap(conditions, func(name string) {
		if action, ok := traps[name]; ok {
			out.WriteString("trap -- " + format.Plain(action) + " " + name + "\n")
		}
	})
	return max(status, c.print(out.String()))
}
