package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/internal/config"
)

// The exit statuses. Scripts rely on them, so none ever changes its meaning.
const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2 // also a mistake in the configuration
	// exitOwnFailure is for the commands that pass on a child's status, when they fail themselves.
	exitOwnFailure = 125
)

// An exitError ends the program with a status, and with a message unless err is nil.
type exitError struct {
	status int
	err    error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

// exitWith ends the program with a status and nothing more to say.
func exitWith(status int) error {
	if status == exitOK {
		return nil
	}
	return &exitError{status: status}
}

// withFailure has a failure of our own, if there is one, take the place of a child's status.
func withFailure(outcome, failure error) error {
	if failure == nil {
		return outcome
	}
	if exit, ok := errors.AsType[*exitError](outcome); ok && exit.err == nil {
		return failure
	}
	return errors.Join(outcome, failure)
}

func usageError(c *cli.Context, format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf("%s (see %q)", fmt.Sprintf(format, args...), c.Command.HelpName+" --help")}
}

func flagError(c *cli.Context, err error, _ bool) error {
	name, unknown := strings.CutPrefix(err.Error(), "flag provided but not defined: -")
	if value, ok := strings.CutPrefix(err.Error(), "invalid value "); ok {
		return badValue(c, value)
	}
	if !unknown {
		return usageError(c, "%v", err)
	}
	var names []string
	for _, flag := range c.Command.Flags {
		names = append(names, flag.Names()[0])
	}
	closest, ok := suggest.Closest(name, names)
	if ok && len(closest) > 1 {
		return usageError(c, "unknown flag %s: did you mean %s?", dashed(name), dashed(closest))
	}
	return usageError(c, "unknown flag %s", dashed(name))
}

// badValue rewords the library's `"5" for flag -ask-wait: parse error`.
func badValue(c *cli.Context, complaint string) error {
	value, rest, _ := strings.Cut(complaint, " for flag -")
	name, why, _ := strings.Cut(rest, ": ")
	for _, flag := range c.Command.Flags {
		if hidden, ok := flag.(unlisted); ok {
			flag = hidden.DocGenerationFlag
		}
		if flag.Names()[0] != name {
			continue
		}
		switch flag.(type) {
		case *cli.DurationFlag:
			why = "write a time with its unit, such as 30s or 5m"
		case *cli.IntFlag:
			why = "write a whole number"
		}
	}
	return usageError(c, "%s cannot be %s: %s", dashed(name), value, why)
}

// wrapping marks a command that runs something else and passes on its status with exitWith.
// Its own failures all give exitOwnFailure, and its flags end at its first argument.
func wrapping(command *cli.Command) *cli.Command {
	own := func(err error) error {
		if e, ok := err.(*exitError); err == nil || ok && e.err == nil { //nolint:errorlint // Joined with a failure, it is one.
			return err
		}
		return &exitError{exitOwnFailure, err}
	}
	action := command.Action
	command.Action = func(c *cli.Context) error { return own(action(c)) }
	command.OnUsageError = func(c *cli.Context, err error, _ bool) error { return own(flagError(c, err, true)) }
	flagsEndEarly[command.Name] = true
	return command
}

// report prints an error and returns the status for it.
func report(err error) int {
	if exit, hasStatus := errors.AsType[*exitError](err); err != nil && (!hasStatus || exit.err != nil) {
		warnAll(err)
	}
	return statusFor(err)
}

func statusFor(err error) int {
	if err == nil {
		return exitOK
	} else if exit, hasStatus := errors.AsType[*exitError](err); hasStatus {
		return exit.status
	}
	_, inConfig := errors.AsType[*config.Error](err)
	// The library's one error with a status of its own is for help on an unknown command.
	if _, noTopic := err.(cli.ExitCoder); inConfig || noTopic { //nolint:errorlint // A child's status, wrapped, is not meant.
		return exitUsage
	}
	return exitFailure
}

func warnAll(err error) {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		warn("%v", err)
		return
	}
	for _, each := range joined.Unwrap() {
		warnAll(each)
	}
}
