package analysis

import (
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
)

// run adds a command, and each that it runs in turn. c holds its redirections and assignments.
func (w *walker) run(c *Command, argv []string) {
	w.line.Commands, c.Carried = append(w.line.Commands, c), w.carried
	if len(argv) == 0 {
		if c.Inert = len(c.Env) == 0; !c.Inert {
			c.Risk = max(c.Risk, Medium)
		}
		return
	}
	w.name(c, argv)
	if w.sure != "" && !isUnknown(w.sure) {
		c.Dirs = []string{path.Clean(w.sure)}
	} else if !slices.Contains(w.dirs, unknown) {
		c.Dirs = slices.Clone(w.dirs)
	}
	e := catalog.Describe(argv)
	if c.traits = e.Traits; e.Unclear != "" {
		w.unclear(e.Unclear)
	}
	inert := w.builtin(c, argv[1:]) || w.passesOn(c, argv, e)
	// A directory makes it some other program of that name.
	if c.Inert = inert && len(c.Env) == 0 && argv[0] == c.Program(); !c.Inert {
		c.Risk = max(c.Risk, riskOf(c))
	}
	w.addEffects(c, e)
	first := len(w.line.Commands)
	for _, code := range e.Code {
		w.code(c, code.Language, input{text: code.Text})
	}
	for _, run := range e.Runs {
		w.beneath(c, run, func() { w.start(run) })
	}
	w.readInput(c, e.Input)
	if inner := w.line.Commands[first:]; len(inner) > 0 && onlyInspect(inner, e.Runs) {
		e.Harms = slices.DeleteFunc(e.Harms, func(h catalog.Harm) bool { return h.Privilege })
	}
	w.addHarms(c, e.Harms)
}

// name gives a command its words.
func (w *walker) name(c *Command, argv []string) {
	for _, word := range argv {
		switch {
		case c.Open:
		case isUnknown(word):
			c.stem, _, c.Open = strings.Cut(word, unknown)
		default:
			c.known++
		}
		if shown(word) != "" || !isUnknown(word) || len(c.Argv) == 0 {
			c.Argv = append(c.Argv, shown(word))
		}
	}
	if c.known == 0 || argv[0] != "[" && strings.ContainsAny(argv[0], "*?[") {
		w.unclear("a command's name is known only at run time")
	}
}

func (w *walker) addEffects(c *Command, e catalog.Effects) {
	if strings.Contains(c.Argv[0], "/") {
		w.addFile(c, catalog.File{Path: c.Argv[0], Use: catalog.Read})
	}
	for _, f := range e.Files {
		if !c.Inert || !f.Use.Has(catalog.Guessed) {
			w.addFile(c, f)
			w.judgeLoss(c, f)
		}
	}
	for _, address := range e.URLs {
		if !isUnknown(address) && !w.elsewhere {
			c.URLs = append(c.URLs, address)
		}
	}
}

// onlyInspect reports whether commands would show no more with root's rights than the system's
// state, the names of files, and its logs.
func onlyInspect(commands []*Command, runs []catalog.Run) bool {
	if slices.ContainsFunc(runs, func(run catalog.Run) bool { return len(run.Env) > 0 }) {
		return false
	}
	isPrivate := func(name string) bool { return !strings.HasPrefix(name, "/var/log/") }
	return !slices.ContainsFunc(commands, func(c *Command) bool {
		switch {
		case c.Open || len(c.Env) > 0 || len(c.Writes) > 0 || c.WritesUnknown:
			return true
		case c.traits.Has(catalog.Inspects):
			return false
		}
		return c.Risk != Low || slices.ContainsFunc(c.Reads, isPrivate)
	})
}

// builtin follows what only the shell itself can do, and reports whether the command does nothing else.
func (w *walker) builtin(c *Command, args []string) (inert bool) {
	switch program := c.Program(); {
	case oneOf(program, "true false : pwd"):
		return true
	case program == "set":
		return !slices.ContainsFunc(args, func(word string) bool { return word != "pipefail" && strings.Trim(word, "-+euxo") != "" }) && len(args) > 0
	case oneOf(program, "cd pushd"):
		w.changeDir(args)
		return true
	case program == "popd":
		w.sure = ""
	case program == "eval":
		w.script(strings.Join(args, " "))
		return true
	case program == "trap":
		w.trap(slices.DeleteFunc(slices.Clone(args), isOption))
	case program == "alias" && len(args) > 0, oneOf(program, "source .") && c.Open:
		w.unclear(program + " makes code of text that is not judged")
	case oneOf(program, "source ."):
		w.sure = ""
	}
	return false
}

func (w *walker) trap(args []string) {
	if len(args) > 1 {
		sure := w.sure
		w.sure = "" // it runs later, wherever the shell then is
		w.script(args[0])
		w.sure = sure
	}
}

// passesOn reports whether a command does nothing but run others, which are then judged in its place.
func (w *walker) passesOn(c *Command, argv []string, e catalog.Effects) bool {
	if !e.Traits.Has(catalog.Wraps) || len(e.Runs) == 0 {
		return e.Traits.Has(catalog.Transparent) && e.Input != 0
	}
	run := e.Runs[0]
	own := argv[1:max(1, len(argv)-len(run.Argv))]
	// Such a word can push the real command out of its place.
	shifts := func(word string) bool { return strings.Contains(word, catalog.Splits) && !isHarmless(word) }
	if len(run.Argv) > 0 && e.Traits.Has(catalog.Transparent) && slices.ContainsFunc(own, shifts) {
		w.unclear("what " + c.Program() + " runs is known only at run time")
		return false
	}
	return e.Traits.Has(catalog.Transparent) && !slices.ContainsFunc(run.Env, func(word string) bool { return !isHarmless(word) })
}

// beneath walks what a command runs, in the scope that it gives that.
func (w *walker) beneath(c *Command, run catalog.Run, walk func()) {
	if w.nesting++; w.nesting > cmdmatch.MaxRuns {
		w.unclear("commands are nested too deeply to judge")
		return
	}
	outer := w.scope
	w.dirs, w.values = slices.Clone(w.dirs), nil
	w.carried = w.carried || !c.traits.Has(catalog.Wraps)
	if c.traits.Has(catalog.Elsewhere) {
		w.elsewhere, w.sharesTemp, w.dirs, w.sure = true, w.sharesTemp || c.traits.Has(catalog.SharesTemp), []string{unknown}, ""
	} else if run.Dir != "" {
		w.changeDir([]string{run.Dir})
	}
	if run.Placeholder != "" || run.Appends {
		w.repeats = true
		if w.filled = run.From; run.FromInput {
			w.filled = w.listed
		}
	}
	walk()
	// "command cd" and "builtin cd" move the shell itself.
	if w.nesting--; !oneOf(c.Program(), "command builtin time") {
		w.scope = outer
	}
	w.values = outer.values
}

func (w *walker) start(run catalog.Run) {
	if run.Argv == nil {
		w.script(run.Script)
		return
	}
	argv, c := slices.Clone(run.Argv), &Command{}
	for i := 0; i < len(argv) && run.Placeholder != ""; i++ {
		argv[i] = strings.ReplaceAll(argv[i], run.Placeholder, catalog.Filled+run.Placeholder)
	}
	if run.Appends && slices.Equal(argv, run.Argv) {
		argv = append(argv, catalog.Filled)
	}
	if w.budget -= len(argv); w.budget < 0 {
		w.unclear("commands are nested too deeply to judge")
		return
	}
	w.run(c, argv)
}

// readInput judges the standard input of a command that takes it for a program.
func (w *walker) readInput(c *Command, language catalog.Language) {
	isShell := language == catalog.Shell && c.traits.Has(catalog.Interprets)
	isProgram := language == catalog.Shell || language == catalog.Script || language == catalog.Backtick
	switch {
	case isShell && w.piped:
		c.warn("| "+c.Program(), "it runs text from a pipe as shell commands")
		w.unclear(c.Program() + " reads its commands at run time")
	case isShell && len(w.stdin) == 0 && !w.elsewhere:
		w.unclear(c.Program() + " reads its commands at run time")
	case isProgram && w.piped && len(w.stdin) == 0:
		c.warn("| "+c.Program(), "it runs text from a pipe as a program")
	}
	stdin, piped := w.stdin, w.piped
	w.stdin, w.piped = nil, false
	for _, in := range stdin {
		w.code(c, language, in)
	}
	w.stdin, w.piped = stdin, piped
}

// code judges a program in any language, and blames a here-document for what it holds.
func (w *walker) code(c *Command, language catalog.Language, in input) {
	commands, dangers := len(w.line.Commands), len(c.Dangers)
	switch language {
	case catalog.Shell:
		w.beneath(c, catalog.Run{}, func() { w.script(in.text) })
	case catalog.SQL:
		c.warnOfData(destructiveSQL(in.text))
		for _, script := range shellEscapes(in.text) {
			w.beneath(c, catalog.Run{}, func() { w.script(script) })
		}
	case catalog.Mongo:
		c.warnOfData(destructiveMongo(in.text))
	case catalog.Redis:
		for line := range strings.Lines(in.text) {
			w.addHarms(c, catalog.Describe(append([]string{c.Program(), "--"}, strings.Fields(line)...)).Harms)
		}
	case catalog.Script, catalog.Backtick:
		w.program(c, language, shown(in.text))
	}
	if in.end > 0 {
		blame(c.Dangers[dangers:], in)
		for _, inner := range w.line.Commands[commands:] {
			blame(inner.Dangers, in)
		}
	}
}

func (c *Command) warnOfData(pattern string) {
	if pattern != "" {
		c.warn(pattern, "it destroys data in a database")
	}
}

func blame(dangers []Danger, in input) {
	for i := range dangers {
		dangers[i].Start, dangers[i].End = in.start, in.end
	}
}
