package cmdmatch

import "github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"

// MaxRuns is the most commands that [Runs] follows. If it returns more, there may be yet
// others, and the command must be refused.
const MaxRuns = 64

// Runs returns argv, and then each command that its words say it will run in turn: through
// env, sudo, xargs, find -exec, docker exec and their kin. It does not read
// shell text, as given to sh -c or eval.
func Runs(argv []string) [][]string {
	if len(argv) == 0 {
		return nil
	}
	commands := [][]string{argv}
	for i := 0; i < len(commands) && len(commands) <= MaxRuns; i++ {
		for _, run := range catalog.Describe(commands[i]).Runs {
			if len(run.Argv) > 0 {
				commands = append(commands, run.Argv)
			}
		}
	}
	return commands
}
