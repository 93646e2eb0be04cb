package main

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// flagsEndEarly names the commands whose arguments hold another program's flags.
var flagsEndEarly = map[string]bool{}

// flagsFirst moves a command's flags to where the library looks for them, just after the
// innermost subcommand, so that "mount DIR --daemon" means what it says.
func flagsFirst(app *cli.App, args []string) []string {
	if len(args) < 2 || app.Command(args[1]) == nil {
		return args
	}
	command := app.Command(args[1])
	if flagsEndEarly[args[1]] {
		return runtimeFirst(command, args)
	}
	head := slices.Clone(args[:2])
	var flags, operands []string
	for rest := args[2:]; len(rest) > 0; rest = rest[1:] {
		switch arg := rest[0]; {
		case arg == "--":
			return slices.Concat(head, flags, []string{"--"}, operands, rest[1:])
		case len(arg) > 1 && arg[0] == '-':
			if flags = append(flags, arg); takesValue(command, strings.TrimLeft(arg, "-")) {
				if len(rest) == 1 {
					return slices.Concat(head, flags) // for the library to say that the value is missing
				}
				rest, flags = rest[1:], append(flags, rest[1])
			}
		case len(operands) == 0 && command.Command(arg) != nil:
			head, command = append(head, arg), command.Command(arg)
		default:
			operands = append(operands, arg)
		}
	}
	return slices.Concat(head, flags, operands)
}

// runtimeFirst moves the flag in "sh FILE --runtime R". As an argument of the script it would leave
// real programs switched on for someone who meant to switch them off.
func runtimeFirst(command *cli.Command, args []string) []string {
	const name = "runtime"
	file := 2
	for ; file < len(args) && strings.HasPrefix(args[file], "-"); file++ {
		if args[file] == "--" {
			return args
		}
		if takesValue(command, strings.TrimLeft(args[file], "-")) {
			file++
		}
	}
	if file+1 >= len(args) || !takesValue(command, name) {
		return args
	}
	end := file + 2
	switch flag := args[file+1]; {
	case flag == dashed(name) && end < len(args):
		end++
	case !strings.HasPrefix(flag, dashed(name)+"="):
		return args
	}
	return slices.Concat(args[:file], args[file+1:end], args[file:file+1], args[end:])
}

func takesValue(command *cli.Command, name string) bool {
	for _, flag := range command.Flags {
		if described, ok := flag.(cli.DocGenerationFlag); ok && slices.Contains(flag.Names(), name) {
			return described.TakesValue()
		}
	}
	return slices.ContainsFunc(command.Subcommands, func(sub *cli.Command) bool { return takesValue(sub, name) })
}

func dashed(flagName string) string {
	if len(flagName) == 1 {
		return "-" + flagName
	}
	return "--" + flagName
}

// operand returns the one argument of a command that takes exactly one.
func operand(c *cli.Context) (string, error) {
	switch {
	case c.NArg() > 1:
		return "", usageError(c, "one %s is expected, but %q follows it: is a pattern missing its quotes?",
			c.Command.ArgsUsage, c.Args().Get(1))
	case c.Args().First() == "":
		return "", usageError(c, "%s is missing", c.Command.ArgsUsage)
	}
	return c.Args().First(), nil
}

// noOperands makes the action of a command that takes only flags.
func noOperands(action cli.ActionFunc) cli.ActionFunc {
	return func(c *cli.Context) error {
		if c.Args().Present() {
			return usageError(c, "no argument is expected, but %q was given", c.Args().First())
		}
		return action(c)
	}
}
