package main

import (
	"cmp"
	"errors"
	"os"
	"os/signal"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/base/posix"
	"github.com/mirage-mount/mirage-mount/internal/base/symlink"
	"github.com/mirage-mount/mirage-mount/internal/front/control"
)

func init() { register("exec", execCommand) }

func execCommand() *cli.Command {
	return wrapping(&cli.Command{
		Name:      "exec",
		Usage:     "run one more program in the project's live sandbox",
		ArgsUsage: "-- COMMAND [ARG...]",
		Description: describe("It shares the files, ports, processes and rules of the newest run, and ends with that.",
			"mirage-mount exec -- bash"),
		Flags: identityFlags(
			&cli.StringSliceFlag{Name: "env", Usage: "pass the variable `NAME`, or set NAME=VALUE", KeepSpace: true},
			&cli.IntFlag{Name: "pid", Usage: "choose the workspace that status lists with `PID`", DefaultText: "the newest"},
		),
		Action: execLive,
	})
}

func execLive(c *cli.Context) error {
	if c.Args().First() == "" {
		return usageError(c, "a command is missing: write it after --")
	}
	live, err := liveSandbox(c)
	if err != nil {
		return err
	}
	e := control.Exec{Args: c.Args().Slice(), Umask: posix.Umask()}
	if e.Dir, err = symlink.Real(cmp.Or(c.String("C"), ".")); err != nil {
		return err
	}
	for _, text := range append([]string{"TERM", "COLORTERM"}, c.StringSlice("env")...) {
		if value, ok := os.LookupEnv(text); ok {
			e.Env = append(e.Env, text+"="+value)
		} else if strings.Contains(text, "=") {
			e.Env = append(e.Env, text)
		}
	}
	streams := [3]int{unix.Stdin, unix.Stdout, unix.Stderr}
	if group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); err == nil && group != unix.Getpgrp() {
		null, err := os.Open(os.DevNull) // a job in the background must not take the keys
		if err != nil {
			return err
		}
		defer null.Close()
		streams[0] = int(null.Fd())
	} else if found, err := term.GetState(unix.Stdin); err == nil {
		defer term.Restore(unix.Stdin, found) //nolint:errcheck // It matters only if the other side was killed.
	}
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, append(endingSignals(), unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGWINCH)...)
	status, err := live.Exec(c.Context, e, streams, signals)
	if err != nil && status != 0 {
		warn("%v", err)
	} else if err != nil {
		return err
	}
	return exitWith(status)
}

func liveSandbox(c *cli.Context) (control.Live, error) {
	all, err := control.FindLive(identity(c))
	for _, command := range []string{"run", "sh", "mcp"} {
		for _, live := range all {
			if live.Command == command && (!c.IsSet("pid") || live.PID == c.Int("pid")) {
				return live, nil
			}
		}
	}
	return control.Live{}, cmp.Or(err, errors.New(`no sandbox of this project is live: start one with "mirage-mount run"`))
}
