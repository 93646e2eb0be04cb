// Package sed is the stream editor, with GNU's extensions.
package sed

import (
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return []command.Command{{Name: "sed", Run: run}}
}

const spec getopt.Spec = `n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place? s|separate
	z|null-data|zero-terminated l|line-length= u|unbuffered b|binary follow-symlinks posix sandbox version help`

const usage = "Usage: sed [OPTION]... {script-only-if-no-other-script} [input-file]...\n"

const (
	statusBadUsage = 1
	statusBadInput = 2
	statusPanic    = 4
)

// A failure ends the run with a message and a status.
type failure struct {
	status  int
	message string
}

func (f failure) Error() string { return f.message }

// fatal is a failure to use a file.
func fatal(err error, format string, args ...any) error {
	if errors.Is(err, syscall.EPIPE) {
		return err
	}
	return failure{statusPanic, fmt.Sprintf(format, args...) + ": " + command.Describe(err)}
}

// scriptOf gathers the parts of the script, and returns the input files.
func scriptOf(args getopt.Args, readFile func(string) ([]byte, error)) (parts []part, files []string, err error) {
	if !args.Has("e", "f") && len(args.Operands) > 0 {
		return []part{{text: args.Operands[0]}}, args.Operands[1:], nil
	}
	for _, o := range args.Options {
		switch o.Name {
		case "e":
			parts = append(parts, part{text: o.Value})
		case "f":
			text, err := readFile(o.Value)
			if err != nil {
				return nil, nil, fatal(err, "couldn't open file %s", o.Value)
			}
			parts = append(parts, part{text: string(text), file: o.Value})
		}
	}
	return parts, args.Operands, nil
}

func run(p *command.Proc) int {
	args, err := spec.Parse(p.Args[1:])
	if status, ran := p.HandOver(err); ran {
		return status
	}
	switch {
	case err == nil && args.Has("version"):
		return p.Version("GNU sed 4.9")
	case err == nil && args.Has("help"):
		return p.Help(usage, spec.Summary())
	case err != nil:
		p.Errorf("%v", err)
		fallthrough
	case len(args.Operands) == 0 && !args.Has("e", "f"):
		fmt.Fprint(p.Stderr, usage)
		return statusBadUsage
	}
	status, err := edit(p, args)
	f := failure{status: statusPanic}
	switch {
	case err == nil:
		return status
	case errors.Is(err, syscall.EPIPE):
		return command.StatusBrokenPipe
	case p.Ctx.Err() == nil:
		errors.As(err, &f)
		p.Errorf("%v", err)
	}
	return f.status
}

func edit(p *command.Proc, args getopt.Args) (status int, err error) {
	parts, files, err := scriptOf(args, func(name string) ([]byte, error) { return records.ReadFile(p, name) })
	if err != nil {
		return 0, err
	}
	bytewise := regex.BytesLocale(p.LookupEnv)
	parser := parser{regex: regex.Options{Bytes: bytewise, Ctx: p.Ctx}, sandbox: args.Has("sandbox")}
	if args.Has("E") {
		parser.regex.Syntax = regex.Extended
	}
	if err := parser.parse(parts); err != nil {
		return 0, err
	}
	m := &machine{
		proc: p, script: parser.script, quiet: args.Has("n") || parser.quiet, posix: args.Has("posix"),
		unbuffered: args.Has("u"), bytewise: bytewise, terminator: '\n', lineLength: 70,
	}
	if args.Has("z") {
		m.terminator = 0
	}
	if text, given := args.Value("l"); given {
		if m.lineLength, err = strconv.Atoi(text); err != nil || m.lineLength < 0 {
			return 0, failure{statusBadUsage, "invalid line length: " + text}
		}
	}
	m.input = input{names: files, separate: args.Has("s", "i"), followLinks: args.Has("follow-symlinks")}
	m.input.suffix, m.input.inPlace = args.Value("i")
	if len(files) == 0 {
		if m.input.inPlace {
			return 0, failure{statusPanic, "no input files"}
		}
		m.input.names = []string{"-"}
	}
	err = m.run()
	if m.input.missed {
		return statusBadInput, err
	}
	return m.status, err
}
