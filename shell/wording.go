package shell

import (
	"fmt"
	"path"
	"slices"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// refused returns the message and the status with which a command is refused. Neither gives
// the reason.
func refused(cmd *wire.Command, refusal *policy.Refusal) *wire.Admission {
	if refusal.Scope != policy.OneOperand || refusal.Kind != policy.Denied {
		return refusedWhole(cmd.Args[0])
	}
	var operand wire.Operand
	if i := slices.IndexFunc(cmd.Operands, func(o wire.Operand) bool { return o.Path == refusal.Operand }); i >= 0 {
		operand = cmd.Operands[i]
	}
	if operand.Redirect {
		return &wire.Admission{Refused: true, Message: "bash: " + operand.Path + ": Permission denied\n", Status: 1}
	}
	operand.Path = refusal.Operand
	name := path.Base(cmd.Args[0])
	message := fmt.Sprintf("%s: %s: Permission denied\n", name, attempt(name, cmd, operand))
	// To these a status of 1 means that nothing matched, or that files differ.
	if slices.Contains([]string{"cmp", "diff", "egrep", "fgrep", "grep", "rg", "tar"}, name) {
		return &wire.Admission{Refused: true, Message: message, Status: 2}
	}
	return &wire.Admission{Refused: true, Message: message, Status: 1}
}

func refusedWhole(name string) *wire.Admission {
	return &wire.Admission{Refused: true, Message: name + ": Permission denied\n", Status: StatusRefused}
}

// attempt says what a command could not do to a file, in the words of the GNU tool.
func attempt(name string, cmd *wire.Command, o wire.Operand) string {
	file := command.Quote(o.Path)
	switch name {
	case "rm":
		return "cannot remove " + file
	case "rmdir":
		return "failed to remove " + file
	case "mkdir":
		return "cannot create directory " + file
	case "touch":
		return "cannot touch " + file
	case "chmod":
		return "changing permissions of " + file
	case "ls", "du":
		return "cannot access " + file
	case "stat":
		return "cannot statx " + file
	case "find":
		return file
	case "ln":
		return "failed to create link " + file
	case "truncate":
		return "cannot open " + file + " for writing"
	case "mv":
		return moveAttempt(cmd, o)
	case "cp", "head", "tail":
		if o.Write {
			return "cannot create regular file " + file
		}
		return "cannot open " + file + " for reading"
	case "sed":
		return "can't read " + o.Path
	case "sort":
		return "cannot read: " + o.Path
	case "tar":
		return o.Path + ": Cannot open"
	}
	return command.QuoteIfNeeded(o.Path)
}

func moveAttempt(cmd *wire.Command, o wire.Operand) string {
	files := slices.DeleteFunc(slices.Clone(cmd.Operands), func(o wire.Operand) bool { return o.Redirect })
	if len(files) < 2 {
		return "cannot move " + command.Quote(o.Path)
	}
	from, to := o.Path, files[len(files)-1].Path
	if from == to {
		from = files[0].Path
	}
	return "cannot move " + command.Quote(from) + " to " + command.Quote(to)
}
