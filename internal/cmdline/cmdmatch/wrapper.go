package cmdmatch

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the command in its arguments.
type wrapper struct {
	name string
	// valued lists the options that take a value.
	valued string
	// operands counts the words between the options and the command.
	operands int
}

var wrappers = [...]wrapper{
	{name: "builtin"},
	{name: "busybox"},
	{name: "chrt", operands: 1},
	{name: "command"},
	{name: "doas", valued: "-u -C"},
	{name: "env", valued: "-u --unset -C --chdir -S --split-string -a --argv0"},
	{name: "exec", valued: "-a"},
	{name: "flock", valued: "-w --timeout -E --conflict-exit-code", operands: 1},
	{name: "ionice", valued: "-c --class -n --classdata"},
	{name: "nice", valued: "-n --adjustment"},
	{name: "nohup"},
	{name: "setsid"},
	{name: "stdbuf", valued: "-i --input -o --output -e --error"},
	{name: "sudo", valued: "-u --user -g --group -C --close-from -D --chdir -h --host -p --prompt -r --role -t --type -U"},
	{name: "taskset", operands: 1},
	{name: "time", valued: "-f --format -o --output"},
	{name: "timeout", valued: "-k --kill-after -s --signal", operands: 1},
	{name: "watch", valued: "-n --interval"},
	{name: "xargs", valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s --max-chars"},
}

// Wrappers returns the programs that [Runs] looks into.
func Wrappers() []string {
	names := []string{"find"}
	for _, w := range wrappers {
		names = append(names, w.name)
	}
	return names
}

// MaxRuns is the most commands that [Runs] follows. If it returns more, there may be yet
// others, and the command must be refused.
const MaxRuns = 64

// Runs returns argv, and then each command that its words say it will run in turn: through
// env, timeout, sudo, xargs and their kin, or find -exec. It does not read shell text, as
// given to sh -c or eval.
func Runs(argv []string) [][]string {
	if len(argv) == 0 {
		return nil
	}
	commands := [][]string{argv}
	for i := 0; i < len(commands) && len(commands) <= MaxRuns; i++ {
		name, args := Program(commands[i][0]), commands[i][1:]
		if name == "find" {
			commands = append(commands, findActions(args)...)
		} else if w := slices.IndexFunc(wrappers[:], func(w wrapper) bool { return w.name == name }); w >= 0 {
			if inner := wrappers[w].inner(args); len(inner) > 0 {
				commands = append(commands, inner)
			}
		}
	}
	return commands
}

func findActions(args []string) [][]string {
	var actions [][]string
	for i := 0; i < len(args); i++ {
		if !slices.Contains([]string{"-exec", "-execdir", "-ok", "-okdir"}, args[i]) {
			continue
		}
		start := i + 1
		i = start
		for i < len(args) && args[i] != ";" && (args[i] != "+" || args[i-1] != "{}") {
			i++
		}
		if i > start && i < len(args) {
			actions = append(actions, args[start:i])
		}
	}
	return actions
}

func (w wrapper) inner(args []string) []string {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		if w.name == "command" && strings.ContainsAny(word, "vV") {
			return nil // it only describes the command
		}
		name, value, attached := w.valuedOption(word)
		if name != "" && !attached && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		if name == "-S" || name == "--split-string" {
			words, _ := Words(value) // with an open quote, env runs nothing
			args = slices.Concat(words, args)
		}
	}
	args = args[min(w.operands, len(args)):]
	for (w.name == "env" || w.name == "sudo") && len(args) > 0 && strings.Contains(args[0], "=") {
		args = args[1:]
	}
	return args
}

// valuedOption returns the option in word that takes a value, if there is one.
func (w wrapper) valuedOption(word string) (name, value string, attached bool) {
	valued := strings.Fields(w.valued)
	if strings.HasPrefix(word, "--") {
		typed, value, attached := strings.Cut(word, "=")
		if i := slices.IndexFunc(valued, func(full string) bool { return strings.HasPrefix(full, typed) }); i >= 0 {
			return valued[i], value, attached
		}
		return "", "", false
	}
	for i := 1; i < len(word); i++ {
		if name := "-" + word[i:i+1]; slices.Contains(valued, name) {
			return name, word[i+1:], i+1 < len(word)
		}
	}
	return "", "", false
}
