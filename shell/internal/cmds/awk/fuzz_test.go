package awk

import (
	"errors"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func FuzzCompile(f *testing.F) {
	const source = `function f(a, b) { for (k in b) return -a^2 } /[[:alpha:]/]/, $1 > .5e1 { ` +
		`do "c\101" | getline x[1, 2]; while (i++); printf("%d", f(1, x)) > "o"; if (n /= 2) delete x; else next }`
	for end := range len(source) + 1 {
		f.Add(source[:end])
	}
	f.Add("{" + strings.Repeat("(", 100_000))
	f.Add("{x=1" + strings.Repeat("+1", 100_000) + "}")
	f.Fuzz(func(t *testing.T, source string) {
		var p parser
		err := p.parse(source)
		if err == nil {
			_, err = newMachine(&command.Proc{Ctx: t.Context(), Args: []string{"awk"}}, &p.program, nil).compile()
		}
		if fault, _ := errors.AsType[syntaxError](err); err != nil && (fault.line < 1 || fault.line > strings.Count(source, "\n")+1) {
			t.Errorf("the error is not on a line of the program: %v", err)
		}
	})
}
