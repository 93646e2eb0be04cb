package interp

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// evaluate evaluates arithmetic that has been expanded.
func (sh *shell) evaluate(text string) (int64, error) {
	if n, ok := arith.Decimal(text); ok || text == "" {
		return n, nil
	}
	sh.poll()
	// A value can name a variable whose value is an expression in turn.
	const maxChain = 128
	if sh.expressions >= maxChain {
		return 0, fmt.Errorf("%s: expression recursion level exceeded", text)
	}
	sh.expressions++
	defer func() { sh.expressions-- }()
	return arith.Eval(text, arithEnv{sh})
}

// mustEvaluate evaluates arithmetic within a word.
func (sh *shell) mustEvaluate(expr *tree.Word) int64 {
	n, err := sh.evaluate(sh.expandAs(expr, asArithmetic))
	if err != nil {
		sh.abandon(err)
	}
	return n
}

// arithEnv gives arithmetic the shell's variables.
type arithEnv struct{ sh *shell }

func (e arithEnv) Element(name, subscript string) (arith.Ref, error) {
	target, err := e.sh.element(name, e.sh.expandSubscript(subscript))
	if errors.Is(err, errBadSubscript) {
		// Bash complains, and goes on with an element that reads as 0 and takes no value.
		e.sh.report(err)
		return arith.Ref{IsElement: true}, nil
	}
	return target, err
}

func (e arithEnv) resolve(target arith.Ref) (arith.Ref, error) {
	if target.IsElement {
		return target, nil
	}
	return e.sh.locate(target.Name)
}

func (e arithEnv) Load(target arith.Ref) (int64, error) {
	target, err := e.resolve(target)
	if err != nil || target.Name == "" {
		return 0, err
	}
	v := e.sh.lookup(target.Name)
	if !v.isSet() && e.sh.opts.nounset {
		e.sh.fatal("%s: unbound variable", target.Name)
	}
	value, _ := v.get(target.Key)
	return e.sh.evaluate(value)
}

func (e arithEnv) Store(target arith.Ref, n int64) error {
	target, err := e.resolve(target)
	if err != nil || target.Name == "" {
		return err
	}
	return e.sh.store(target, strconv.FormatInt(n, 10), false)
}
