package job

import (
	"slices"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Commands returns the command that each definition describes.
func Commands(definitions []Definition) []command.Command {
	commands := make([]command.Command, len(definitions))
	for i, d := range definitions {
		commands[i] = d.Command()
	}
	return commands
}

// OrStdin returns names, or "-" if there are none.
func OrStdin(names []string) []string {
	if len(names) == 0 {
		return []string{"-"}
	}
	return names
}

// Files makes an operand for each name but "-".
func Files(like command.Operand, names ...string) []command.Operand {
	return Paths(like, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "-" })...)
}

// ReadsOperands describes a command that reads each of its operands.
func ReadsOperands(args getopt.Args) command.Operands {
	return command.Operands{Paths: Files(command.Operand{}, args.Operands...)}
}

// ReadsThenWrites describes a command that reads its first operand and writes its second.
func ReadsThenWrites(args getopt.Args) command.Operands {
	first := min(1, len(args.Operands))
	return command.Operands{Paths: slices.Concat(
		Files(command.Operand{}, args.Operands[:first]...),
		Files(command.Operand{Write: true}, args.Operands[first:]...),
	)}
}
