package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/wire"
)

// Limits bound what one line can cost. A zero field takes the default in brackets.
type Limits struct {
	// LineSize bounds the bytes of a line or script [1 MiB].
	LineSize int
	// Time bounds how long a line runs, not counting waits for approval [10 minutes].
	Time time.Duration
	// Memory bounds the bytes that a worker uses [1 GiB].
	Memory int64
	// Output bounds the bytes of output that are captured, or held for PostExecute [16 MiB].
	Output int
	// State bounds the bytes of variables and functions that a session keeps [16 MiB].
	State int
	// Depth bounds the nesting of functions, subshells, eval and the syntax itself [1000].
	Depth int
	// Jobs bounds the jobs and pipeline stages alive at once [256].
	Jobs int
	// ValueSize bounds the bytes of one value, substitution or list of words [32 MiB].
	ValueSize int
}

// The bounds on the limits. A line and the state travel in one frame.
const (
	minMemory   = 64 << 20
	maxLineSize = wire.MaxFrame / 4
	maxState    = wire.MaxFrame / 2
)

func (l Limits) withDefaults() (Limits, error) {
	l.LineSize = cmp.Or(l.LineSize, 1<<20)
	l.Time = cmp.Or(l.Time, 10*time.Minute)
	l.Memory = cmp.Or(l.Memory, 1<<30)
	l.Output = cmp.Or(l.Output, 16<<20)
	l.State = cmp.Or(l.State, 16<<20)
	switch {
	case min(l.LineSize, l.Output, l.State, l.Depth, l.Jobs, l.ValueSize) < 0 || l.Time < 0:
		return l, errors.New("a limit of the shell is negative")
	case l.Memory < minMemory:
		return l, fmt.Errorf("the shell's memory limit is too low for it to start: give it at least %s", size(minMemory))
	case l.LineSize > maxLineSize:
		return l, fmt.Errorf("the shell's limit on a line can be at most %s", size(maxLineSize))
	case l.State > maxState:
		return l, fmt.Errorf("the shell's limit on a session's state can be at most %s", size(maxState))
	}
	return l, nil
}

func size[T int | int64](bytes T) string {
	switch {
	case bytes%(1<<20) == 0:
		return fmt.Sprintf("%d MiB", bytes>>20)
	case bytes%(1<<10) == 0:
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d bytes", bytes)
}

// The values of CommandLimit.Command that name no command.
const (
	AllCommands = "@all"
	WholeLine   = "@line"
)

// A CommandLimit caps what a command adds to a line's output, and the entries that it walks.
// Output into a pipe or a file is never cut. Only [WholeLine] takes a Timeout.
type CommandLimit struct {
	Command string
	// Mount, if set, confines the limit to a command with a path beneath it, or to one that
	// names none and runs there.
	Mount string
	policy.Limit
	// Truncate overrides the Fail of a later limit.
	Truncate bool
}

// agentLimits returns the caps for output that goes straight to a model.
func agentLimits() []CommandLimit {
	var limits []CommandLimit
	for _, name := range []string{"cat", "grep", "egrep", "fgrep", "rg", "head", "tail"} {
		limits = append(limits, CommandLimit{Command: name, Limit: policy.Limit{MaxLines: 2000}})
	}
	return limits
}

// limitFor takes each field from the first limit that applies and gives it.
func limitFor(limits []CommandLimit, name string, paths []string) policy.Limit {
	var merged policy.Limit
	decided := false
	for _, l := range limits {
		if !l.applies(name, paths) {
			continue
		}
		merged.MaxLines = cmp.Or(merged.MaxLines, l.MaxLines)
		merged.MaxBytes = cmp.Or(merged.MaxBytes, l.MaxBytes)
		merged.Timeout = cmp.Or(merged.Timeout, l.Timeout)
		merged.WalkLimit = cmp.Or(merged.WalkLimit, l.WalkLimit)
		if !decided {
			merged.Fail, decided = l.Fail, l.Fail || l.Truncate
		}
	}
	return merged
}

func (l CommandLimit) applies(name string, paths []string) bool {
	if l.Command != name && (l.Command != AllCommands || name == WholeLine) {
		return false
	}
	return l.Mount == "" || slices.ContainsFunc(paths, func(path string) bool {
		_, within := posix.Within(l.Mount, path)
		return within
	})
}
