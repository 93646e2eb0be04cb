package system

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// forever is far enough away, and can be added to itself.
const forever = 100 * 365 * 24 * time.Hour

func parseInterval(text string) (time.Duration, error) {
	number, unit := text, time.Second
	for i, suffix := range []string{"s", "m", "h", "d"} {
		if before, ok := strings.CutSuffix(text, suffix); ok {
			number, unit = before, [...]time.Duration{time.Second, time.Minute, time.Hour, 24 * time.Hour}[i]
		}
	}
	count, err := strconv.ParseFloat(number, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) || count < 0 || math.IsNaN(count) {
		return 0, job.Usagef("invalid time interval %s", job.Curly(text))
	}
	return time.Duration(min(math.Ceil(count*float64(unit)), float64(forever))), nil
}

func sleepCommand() command.Command {
	return job.Definition{Name: "sleep", Run: func(j *job.Job) error {
		var total time.Duration
		for _, text := range j.Operands {
			interval, err := parseInterval(text)
			if err != nil {
				return err
			}
			total = min(total+interval, forever)
		}
		select {
		case <-time.After(total):
		case <-j.Ctx.Done():
		}
		return j.WantOperands(1, -1)
	}}.Command()
}

func timeoutCommand() command.Command {
	return job.Definition{
		Name: "timeout", Options: "+ preserve-status foreground k|kill-after= s|signal= v|verbose", Fatal: ownFailure, Run: timeout,
	}.Command()
}

const (
	timedOut = 124
	// signalled is added to the number of the signal that ended a program.
	signalled = 128
)

func timeout(j *job.Job) error {
	name, _ := j.Flags.Value("s")
	signal := signalNamed(cmp.Or(name, "TERM"))
	if signal == 0 {
		return job.Usagef("%s: invalid signal", job.Curly(name))
	}
	if err := j.WantOperands(2, -1); err != nil {
		return err
	}
	var limit time.Duration
	for _, text := range append(j.Flags.Values("k"), j.Operands[0]) {
		var err error
		if limit, err = parseInterval(text); err != nil {
			return err
		}
	}
	child := j.Child(j.Operands[1:]...)
	var cancel context.CancelFunc
	child.Ctx, cancel = context.WithTimeout(j.Ctx, cmp.Or(limit, forever))
	defer cancel()
	if j.Status = j.Spawn(child); child.Ctx.Err() == nil {
		return nil
	}
	if j.Flags.Has("v") {
		j.Warnf("sending signal %s to command %s", strings.TrimPrefix(unix.SignalName(signal), "SIG"), job.Curly(child.Args[0]))
	}
	if j.Status = timedOut; signal == syscall.SIGKILL || j.Flags.Has("preserve-status") {
		j.Status = signalled + int(signal)
	}
	return nil
}

// signalNamed returns 0 if there is no such signal.
func signalNamed(name string) syscall.Signal {
	if number, err := strconv.Atoi(name); err == nil {
		name = unix.SignalName(syscall.Signal(number))
	}
	return unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(name), "SIG"))
}
