// Package diff holds diff, cmp and patch.
package diff

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// The exit statuses of all three commands.
const (
	different = 1
	trouble   = 2
)

// Commands returns the commands of this package.
func Commands() []command.Command {
	return job.Commands([]job.Definition{
		{Name: "cmp", Options: cmpOptions, Run: compareBytes, Fatal: trouble},
		{Name: "diff", Options: diffOptions, Run: diff, Fatal: trouble},
		{Name: "patch", Options: patchOptions, Run: patch, Fatal: trouble},
	})
}

const diffOptions getopt.Spec = "# a|text b|ignore-space-change B|ignore-blank-lines c C= context? color? d|minimal " +
	"i|ignore-case I|ignore-matching-lines= L|label= N|new-file no-dereference normal p|show-c-function " +
	"F|show-function-line= q|brief r|recursive s|report-identical-files strip-trailing-cr t|expand-tabs " +
	"u U= unified? w|ignore-all-space W|width= x|exclude= X|exclude-from= y|side-by-side left-column " +
	"suppress-common-lines Z|ignore-trailing-space H|speed-large-files unidirectional-new-file line-format= " +
	"old-line-format= new-line-format= unchanged-line-format= " +
	"old-group-format= new-group-format= changed-group-format= unchanged-group-format="

// usagef is an error in the manner of diffutils, which names itself on both lines.
func usagef(j *job.Job, format string, args ...any) error {
	return job.Fatalf("%s\n%[2]s: Try '%[2]s --help' for more information.", fmt.Sprintf(format, args...), j.Args[0])
}

func wantOperands(j *job.Job, least, most int) error {
	if len(j.Operands) < least {
		return usagef(j, "missing operand after '%s'", j.Args[len(j.Args)-1])
	}
	if len(j.Operands) > most {
		return usagef(j, "extra operand '%s'", j.Operands[most])
	}
	return nil
}

// A differ is one run of diff.
type differ struct {
	*job.Job
	// print shows the hunks of two files in the chosen style.
	print   func(*differ, *pair)
	context int
	// showsAll is set for a style that also shows files that are the same.
	showsAll bool
	width    int
	colored  bool
	key      func(string) string
	ignored  *regex.Regexp
	heading  *regex.Regexp
	excluded []string
}

func diff(j *job.Job) error {
	d := &differ{Job: j, key: lineKey(j.Flags), excluded: j.Flags.Values("x")}
	if err := cmp.Or(d.chooseStyle(), d.compilePatterns(), wantOperands(j, 2, 2)); err != nil {
		return err
	}
	for _, name := range j.Flags.Values("X") {
		text, err := readFile(j, name)
		if err != nil {
			return job.FileError(name, err)
		}
		d.excluded = append(d.excluded, strings.Split(text, "\n")...)
	}
	return d.operands(j.Operands[0], j.Operands[1])
}

func readFile(j *job.Job, name string) (string, error) {
	for in, err := range j.Inputs([]string{name}) {
		if err != nil {
			return "", err
		}
		data, err := in.All()
		return string(data), err
	}
	return "", context.Canceled
}

func (d *differ) chooseStyle() error {
	styles := 0
	choose := func(wanted bool, style func(*differ, *pair)) {
		if wanted {
			d.print, styles = style, styles+1
		}
	}
	has := d.Flags.Has
	templated := slices.ContainsFunc(d.Flags.Options, func(o getopt.Option) bool { return strings.HasSuffix(o.Name, "-format") })
	choose(has("u", "U", "unified"), (*differ).printUnified)
	choose(has("c", "C", "context") || has("p") && styles == 0, (*differ).printContext)
	hasContext := styles > 0
	choose(has("y"), (*differ).printSideBySide)
	choose(templated, (*differ).printTemplated)
	choose(has("normal") || styles == 0, (*differ).printNormal)
	if styles > 1 {
		return usagef(d.Job, "conflicting output style options")
	}
	d.showsAll = templated || has("y")

	length := cmp.Or(d.ValueOr(d.Flags.Last("#", "U", "unified", "C", "context"), ""), "3")
	context, ok := job.ParseCount(length, 10)
	if !ok {
		return usagef(d.Job, "invalid context length '%s'", length)
	}
	if hasContext {
		d.context = int(min(context, math.MaxInt32))
	}
	var err error
	if d.width, err = strconv.Atoi(d.ValueOr("W", "130")); err != nil || d.width < 1 {
		return usagef(d.Job, "invalid width '%s'", d.ValueOr("W", ""))
	}
	when := cmp.Or(d.ValueOr("color", "never"), "auto")
	if d.colored = when == "always" || when == "auto" && d.Terminal[1]; !slices.Contains([]string{"always", "auto", "never"}, when) {
		return usagef(d.Job, "invalid color '%s'", when)
	}
	return checkTemplates(d.Flags)
}

func (d *differ) compilePatterns() error {
	compile := func(patterns []string) (*regex.Regexp, error) {
		if len(patterns) == 0 {
			return nil, nil
		}
		return regex.CompileAny(patterns, regex.Options{Syntax: regex.Basic, Ctx: d.Ctx})
	}
	headings := d.Flags.Values("F")
	if d.Flags.Has("p") {
		headings = append(headings, "^[[:alpha:]$_]")
	}
	var errs [2]error
	d.ignored, errs[0] = compile(d.Flags.Values("I"))
	d.heading, errs[1] = compile(headings)
	return cmp.Or(errs[:]...)
}

const whiteSpace = " \t\n\v\f\r"

func isSpace(r rune) bool { return strings.ContainsRune(whiteSpace, r) }

// lineKey returns what the options leave of a line to compare, or nil for all of it.
func lineKey(args getopt.Args) func(string) string {
	var key func(string) string
	switch {
	case args.Has("w"):
		key = func(line string) string { return strings.Join(strings.FieldsFunc(line, isSpace), "") }
	case args.Has("b"):
		// The dot keeps white space at the start of the line from vanishing.
		key = func(line string) string { return strings.Join(strings.FieldsFunc("."+line, isSpace), " ") }
	case args.Has("Z"):
		key = func(line string) string { return strings.TrimRight(line, whiteSpace) }
	}
	if !args.Has("i") {
		return key
	}
	return func(line string) string {
		folded := []byte(line)
		for i, c := range folded {
			if 'A' <= c && c <= 'Z' {
				folded[i] += 'a' - 'A'
			}
		}
		if key == nil {
			return string(folded)
		}
		return key(string(folded))
	}
}
