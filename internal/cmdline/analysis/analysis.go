// Package analysis reads a shell line without running it: which commands it holds, which files
// they name, how risky they are, and what cannot be known until it runs.
//
// It works on the syntax tree, so quoted text is never taken for a command. It follows
// substitutions, the commands that one command runs, and text that is handed to a shell, a
// database or an interpreter. What each command does is for [catalog] to say: this package knows
// the shell's language, and where the line runs.
package analysis

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/catalog"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/cmdmatch"
)

// A Risk says how much harm a command can do.
type Risk uint8

// The risks, in rising order.
const (
	Low    Risk = iota // it only reads
	Medium             // it changes files, in ways that can be undone
	High               // it reaches the system or the network, or cannot be undone
)

// A Place is where a line runs. Its directories are clean and absolute; only Dir is required.
type Place struct {
	Dir, Home, Project string
	// Resolve, if set, returns the path that a name leads to through symbolic links.
	Resolve func(name string) string
	// IsDir, if set, tells "cp a b" from "cp a b/". Without it both are assumed.
	IsDir func(name string) bool
}

// Neutral moves a project's file to where only its own name counts for [Secret] and [Protected].
// A project may well lie in .claude/worktrees or /usr/local.
func (p Place) Neutral(name string) string {
	if inner, ok := strings.CutPrefix(name+"/", p.Project+"/"); ok && p.Project != "" && Secret(p.Project) == "" && p.Project != "/etc" {
		return path.Join("/project", inner)
	}
	return name
}

// A Line is what a shell line would do.
type Line struct {
	// Commands holds every command, with a wrapper before the command that it runs.
	Commands []*Command
	// Unclear says why the line may run more than Commands, or is "".
	Unclear string
}

// A Command is one simple command, or redirections or assignments that have none.
type Command struct {
	// Argv is without quotes. What is expanded only at run time stands as it was typed.
	Argv []string
	// Open is set if some of its arguments are known only at run time.
	Open bool
	// Env holds the assignments before it that may change what it does.
	Env []string
	// Inert is set if it does nothing of its own: it is cd or true, or runs just the commands that follow it.
	Inert bool
	// Carried is set if it is run by a program that is more than a wrapper, such as ssh or npx. A
	// rule that allows that program covers it.
	Carried bool
	// Reads holds the absolute path of each file of this machine that it may read, Looks that of
	// each whose content it leaves alone, and Writes that of each that it changes. Outputs is the
	// part of Writes that redirections name, and Trees the part that goes with all beneath it.
	Reads, Looks, Writes, Outputs, Trees []string
	// Scratch holds what it destroys beneath a temporary directory, which is no danger.
	Scratch []string
	// Dirs holds the directories that it may run in, or nothing if they are not all known.
	Dirs []string
	// WritesUnknown is set if a redirection's file is known only at run time.
	WritesUnknown bool
	// URLs holds the addresses that it fetches.
	URLs    []string
	Risk    Risk
	Dangers []Danger

	known int // how many of the first words are known
	// stem is the known start of the next word.
	stem   string
	traits catalog.Trait
}

// A Danger is a reason to look twice at a command.
type Danger struct {
	Reason, Pattern string
	// Forbidden is set for what a built-in rule denies.
	Forbidden bool
	// Start and End are the half-open byte range, in the line, of the here-document that holds it, if one does.
	Start, End int
}

func (c *Command) warn(pattern, reason string) { c.add(Danger{Reason: reason, Pattern: pattern}) }

func (c *Command) forbid(pattern, reason string) {
	c.add(Danger{Reason: reason, Pattern: pattern, Forbidden: true})
}

func (c *Command) add(d Danger) {
	const recent = 16
	if c.Risk = High; !slices.Contains(c.Dangers[max(0, len(c.Dangers)-recent):], d) {
		c.Dangers = append(c.Dangers, d)
	}
}

// Analyze reads a line.
func Analyze(text string, at Place) *Line {
	w := &walker{place: at, scope: scope{dirs: []string{at.Dir}, sure: at.Dir}, budget: maxWork, loops: map[string][]string{}}
	if len(text) > MaxLineBytes {
		w.unclear("the line is too long to judge")
	} else {
		w.script(text)
	}
	return &w.line
}

// Risk returns the highest risk in the line.
func (l *Line) Risk() Risk {
	if l.Unclear != "" {
		return High
	}
	risk := Low
	for _, c := range l.Commands {
		risk = max(risk, c.Risk)
	}
	return risk
}

// String returns the command's words, for a person.
func (c *Command) String() string { return strings.Join(slices.Concat(c.Env, c.Argv), " ") }

// Name says which command this is without its arguments or values, which may hold credentials.
func (c *Command) Name() string {
	var words []string
	for _, assignment := range c.Env {
		name, _, _ := strings.Cut(assignment, "=")
		words = append(words, name+"=…")
	}
	count := min(1, c.known)
	if c.known > 1 && c.traits.Has(catalog.HasVerbs) && !isOption(c.Argv[1]) {
		count = 2
	}
	return cmp.Or(strings.Join(append(words, c.Argv[:count]...), " "), "…")
}

// Program returns the name of the program, or "" if there is none.
func (c *Command) Program() string {
	if len(c.Argv) == 0 {
		return ""
	}
	return cmdmatch.Program(c.Argv[0])
}

// MayBecome reports whether expansion could turn the command into one that starts with words.
func (c *Command) MayBecome(words []string) bool {
	switch {
	case !c.Open || len(words) == 0 || c.Program() != cmdmatch.Program(words[0]):
		return false
	case len(words) < 2:
		return true
	case c.known < 2:
		// A subcommand may have an alias that starts in any way.
		wanted, _, _ := strings.Cut(words[1], "*")
		return c.traits.Has(catalog.HasVerbs) || isOption(words[1]) || strings.HasPrefix(c.stem, "-") ||
			strings.HasPrefix(wanted, c.stem) || strings.HasPrefix(c.stem, wanted)
	}
	return words[1] == c.Argv[1] || words[1] == "*" || isOption(words[1]) || isOption(c.Argv[1])
}

// Prefix returns the words that say what kind of command this is, such as "npm install", or ""
// if allowing them would allow anything at all.
func (c *Command) Prefix() string {
	if c.known == 0 || len(c.Env) > 0 || c.Risk == High || c.traits.Has(catalog.Interprets) || !isPlain(c.Argv[0]) {
		return ""
	}
	if !c.traits.Has(catalog.HasVerbs) {
		return c.Argv[0]
	}
	if c.known < 2 || isOption(c.Argv[1]) || !isPlain(c.Argv[1]) || oneOf(c.Argv[1], "exec x dlx") {
		return ""
	}
	return c.Argv[0] + " " + c.Argv[1]
}

func isPlain(word string) bool { return word != "" && !strings.ContainsAny(word, " \t\r\n'\"*()") }

func isOption(word string) bool { return len(word) > 1 && word[0] == '-' }

// oneOf reports whether word is in a list that spaces separate.
func oneOf(word, list string) bool {
	for each := range strings.FieldsSeq(list) {
		if each == word {
			return true
		}
	}
	return false
}
