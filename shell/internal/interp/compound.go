package interp

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// runCompound is runCommand for all but a simple command, after its redirections.
func (sh *shell) runCompound(command *tree.Command) (judged bool) {
	switch node := command.Node.(type) {
	case *tree.Group:
		if !node.Subshell {
			sh.runList(node.Body)
			return false
		}
		child := sh.fork(sh.ctx)
		child.loops = 0
		sh.status = child.finish(func() { child.runList(node.Body) })
		return true
	case *tree.Arith:
		n, ok := sh.runArithmetic(node.Expr)
		sh.status = statusOf(ok && n != 0)
		return true
	case *tree.Test:
		sh.runTrap("DEBUG")
		sh.status = sh.runTest(node)
		return true
	case *tree.If:
		sh.runIf(node)
	case *tree.While:
		sh.runWhile(node)
	case *tree.For:
		sh.runFor(node, command)
	case *tree.ArithFor:
		sh.runArithFor(node, command)
	case *tree.Case:
		sh.runCase(node)
	case *tree.Func:
		sh.define(node)
	case *tree.Coproc:
		sh.runCoprocess(node)
	}
	return false
}

func (sh *shell) runArithmetic(expr *tree.Word) (n int64, ok bool) {
	sh.runTrap("DEBUG")
	text := sh.expandAs(expr, asArithmetic)
	if sh.opts.xtrace {
		sh.traceText("(( " + text + " ))")
	}
	n, err := sh.evaluate(text)
	if err != nil {
		sh.report(fmt.Errorf("((: %w", err))
	}
	return n, err == nil
}

func (sh *shell) holds(condition tree.List) bool {
	sh.asCondition(func() { sh.runList(condition) })
	return sh.status == 0
}

func (sh *shell) runIf(node *tree.If) {
	switch holds := sh.holds(node.Cond); {
	case sh.jump.kind != noJump:
	case holds:
		sh.runList(node.Then)
	case node.Else != nil:
		sh.runList(node.Else)
	default:
		sh.status = 0
	}
}

// loop runs body for as long as next reports true. If next finds an error, it gives the
// loop its status.
func (sh *shell) loop(body tree.List, next func() (more bool, failure int)) {
	sh.loops++
	defer func() { sh.loops-- }()
	status := 0
	for !sh.opts.noexec {
		more, failure := next()
		if sh.jump.kind == noJump && !more {
			if failure != 0 {
				status = failure
			}
			break
		}
		sh.runList(body)
		if status = sh.status; sh.leavesLoop() {
			break
		}
	}
	sh.status = status
}

// leavesLoop takes this loop's share of a jump, and reports whether the loop ends.
func (sh *shell) leavesLoop() bool {
	kind := sh.jump.kind
	if kind == noJump || kind == returnJump {
		return kind == returnJump
	}
	if sh.jump.loops--; sh.jump.loops > 0 {
		return true
	}
	sh.jump = jump{}
	return kind == breakJump
}

func (sh *shell) runWhile(node *tree.While) {
	sh.loop(node.Body, func() (bool, int) { return sh.holds(node.Cond) != node.Until, 0 })
}

func (sh *shell) runFor(node *tree.For, command *tree.Command) {
	if !tree.IsName(node.Name) {
		sh.report(invalidName(node.Name))
		sh.status = 1
		return
	}
	words := sh.expandFields(node.Words...)
	if node.Select {
		sh.runSelect(node, words)
		return
	}
	sh.loop(node.Body, func() (bool, int) {
		if len(words) == 0 {
			return false, 0
		}
		sh.moveTo(command)
		if sh.runTrap("DEBUG"); sh.opts.xtrace {
			sh.traceText(node.Head())
		}
		// A nameref is pointed at each word in turn, so it is not followed.
		err := sh.store(arith.Ref{Name: node.Name}, words[0], false)
		words = words[1:]
		return err == nil, sh.failure(err)
	})
}

// failure reports an error, if there is one, and returns the status for it.
func (sh *shell) failure(err error) int {
	if err != nil {
		sh.report(err)
	}
	return statusOf(err == nil)
}

func (sh *shell) runSelect(node *tree.For, words []string) {
	reply := ""
	sh.loop(node.Body, func() (bool, int) {
		for len(words) > 0 {
			sh.showMenu(words, reply == "")
			input, err := sh.readInput(sh.ctx, sh.fds.open(0), readSpec{delimiter: '\n', count: -1})
			if err != nil {
				fmt.Fprintln(sh.fds.lend(sh.ctx, 1))
				return false, 1
			}
			if reply = input.text; reply == "" {
				continue
			}
			choice := ""
			if n, _ := strconv.Atoi(strings.TrimSpace(reply)); 1 <= n && n <= len(words) {
				choice = words[n-1]
			}
			if err = sh.assignName("REPLY", reply); err == nil {
				err = sh.assignName(node.Name, choice)
			}
			return err == nil, sh.failure(err)
		}
		return false, 0
	})
}

func (sh *shell) showMenu(words []string, whole bool) {
	for i := 0; whole && i < len(words); i++ {
		fmt.Fprintf(sh.stderr(), "%d) %s\n", i+1, words[i])
	}
	prompt, ok := sh.vars["PS3"].get(zeroKey)
	if !ok {
		prompt = "#? "
	}
	fmt.Fprint(sh.stderr(), prompt)
}

func (sh *shell) runArithFor(node *tree.ArithFor, command *tree.Command) {
	step := node.Init
	endless := strings.TrimSpace(node.Cond.Raw) == ""
	sh.loop(node.Body, func() (bool, int) {
		sh.moveTo(command)
		if _, ok := sh.runArithmetic(step); !ok {
			return false, 1
		}
		step = node.Step
		n, ok := sh.runArithmetic(node.Cond)
		return ok && (n != 0 || endless), statusOf(ok)
	})
}

func (sh *shell) runCase(node *tree.Case) {
	if sh.runTrap("DEBUG"); sh.opts.xtrace {
		sh.traceText("case " + node.Word.Raw + " in")
	}
	subject := sh.expandText(node.Word)
	matches := func(word *tree.Word) bool { return sh.matches(word, subject, sh.opts.extglob) }
	status, falling := 0, false
	for _, arm := range node.Arms {
		if !falling && !slices.ContainsFunc(arm.Patterns, matches) {
			continue
		}
		if status = 0; len(arm.Body) > 0 {
			sh.runList(arm.Body)
			status = sh.status
		}
		if falling = arm.End == syntax.Fallthrough; arm.End == syntax.Break || sh.jump.kind != noJump {
			break
		}
	}
	sh.status = status
}

func (sh *shell) matches(word *tree.Word, subject string, extended bool) bool {
	if word.Constant && !sh.opts.nocasematch {
		return word.Value == subject
	}
	return sh.compile(sh.expandAs(word, asPattern), extended, sh.opts.nocasematch).Match(subject)
}
