package shell

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/outcap"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// An output takes what a line writes to the caller.
type output struct {
	mu             sync.Mutex
	stdout, stderr sink
	// capped, if not nil, stands in front of stdout.
	capped *outcap.Writer
	// room is how much more may be kept in memory, out of limit.
	room, limit int
	// withheld is set while everything is kept for PostExecute to see.
	withheld bool
	closed   bool
}

// A sink is one stream: the caller's writer, or else memory.
type sink struct {
	out  *output
	to   io.Writer
	kept []byte
}

func (s *sink) Write(p []byte) (int, error) {
	if s.to != nil && !s.out.withheld {
		return s.to.Write(p)
	}
	n := min(len(p), s.out.room)
	s.kept, s.out.room = append(s.kept, p[:n]...), s.out.room-n
	if n < len(p) {
		return n, overLimit("output truncated at %s, and the line stopped", size(s.out.limit))
	}
	return n, nil
}

func newOutput(line *Line, limit policy.Limit, room int, withheld bool) *output {
	o := &output{room: room, limit: room, withheld: withheld}
	o.stdout, o.stderr = sink{out: o, to: line.Stdout}, sink{out: o, to: line.Stderr}
	if !withheld {
		o.setLimit(limit)
	}
	return o
}

func (o *output) setLimit(limit policy.Limit) {
	if !outcap.Caps(limit) {
		return
	}
	if limit.Fail {
		limit = limit.Merge(policy.Limit{MaxBytes: int64(o.limit)}) // all of it is held in memory
	}
	o.capped = outcap.New(&o.stdout, limit)
}

// direct reports whether a stream reaches the caller untouched.
func (o *output) direct(stream int) bool {
	return !o.withheld && (stream == wire.Stderr || o.capped == nil)
}

// write takes output from the worker. An error is the reason to stop the line.
func (o *output) write(stream int, p []byte) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.closed:
	case stream == wire.Stderr:
		_, err = o.stderr.Write(p)
	case o.capped == nil:
		_, err = o.stdout.Write(p)
	default:
		_, err = o.capped.Write(p)
	}
	return writeFailure(err)
}

// writeFailure says how an error in writing ends the line: as SIGPIPE would if the reader is gone.
func writeFailure(err error) error {
	switch _, decided := errors.AsType[*abort](err); {
	case err == nil || decided:
		return err
	case errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe):
		return &abort{status: command.StatusBrokenPipe}
	}
	return &abort{1, "write error: " + command.Describe(err)}
}

// complain writes a message of our own, for which there is always room.
func (o *output) complain(message string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.complainLocked(message)
}

func (o *output) complainLocked(message string) {
	o.room += len(message)
	_, _ = o.stderr.Write([]byte(message)) // there is nowhere else to say it
}

// takeWithheld returns all that was withheld, and lets later writes through.
func (o *output) takeWithheld() (stdout, stderr []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stdout, stderr = o.stdout.kept, o.stderr.kept
	o.stdout.kept, o.stderr.kept, o.withheld = nil, nil, false
	o.room += len(stdout) + len(stderr)
	return slices.Clip(stdout), slices.Clip(stderr)
}

// finish reports output that was cut, and returns the line's status.
func (o *output) finish(status int) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.capped != nil {
		var report strings.Builder
		if status = o.capped.Finish("bash", status, &report); report.Len() > 0 {
			o.complainLocked(report.String())
		}
	}
	o.closed = true
	return status
}

func (o *output) captured() (stdout, stderr []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.stdout.kept, o.stderr.kept
}
