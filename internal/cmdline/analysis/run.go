package analysis

import (
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
)

const shells = "sh bash dash ash zsh ksh"

// run adds a command, and each that it runs in turn. first holds its redirections and assignments.
func (w *walker) run(first *Command, argv []string) {
	if len(argv) == 0 {
		first.Inert = len(first.Env) == 0
		if !first.Inert {
			first.Risk = Medium
		}
		w.line.Commands = append(w.line.Commands, first)
		first.judgeFiles(w.place)
		return
	}
	all := cmdmatch.Runs(argv)
	if len(all) > cmdmatch.MaxRuns {
		w.unclear("commands are nested too deeply to judge")
	}
	c, fed := first, ""
	for _, words := range all {
		w.command(c, withPlaceholders(words, fed))
		if program := c.Program(); program == "xargs" || program == "find" && fed == "" {
			fed = program
		}
		if c.Program() == "xargs" && replacesOtherThanBraces(words) {
			w.unclear("xargs fills in parts of its command at run time")
		}
		c = &Command{}
	}
}

// withPlaceholders marks what the feeder, xargs or find, fills in at run time.
func withPlaceholders(argv []string, feeder string) []string {
	if feeder == "" {
		return argv
	}
	marked := make([]string, len(argv))
	for i, word := range argv {
		marked[i] = strings.ReplaceAll(word, "{}", unknown+"{}")
	}
	if feeder == "xargs" {
		marked = append(marked, unknown)
	}
	return marked
}

func replacesOtherThanBraces(argv []string) bool {
	own := ownWords(argv)
	replaces := func(word string) bool { return hasShort(word, "Ii") || strings.HasPrefix(word, "--r") }
	return slices.ContainsFunc(own, replaces) && !slices.ContainsFunc(own, func(word string) bool { return strings.HasSuffix(word, "{}") })
}

// ownWords returns a wrapper's arguments up to the command that it runs.
func ownWords(argv []string) []string {
	if all := cmdmatch.Runs(argv); len(all) > 1 && cmdmatch.Program(argv[0]) != "find" {
		return argv[1:max(1, len(argv)-len(all[1]))]
	}
	return argv[1:]
}

func (w *walker) command(c *Command, argv []string) {
	w.line.Commands = append(w.line.Commands, c)
	for _, word := range argv {
		if c.Open = c.Open || isUnknown(word); !c.Open {
			c.known++
		}
		if word != unknown || len(c.Argv) == 0 {
			c.Argv = append(c.Argv, shown(word))
		}
	}
	if c.known == 0 || argv[0] != "[" && strings.ContainsAny(argv[0], "*?[") {
		w.unclear("a command's name is known only at run time")
	}
	own := ownWords(argv)
	if inner := argv[1+len(own):]; len(inner) > 0 && isUnknown(inner[0]) {
		w.unclear("what " + c.Program() + " runs is known only at run time")
	}
	inert := w.follow(c, argv, own)
	// A directory makes it some other program of that name.
	c.Inert = inert && len(c.Env) == 0 && argv[0] == c.Program()
	if !c.Inert {
		c.Risk = riskOf(c)
		w.addOperands(c, own)
		w.judgeProgram(c, argv[1:])
	}
	c.judgeFiles(w.place)
}

// follow walks the shell text that a command runs, and reports whether it does nothing else.
func (w *walker) follow(c *Command, argv, own []string) (inert bool) {
	args := argv[1:]
	switch program := c.Program(); {
	case oneOf(program, "true false : pwd"):
		return true
	case program == "set":
		return !slices.ContainsFunc(args, func(word string) bool { return word != "pipefail" && strings.Trim(word, "-+euxo") != "" }) && len(args) > 0
	case oneOf(program, "cd pushd"):
		w.changeDir(args)
		return true
	case program == "eval":
		w.script(strings.Join(args, " "))
		return true
	case oneOf(program, shells):
		return w.shell(c, args)
	case program == "trap" && len(operands(args)) > 1:
		w.script(operands(args)[0])
	case program == "watch":
		w.script(strings.Join(args[len(own):], " "))
	case oneOf(program, "su runuser flock script"):
		if i := slices.IndexFunc(args, func(word string) bool { return hasShort(word, "c") || word == "--command" }); i >= 0 && i+1 < len(args) {
			w.script(args[i+1])
		}
	case program == "alias" && len(args) > 0, oneOf(program, "source .") && c.Open:
		w.unclear(program + " makes code of text that is not judged")
	case oneOf(program, "env timeout time nice nohup stdbuf command builtin exec xargs"):
		return w.wrapper(program, own, len(own) < len(args))
	}
	return false
}

func (w *walker) wrapper(program string, own []string, hasInner bool) (inert bool) {
	switch {
	case slices.ContainsFunc(own, func(word string) bool { return isUnknown(word) && !isHarmless(word) }):
		w.unclear("what " + program + " runs is known only at run time")
		return false
	case program == "env":
		return hasInner && !slices.ContainsFunc(own, func(word string) bool { return !isHarmless(word) })
	case program == "time" || program == "exec":
		return hasInner && len(own) == 0
	}
	return hasInner
}

// shell follows the text of sh -c, or what sh reads from its input.
func (w *walker) shell(c *Command, args []string) (inert bool) {
	inert = true
	hasText, readsInput := false, false
	for len(args) > 0 && (strings.HasPrefix(args[0], "-") || strings.HasPrefix(args[0], "+")) {
		option := args[0]
		args = args[1:]
		if (hasShort(option, "oO") || oneOf(option, "+o +O --rcfile --init-file")) && len(args) > 0 {
			args = args[1:]
		}
		hasText, readsInput = hasText || hasShort(option, "c"), readsInput || hasShort(option, "s")
		inert = inert && strings.Trim(option, "-celuxo") == ""
	}
	switch {
	case hasText && len(args) > 0:
		w.script(args[0])
		return inert
	case len(args) > 0 && isUnknown(args[0]):
		w.unclear("the script that " + c.Program() + " runs is known only at run time")
		return false
	case len(args) > 0 && !readsInput && args[0] != "/dev/stdin":
		return false
	}
	if w.piped {
		c.warn("| "+c.Program(), "it runs text from a pipe as shell commands")
	}
	if w.piped || len(w.stdin) == 0 {
		w.unclear(c.Program() + " reads its commands at run time")
	}
	w.runInput()
	return inert
}

// runInput walks the standard input as shell text, and blames a here-document for what it holds.
func (w *walker) runInput() {
	stdin, piped := w.stdin, w.piped
	w.stdin, w.piped = nil, false
	for _, in := range stdin {
		before := len(w.line.Commands)
		w.script(in.text)
		for _, c := range w.line.Commands[before:] {
			for i := range c.Dangers {
				c.Dangers[i].Start, c.Dangers[i].End = in.start, in.end
			}
		}
	}
	w.stdin, w.piped = stdin, piped
}

// hasShort reports whether word is a cluster of short options with one of the letters in it.
func hasShort(word, letters string) bool {
	return isOption(word) && word[1] != '-' && strings.ContainsAny(word, letters)
}
