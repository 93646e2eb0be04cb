// Package command is what a built-in command sees of the world, and the few helpers
// that all of them share.
//
// Commands run side by side as goroutines of the worker, so one keeps no global
// state and never touches the host: no os files, no os.Getenv, no os/exec, no net.
package command

import (
	"context"
	"io"
	"io/fs"
	"strings"
)

// A Command is one built-in program. The files that it names are described in package catalog.
type Command struct {
	Name string
	// Run returns the exit status.
	Run func(*Proc) int
}

// Proc is one run of a command.
type Proc struct {
	// Ctx ends when the line is cancelled or runs out of time.
	Ctx context.Context
	// Args starts with the command's name.
	Args []string
	// Env holds the exported variables as NAME=value.
	Env   []string
	Dir   string
	Umask fs.FileMode

	// A stream that is redirected to or from a file is also a [File]. A write to a pipe
	// that has no reader fails with EPIPE: stop, and return [StatusBrokenPipe] in silence.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal says which of the three streams are a terminal.
	Terminal [3]bool
	// NoInput is set if Stdin is not a pipe, a file or a here-document, and the line was
	// given no input either. rg then searches the working directory.
	NoInput bool

	FS      FS
	Network Network
	// Spawn runs another command, judged like any other, as exec would: functions and
	// aliases do not count. It reports a failure to start on the child's Stderr and
	// returns 126 or 127. Start from [Proc.Child]; to run shell text, spawn sh -c.
	Spawn func(Child) int
	// RunReal runs the real program in the command's place, if there is one. See [Proc.HandOver].
	RunReal func() (status int, ran bool)
	// Complain reports that the command could not be started, in the shell's own voice.
	Complain func(error)
	// LookPath returns the file name to show for the program that Spawn would run.
	LookPath func(name string) (path string, ok bool)
	Host     *Host
}

// Child is a command that another starts.
type Child struct {
	Ctx            context.Context
	Args           []string
	Env            []string
	Dir            string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// StatusBrokenPipe is the status of a program that SIGPIPE ended.
const StatusBrokenPipe = 141

// Child returns a child that inherits everything from p.
func (p *Proc) Child(args ...string) Child {
	return Child{Ctx: p.Ctx, Args: args, Env: p.Env, Dir: p.Dir, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr}
}

// LookupEnv returns an exported variable.
func (p *Proc) LookupEnv(name string) (value string, ok bool) {
	for _, pair := range p.Env {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			return value, true
		}
	}
	return "", false
}
