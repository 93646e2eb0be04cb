// Package system holds the commands that deal with the environment, the clock and the
// identity of the user and the machine.
package system

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// Commands returns the family.
func Commands() []command.Command {
	return []command.Command{
		envCommand(), printenvCommand(), dateCommand(), sleepCommand(), timeoutCommand(), yesCommand(),
		whichCommand(), unameCommand(), hostnameCommand(), whoamiCommand(), idCommand(),
	}
}

// ownFailure is the status of a command that runs another, when it fails itself.
const ownFailure = 125

func yesCommand() command.Command {
	return job.Definition{Name: "yes", Run: func(j *job.Job) error {
		line := "y\n"
		if len(j.Operands) > 0 {
			line = strings.Join(j.Operands, " ") + "\n"
		}
		block := strings.Repeat(line, j.Out.Size()/len(line)+1)
		for !j.Stopped() {
			j.Print(block)
		}
		return nil
	}}.Command()
}

func whichCommand() command.Command {
	return job.Definition{Name: "which", Options: "+ a s", Fatal: 2, Run: func(j *job.Job) error {
		if len(j.Operands) == 0 {
			j.Status = 1
		}
		for _, name := range j.Operands {
			if found, ok := j.LookPath(name); !ok {
				j.Status = 1
			} else if !j.Flags.Has("s") {
				j.Print(found, "\n")
			}
		}
		return nil
	}}.Command()
}
