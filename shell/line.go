package shell

import (
	"cmp"
	"context"
	"io"

	"github.com/mirage-mount/mirage-mount/policy"
)

// The exit statuses that are the shell's own.
const (
	StatusLimit     = 2   // a limit on size or nesting was passed
	StatusTimeout   = 124 // the line ran out of time
	StatusRefused   = 126 // a rule, a hook or a person said no
	StatusCancelled = 130
	StatusCrashed   = 137 // the worker ran out of memory, or died
)

// A Line is shell text to run, and its surroundings.
type Line struct {
	Text string
	// Args, if not empty, replaces $0 and the positional parameters.
	Args []string
	// File names the text in messages, if it is a script.
	File string
	// Dir, if set, is changed to first, as by cd.
	Dir string
	// Runtime serves the line's programs unless a hook routes it. It defaults to [Auto].
	Runtime string
	// Final makes the line a shell of its own, as with sh -c: the EXIT trap runs at its end,
	// and the session keeps nothing of it.
	Final bool
	// ForAgent adds the default caps on output, for a result that goes straight to a model.
	ForAgent bool
	// Caller is what hooks are told. Its Door defaults to the shell.
	Caller policy.Caller

	// Stdin may be nil. Unless it is an *os.File, a read may still be waiting after Run returns.
	Stdin io.Reader
	// Output goes to Stdout and Stderr as it comes, one write at a time, unless a PostExecute
	// hook must see it first. Where one is nil, the Result holds that output. A write that
	// fails ends the line, and Run waits for one that blocks.
	Stdout, Stderr io.Writer
}

// A Result is how a line ended.
type Result struct {
	ExitCode       int
	Stdout, Stderr []byte
	// Refusal is the first ask that the line left open, else its first refusal, else nil.
	// Its reason is never written to Stderr.
	Refusal *policy.Refusal
	// Exited is set if bash would have ended here, as after exit. The session goes on.
	Exited bool
}

// Run runs a line once the session's earlier lines have ended. A line that fails, is refused
// or passes a limit is no error: the Result tells. An error means that the line could not be
// run, or that ctx ended. A line that is cut short leaves the session as it found it.
func (s *Session) Run(ctx context.Context, line Line) (Result, error) {
	return s.inTurn(ctx, line, nil)
}

// inTurn runs a line, or if explained is not nil only fills that in.
func (s *Session) inTurn(ctx context.Context, line Line, explained *Explanation) (Result, error) {
	line.Runtime = cmp.Or(line.Runtime, Auto)
	line.Caller.Door = cmp.Or(line.Caller.Door, policy.DoorShell)
	if err := s.CheckRuntime(line.Runtime); err != nil {
		return Result{}, err
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return Result{ExitCode: StatusCancelled}, ctx.Err()
	}

	defer s.running.Store(nil)
	for revisions := 0; ; revisions++ {
		r := s.court().newRun(ctx, line)
		r.explained, r.revisable = explained, revisions < maxRevisions
		s.running.Store(r)
		result, err := r.run(ctx)
		r.stop(nil)
		line.Text = r.revision()
		if line.Text == "" || err != nil {
			return result, err
		}
	}
}

// maxRevisions bounds how often approvals may put another line in place of one.
const maxRevisions = 3
