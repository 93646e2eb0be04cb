package main

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
)

func init() { register("completion", completionCommand) }

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a completion script for bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: describe("Put the line for your shell in its start-up file.",
			"source <(mirage-mount completion bash)",
			"source <(mirage-mount completion zsh)",
			"mirage-mount completion fish | source"),
		Action: printCompletion,
	}
}

func printCompletion(c *cli.Context) error {
	shell, err := operand(c)
	if err != nil {
		return err
	}
	var script string
	switch shell {
	case "bash":
		script = bashCompletion(c.App)
	case "zsh":
		script = "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion(c.App)
	case "fish":
		if script, err = c.App.ToFishCompletion(); err != nil {
			return err
		}
	default:
		return usageError(c, "unknown shell %q: %s", shell, suggest.Fix(shell, []string{"bash", "zsh", "fish"}))
	}
	_, err = fmt.Print(script)
	return err
}

// The script holds the words itself. The library's own completion runs the half-typed
// line instead, and for one with "--" in it that would start the command.
const bashScript = `_mirage_mount() {
	local word=${COMP_WORDS[COMP_CWORD]} commands= flags=
	case "${COMP_WORDS[*]:1:$((COMP_CWORD - 1))} " in
	*" -- "*) ;;
%s	esac
	[[ $word == -* ]] && commands=$flags
	COMPREPLY=($(compgen -W "$commands" -- "$word"))
}
complete -o default -F _mirage_mount mirage-mount
`

func bashCompletion(app *cli.App) string {
	return fmt.Sprintf(bashScript, bashCases("", app.VisibleCommands(), app.VisibleFlags()))
}

// bashCases returns the branches for a command, with those of its subcommands first.
func bashCases(typed string, subcommands []*cli.Command, flags []cli.Flag) string {
	var cases string
	var names, flagNames []string
	for _, sub := range subcommands {
		names = append(names, sub.Name)
		if sub.Name != "help" {
			cases += bashCases(typed+sub.Name+" ", sub.VisibleCommands(), sub.VisibleFlags())
		}
	}
	for _, flag := range flags {
		flagNames = append(flagNames, dashed(flag.Names()[0]))
	}
	return cases + fmt.Sprintf("\t%q*) commands=%q flags=%q ;;\n", typed, strings.Join(names, " "), strings.Join(flagNames, " "))
}
