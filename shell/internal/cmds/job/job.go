// Package job is the frame of a command that works through a list of files: it parses
// the options, buffers the output, reports each failure and keeps the exit status.
package job

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// A Definition describes a command.
type Definition struct {
	Name    string
	Options getopt.Spec
	// Parse, if set, reads the arguments in place of Options.
	Parse func(args []string) (getopt.Args, error)
	// Run returns an error that ends the command, which is then reported.
	Run func(*Job) error
	// Fatal is the exit status after such an error, if it is not 1.
	Fatal int
}

// Command returns the command that d describes.
func (d Definition) Command() command.Command {
	if d.Parse == nil {
		d.Parse = d.Options.Parse
	}
	return command.Command{Name: d.Name, Run: d.run}
}

func (d Definition) run(p *command.Proc) int {
	fatal := cmp.Or(d.Fatal, 1)
	args, err := d.Parse(p.Args[1:])
	if err != nil {
		return p.UsageError(fatal, err)
	}
	j := &Job{Proc: p, Flags: args, Operands: args.Operands, Out: bufio.NewWriterSize(p.Stdout, outputBuffer)}
	err = d.Run(j)
	if status, ran := p.HandOver(err); ran {
		return status
	}
	if writeErr := j.Out.Flush(); writeErr != nil {
		return p.WriteError(fatal, writeErr)
	}
	if usage, ok := errors.AsType[usageError](err); ok {
		return p.UsageError(cmp.Or(usage.status, fatal), err)
	}
	switch {
	case p.Ctx.Err() != nil:
		return fatal
	case err != nil:
		p.Errorf("%v", err)
		return fatal
	}
	return j.Status
}

const outputBuffer = 16 << 10

// A Job is one run of a command.
type Job struct {
	*command.Proc
	Flags    getopt.Args
	Operands []string
	// Out buffers standard output. Its errors are dealt with when the job ends.
	Out    *bufio.Writer
	Status int
}

// Printf writes to standard output.
func (j *Job) Printf(format string, args ...any) { fmt.Fprintf(j.Out, format, args...) }

// Print writes each of its arguments to standard output.
func (j *Job) Print(texts ...string) {
	for _, text := range texts {
		_, _ = j.Out.WriteString(text) // Out keeps the error
	}
}

// Flush sends the output so far, so that it precedes a message or a child's output.
func (j *Job) Flush() { _ = j.Out.Flush() } // Out keeps the error

// Warnf prints a message after the command's name. A cancelled job is silent.
func (j *Job) Warnf(format string, args ...any) {
	if j.Flush(); j.Ctx.Err() == nil {
		j.Errorf(format, args...)
	}
}

// Failf is Warnf, and makes the command fail.
func (j *Job) Failf(format string, args ...any) {
	j.Warnf(format, args...)
	j.Status = max(j.Status, 1)
}

// Check reports err, if there is one, as "name: doing 'file': cause", and makes the
// command fail. It returns whether err is nil.
func (j *Job) Check(err error, doing, file string) bool {
	if err != nil {
		j.Failf("%s %s: %s", doing, command.Quote(file), command.Describe(err))
	}
	return err == nil
}

// Stopped reports whether the job is cancelled or its output is no longer wanted.
func (j *Job) Stopped() bool {
	_, err := j.Out.Write(nil)
	return err != nil || j.Ctx.Err() != nil
}

// Ask prints a question and returns a line of the input. It reads no further than that.
func (j *Job) Ask(question string) (answer string, ok bool) {
	j.Flush()
	fmt.Fprint(j.Stderr, question)
	var line []byte
	for c := make([]byte, 1); j.Ctx.Err() == nil; {
		if _, err := io.ReadFull(j.Stdin, c); err != nil {
			break
		}
		if c[0] == '\n' {
			return string(line), true
		}
		if len(line) < maxAnswer {
			line = append(line, c[0])
		}
	}
	return string(line), len(line) > 0
}

const maxAnswer = 4096

// Confirm asks a question, after the command's name, and reports whether the answer is yes.
func (j *Job) Confirm(format string, args ...any) bool {
	answer, _ := j.Ask(j.Args[0] + ": " + fmt.Sprintf(format, args...) + "? ")
	return IsYes(answer)
}

// IsYes reports whether an answer agrees.
func IsYes(answer string) bool { return strings.IndexAny(answer, "yY") == 0 }

// Getenv returns an exported variable, or "".
func (j *Job) Getenv(name string) string {
	value, _ := j.LookupEnv(name)
	return value
}

// Terminator returns NUL if the named option was given, and else a newline.
func (j *Job) Terminator(option string) string {
	if j.Flags.Has(option) {
		return "\x00"
	}
	return "\n"
}

// OrDot returns names, or the working directory if there are none.
func OrDot(names []string) []string {
	if len(names) == 0 {
		return []string{"."}
	}
	return names
}
