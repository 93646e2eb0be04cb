package jq

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

const spec getopt.Spec = `n|null-input R|raw-input s|slurp stream c|compact-output r|raw-output j|join-output
	raw-output0 a|ascii-output S|sort-keys C|color-output M|monochrome-output tab indent= unbuffered
	e|exit-status f|from-file arg= argjson= slurpfile= rawfile= args jsonargs V|version h|help`

const usage = "Usage: jq [OPTION]... FILTER [FILE]...\n--arg, --argjson, --slurpfile and --rawfile take a name before their value.\n"

// A definition is an option that sets a variable, or an operand after --args or --jsonargs.
type definition struct{ option, name, text string }

type commandLine struct {
	getopt.Args
	program     string
	files       []string
	definitions []definition
}

// parseCommandLine takes out what getopt has no form for: options with two values, and
// operands such as "-1".
func parseCommandLine(argv []string) (c commandLine, err error) {
	var options []string
	hasProgram, optionsEnded, rest := false, false, ""
	for i := 0; i < len(argv); i++ {
		arg := argv[i]
		isOption := !optionsEnded && len(arg) > 1 && arg[0] == '-' && (arg[1] == '-' || 'a' <= arg[1]|0x20 && arg[1]|0x20 <= 'z')
		switch {
		case !isOption && !hasProgram:
			c.program, hasProgram = arg, true
		case !isOption && rest != "":
			c.definitions = append(c.definitions, definition{option: rest, text: arg})
		case !isOption:
			c.files = append(c.files, arg)
		case arg == "--":
			optionsEnded = true
		case arg == "--args" || arg == "--jsonargs":
			rest = arg
		case slices.Contains([]string{"--arg", "--argjson", "--slurpfile", "--rawfile"}, arg):
			if i += 2; i >= len(argv) {
				return c, fmt.Errorf("%s takes two parameters (e.g. %[1]s varname value)", arg)
			}
			c.definitions = append(c.definitions, definition{arg, argv[i-1], argv[i]})
		case arg == "--indent" && i+1 < len(argv):
			options, i = append(options, arg, argv[i+1]), i+1
		default:
			options = append(options, arg)
		}
	}
	if c.Args, err = spec.Parse(options); err == nil && c.Has("arg", "argjson", "slurpfile", "rawfile", "args", "jsonargs") {
		err = errors.New("options that define variables must be spelled in full, with separate values")
	}
	return c, err
}

func (s *session) configure(c commandLine) error {
	s.input = input{names: c.files, raw: c.Has("R"), slurp: c.Has("s")}
	if len(c.files) == 0 {
		s.input.names = []string{"-"}
	}
	s.style = style{indent: "  ", sorted: c.Has("S"), ascii: c.Has("a"), color: !c.Has("M") && (c.Has("C") || s.proc.Terminal[1])}
	for _, o := range c.Options {
		switch o.Name {
		case "c":
			s.style.indent = ""
		case "tab":
			s.style.indent = "\t"
		case "indent":
			n, err := strconv.Atoi(o.Value)
			if err != nil || n < 0 || n > 7 {
				return errors.New("--indent takes a number between 0 and 7")
			}
			s.style.indent = strings.Repeat(" ", n)
		}
	}
	s.raw, s.unbuffered, s.terminator = c.Has("r", "j", "raw-output0"), c.Has("unbuffered"), "\n"
	if c.Has("raw-output0") {
		s.terminator = "\x00"
	} else if c.Has("j") {
		s.terminator = ""
	}
	for _, d := range c.definitions {
		switch v, err := s.evaluate(d); {
		case err != nil:
			return err
		case d.option == "--args" || d.option == "--jsonargs":
			s.positional = append(s.positional, v)
		case s.named.find(d.name) < 0:
			s.named.put(d.name, v)
		}
	}
	return nil
}

func (s *session) evaluate(d definition) (value, error) {
	switch d.option {
	case "--arg", "--args":
		return validText([]byte(d.text)), nil
	case "--argjson", "--jsonargs":
		v, err := parseJSON(d.text)
		if err != nil {
			return nil, fmt.Errorf("invalid JSON text passed to %s", d.option)
		}
		return v, nil
	}
	data, err := records.ReadFile(s.proc, d.text)
	if err != nil {
		return nil, fmt.Errorf("could not open %s for %s: %s", d.text, d.option, command.Describe(err))
	}
	if d.option == "--rawfile" {
		return validText(data), nil
	}
	var all []value
	values := decoder{in: records.FromBytes(data)}
	for {
		v, err := values.next()
		if errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, fmt.Errorf("bad JSON in %s %s %s: %w", d.option, d.name, d.text, err)
		}
		all = append(all, v)
	}
}
