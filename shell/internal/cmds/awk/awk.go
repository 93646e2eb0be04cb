// Package awk is the POSIX awk language with the common extensions. Like mawk, it
// counts bytes, not characters.
//
// A program is parsed to a tree whose variables are resolved to slots, and compiled to
// closures. A record is split only as far as the fields that the program asks for.
package awk

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return []command.Command{{Name: "awk", Run: run}}
}

const spec getopt.Spec = "+ F|field-separator= v|assign= f|file= W= version help"

const (
	usage = "Usage: awk [-F fs] [-v var=value] ['program' | -f file] [file ...]\n"

	statusTrouble = 2
)

// splitProgram takes the program from the operands, unless files hold it.
func splitProgram(args getopt.Args) (source string, rest []string) {
	if args.Has("f") || len(args.Operands) == 0 {
		return "", args.Operands
	}
	return args.Operands[0], args.Operands[1:]
}

func run(p *command.Proc) int {
	args, err := spec.Parse(p.Args[1:])
	w, _ := args.Value("W")
	switch {
	case err != nil:
		return p.UsageError(statusTrouble, err)
	case args.Has("version") || w == "version" || w == "v":
		return p.Version("mawk 1.3.4")
	case args.Has("help"):
		return p.Help(usage, spec.Summary())
	case w != "" && w != "interactive":
		return p.UsageError(statusTrouble, command.Lacksf("-W %s is not supported", w))
	case len(args.Operands) == 0 && !args.Has("f"):
		fmt.Fprint(p.Stderr, usage)
		return statusTrouble
	}
	status, err := interpret(p, args)
	switch {
	case err == nil:
		return status
	case errors.Is(err, syscall.EPIPE):
		return command.StatusBrokenPipe
	case p.Ctx.Err() == nil:
		p.Errorf("%v", err)
	}
	return statusTrouble
}

func interpret(p *command.Proc, args getopt.Args) (status int, err error) {
	source, rest := splitProgram(args)
	var sources, assignments []string
	for _, o := range args.Options {
		switch o.Name {
		case "f":
			text, err := records.ReadFile(p, o.Value)
			if err != nil {
				return 0, fmt.Errorf("cannot open %s (%s)", o.Value, command.Describe(err))
			}
			sources = append(sources, string(text))
		case "F":
			assignments = append(assignments, "FS="+o.Value)
		case "v":
			assignments = append(assignments, o.Value)
		}
	}
	var parser parser
	if err := parser.parse(strings.Join(append(sources, source), "\n") + "\n"); err != nil {
		return 0, err
	}
	m := newMachine(p, &parser.program, rest)
	stages, err := m.compile()
	if err != nil {
		return 0, err
	}
	err = m.run(stages, assignments)
	return m.status, cmp.Or(err, m.closeAll())
}
