// Package catalog describes commands: which of its arguments each one reads, writes or removes,
// which it runs as a command, and what it destroys. It is the only such table. The shell's
// rules, the sandbox, the agents' hook and the danger analysis all read it through [Describe].
//
// To describe another program, add an [entry] to the table of its kind. A description is a
// prediction from words alone: it touches no file, and must survive any arguments.
package catalog

import "strings"

// Unknown marks the place in a word of what is expanded only at run time. No real argument
// holds a NUL, so the mark survives being passed from one command to the next.
const Unknown = "\x00"

// Splits is the mark where that may also turn into several words, as it does outside quotes.
const Splits = Unknown + Unknown

// Filled is the mark for what a carrier such as xargs fills in.
const Filled = Splits + Unknown

// IsUnknown reports whether a part of the word is known only at run time.
func IsUnknown(word string) bool { return strings.Contains(word, Unknown) }

// Effects is what one command would do.
type Effects struct {
	Traits Trait
	Files  []File
	// Walks is set if it descends into directories.
	Walks bool
	// Lists holds the patterns that cover every name that it prints, if it prints nothing else.
	Lists []string
	URLs  []string
	Runs  []Run
	// Code holds the programs in other languages that stand in its arguments, and Input is the
	// language that it takes its standard input for, if it does.
	Code  []Code
	Input Language
	Harms []Harm
	// Unclear says why it may run more than Runs, or is "".
	Unclear string
}

// A Trait is a set of facts about a command as a whole.
type Trait uint16

// The traits.
const (
	// Pure is for a command that changes nothing, what it runs aside.
	Pure Trait = 1 << iota
	// Inspects is for one that only reports on the system's state.
	Inspects
	// Far is for one that reaches the network or the system, or cannot be undone.
	Far
	// HasVerbs is for one whose first operand says what it does, as in "npm install".
	HasVerbs
	// Interprets is for one that runs any code that its arguments give or name.
	Interprets
	// Wraps is for one whose only job is to run another, so that to allow it says nothing about that other.
	Wraps
	// Transparent is for a wrapper that changes nothing about what the other can do.
	Transparent
	// Elsewhere is for one that runs its commands on another machine or in a container.
	Elsewhere
	// SharesTemp is for such a one that may have files of this machine in its temporary directory.
	SharesTemp
	// manages is for a tool whose verbs that sound destructive are so.
	manages
)

// Has reports whether any of the traits is in the set.
func (t Trait) Has(traits Trait) bool { return t&traits != 0 }

// A File is one that a command names. Path is as typed, or "." where that is implied.
type File struct {
	Path string
	Use  Use
}

// A Use is a set of facts about what a command does with a file.
type Use uint8

// The uses.
const (
	// Look is for a file of which only the name or the metadata is read.
	Look Use = 1 << iota
	Read
	Write
	// Guessed is for a word that may be no file at all, or one of which only some part is changed.
	Guessed
	// NoFollow is for a command that acts on a final symbolic link itself.
	NoFollow
	// Subtree is for a command that removes or moves all that lies beneath.
	Subtree
	// Perhaps is for a name that is used only if the files turn out so: if the target is a
	// directory, say, or has to be backed up.
	Perhaps
	// Credential is for a key that the command logs in with, and does not show.
	Credential

	Remove = Write | NoFollow | Subtree
	// text is for an operand that is no file.
	text Use = 0
)

// Has reports whether any of the uses is in the set.
func (u Use) Has(uses Use) bool { return u&uses != 0 }

// A Run is a command that another starts: either words, or text for a shell.
type Run struct {
	Argv   []string
	Script string
	// Env holds the assignments that it is given.
	Env []string
	// Dir is where it runs, if that is not where its carrier does.
	Dir string
	// Placeholder is replaced in it at run time, and Appends is set if arguments are added then.
	Placeholder string
	Appends     bool
	// From holds the patterns that cover those arguments, if that is known.
	From []string
	// FromInput is set if they are read from the standard input.
	FromInput bool
}

// A Language is one that a command takes a program in.
type Language uint8

// The languages.
const (
	Shell    Language = iota + 1
	SQL               // and its dialects: CQL, Cypher, InfluxQL
	Mongo             // the MongoDB shell's JavaScript
	Redis             // one command to a line
	Script            // Python, JavaScript, Lua, R and their like
	Backtick          // Perl, Ruby and PHP, in which `text` runs a command
)

// Code is a program that stands in a command's arguments.
type Code struct {
	Language Language
	Text     string
}

// A Harm is a reason to look twice at a command.
type Harm struct {
	// Pattern is the part of the command that does it, such as "git stash drop".
	Pattern, Reason string
	// Forbidden is set for what is never to be run.
	Forbidden bool
	// Of holds the files that are lost, if nothing else is. Scratch files are no loss.
	Of []string
	// Privilege is set if the harm is only that of running others with more rights.
	Privilege bool
}
