// Package interp runs the bash language.
//
// It never touches the machine. Files, programs and verdicts come from a [Host];
// pipes, here-documents and process substitutions live in memory; subshells and jobs
// are goroutines. A [Runner] is made from a [State], runs lines one after another, and
// gives the State back.
package interp

import (
	"context"
	"io"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A Host is the world outside the language. Pipelines and jobs call it concurrently.
type Host interface {
	// FS returns the files that the shell itself uses: for globs, [[ ]], $(<file), and
	// redirections that belong to no simple command. Every name given to it, and to
	// [Admission.FS], is absolute, but not cleaned.
	FS() command.FS
	// Admit judges a simple command after its words are expanded and before any of its
	// redirections is opened. Exactly one result is not nil. The call stays valid and
	// unchanged until [Admission.Done] returns.
	Admit(ctx context.Context, call *Call) (Admission, *Refusal)
	// Lookup says where the program with a slashless name appears to be, for type,
	// command -v and hash. searchPath is the value of PATH.
	Lookup(ctx context.Context, name, searchPath string) (path string, ok bool)
}

// A Kind says who runs a command.
type Kind uint8

// The kinds of command.
const (
	// Program is run by [Admission.Run], which also reports one that does not exist.
	Program Kind = iota
	// Builtin is run by the interpreter. That includes sh and bash.
	Builtin
	// Function is a shell function. Each command in its body is admitted in turn.
	Function
	// ScriptFile is an executable shell script, run as a Function is, in a nested shell.
	ScriptFile
)

// A Call is a simple command that is about to run. A command that runs another, such as
// command, builtin, exec, eval or xargs, is admitted first, and then the other.
type Call struct {
	Kind Kind
	// Args starts with the command's name as it was typed. An array given to declare or
	// its kin appears as "name=(words as typed)".
	Args []string
	Dir  string
	// Redirects lists the files that the command's own redirections will open.
	Redirects []Redirect
	// Place is the offset in the line of the command, or of the command that led to it
	// where its own text came from elsewhere: eval, source, xargs, an earlier line.
	Place int
	// Nested is set if the command does not itself stand at Place.
	Nested bool
}

// A Redirect is a file that a redirection names. /dev/null and its kin are left out.
type Redirect struct {
	// Path is as typed, after expansion.
	Path  string
	Write bool
}

// A Refusal stops a command before it starts.
type Refusal struct {
	// Message goes to standard error as it is; it ends with a newline.
	Message string
	Status  int
}

// An Admission is leave to run one command.
type Admission interface {
	// FS returns the files as this command may use them, its redirections included.
	// Files opened by "exec >file" stay in use after Done, until the line ends.
	FS() command.FS
	// Wrap is called once for a [Program] or a [Builtin], when its redirections are open,
	// and returns the streams for its own output. shown is set if stdout is the Script's.
	Wrap(stdout, stderr io.Writer, shown bool) (io.Writer, io.Writer)
	// Run runs a [Program] and returns its status. It returns soon after Proc.Ctx ends.
	// Proc.FS wraps FS with the working directory and the files under /dev.
	Run(*command.Proc) int
	// Done is called once, when the command has ended or its redirections have failed.
	// It returns the status to use, and may explain a change on stderr.
	Done(status int, stderr io.Writer) int
}

// A VarWrite is one change to a variable, in any scope or subshell. The variables that
// the shell keeps up by itself, such as _, PIPESTATUS and BASH_REMATCH, cause none.
type VarWrite struct {
	Verb policy.Verb
	// Name is the variable that changes, after namerefs, without a subscript.
	Name string
	// Value is the new value: of the element if one is set, and the elements joined
	// by spaces if a whole array is. Old is the same before the write.
	Value, Old string
	WasSet     bool
}

// VarHooks guard variables. A nil field costs nothing. A refused write prints
// "NAME: permission denied", has status 1, and leaves the old value.
type VarHooks struct {
	// Hidden variables read as unset, are not exported or listed, and cannot be written.
	Hidden func(name string) bool
	// HiddenWrite is told of each write that is refused for that reason, without its value.
	HiddenWrite func(ctx context.Context, write VarWrite)
	// Before and After report whether the write may stand.
	Before, After func(ctx context.Context, write VarWrite) bool
}

// Limits bound one line. Passing one ends the line with [Result.Err]. A zero field
// takes the default in brackets.
type Limits struct {
	// Depth bounds the nesting of functions, eval, source, subshells, substitutions and
	// spawned commands, and of the syntax itself [1000]. Allow 256 MiB of Go stack.
	Depth int
	// Jobs bounds the jobs, pipeline stages and process substitutions alive at once [256].
	Jobs int
	// ValueSize bounds the bytes in one value, substitution or list of words [32 MiB].
	ValueSize int
}

// Config is what stays the same for the life of a [Runner].
type Config struct {
	Host   Host
	Vars   VarHooks
	Limits Limits
	// UID is the value of $UID and $EUID, and the owner for test -O; GID that for test -G.
	UID, GID int
	// PID is the value of $$. Jobs get made-up ids above it.
	PID int
	// Machine, if set, gives HOSTNAME and the time zone of printf.
	Machine *command.Host
}

// A Script is text to run, and its surroundings.
type Script struct {
	Text string
	// File names the text in messages and BASH_SOURCE; it is empty for a typed line.
	File string
	// Final is set if the shell ends with this text, as with sh -c: the EXIT trap runs.
	Final bool
	// A nil Stdin is empty; it should be a [command.Lender], so that a read of it can be
	// called off. Calls to Stdout and Stderr are serialised.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       [3]bool
}

// Result is how a [Script] ended.
type Result struct {
	Status int
	// Exited is set if bash would have ended here: by exit, exec, set -e or a fatal
	// error. The EXIT trap has run and is cleared. The Runner can still be used.
	Exited bool
	// Err is set if the line was cut short: to the context's error, which is not printed,
	// or else to a passed limit or a panic, which is printed and has status 2. The
	// Runner must then be dropped, and its state with it.
	Err error
}
