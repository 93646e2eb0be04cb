package job

import (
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
