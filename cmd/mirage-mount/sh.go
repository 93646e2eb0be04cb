package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/shell"
)

func init() { register("sh", shCommand) }

func runtimeFlag() cli.Flag {
	return &cli.StringFlag{Name: "runtime", Value: shell.Auto, Usage: "run programs in `RUNTIME`: auto, workspace or sandbox"}
}

func shCommand() *cli.Command {
	return wrapping(&cli.Command{
		Name:      "sh",
		Usage:     "run bash lines in the built-in shell",
		ArgsUsage: "[-c LINE [NAME] | FILE] [ARG...]",
		Description: describe("With neither a line nor a file it prompts on a terminal, and otherwise runs its input.",
			`mirage-mount sh -c 'grep -rn TODO src | sort | head'`),
		Flags: workspaceFlags(
			&cli.StringFlag{Name: "c", Usage: "run `LINE`"},
			&cli.BoolFlag{Name: "json", Usage: `answer each {"command": LINE} on the input with a line of JSON`, DisableDefaultText: true},
			runtimeFlag(),
		),
		Action: sh,
	})
}

func sh(c *cli.Context) error {
	if c.Bool("json") && (c.IsSet("c") || c.Args().Present()) {
		return usageError(c, "--json reads its lines from standard input, and takes no -c or file")
	}
	opts := workingOptions(c)
	opts.AsksAboutHosts = true
	return withSession(opts, func(ws *assembly.Workspace, session *assembly.Session) error {
		s := session.Shell()
		line := shell.Line{Runtime: c.String("runtime"), Stdout: os.Stdout, Stderr: os.Stderr}
		if err := s.CheckRuntime(line.Runtime); err != nil {
			return err
		}
		outliveClosedPipes()
		ctx, stop := untilSignal(c.Context, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		defer listIfPossible(c, ws)()

		switch {
		case c.Bool("json"):
			return serveJSON(ctx, s, line.Runtime)
		case !c.IsSet("c") && !c.Args().Present() && isTerminal(os.Stdin):
			return prompt(ctx, ws, s, line)
		}
		ctx, stop = untilSignal(ctx, syscall.SIGINT)
		defer stop()
		line, err := interruptibly(ctx, func() (shell.Line, error) { return withScript(c, line, s.Limits().LineSize) })
		if err != nil {
			return err
		}
		result, err := runLine(ctx, s, line)
		if err != nil {
			return err
		}
		if first, _, _ := strings.Cut(line.Text, "\n"); result.ExitCode != exitOK && line.File != "" && strings.Contains(first, "\r") {
			warn("%s has carriage returns, which bash takes for part of a word: save it with Unix line ends", line.File)
		}
		return exitWith(result.ExitCode)
	})
}

// withScript adds the text that the arguments name. A script over the limit is read just far
// enough for the shell to refuse it.
func withScript(c *cli.Context, line shell.Line, limit int) (shell.Line, error) {
	line.Final, line.Args, line.Stdin = true, c.Args().Slice(), input()
	source := os.Stdin
	switch {
	case c.IsSet("c"):
		line.Text = c.String("c")
		return line, nil
	case c.Args().Present():
		file, err := os.Open(c.Args().First())
		if err != nil {
			return line, fmt.Errorf("cannot read the script: %w (to run a line, put -c before it)", err)
		}
		defer file.Close()
		source, line.File = file, file.Name()
	default:
		line.Stdin = nil
	}
	text, err := io.ReadAll(io.LimitReader(source, int64(limit)+1))
	if err != nil {
		return line, fmt.Errorf("cannot read the script: %w", err)
	}
	line.Text = strings.TrimPrefix(string(text), "\uFEFF")
	return line, nil
}

// input returns standard input, or nil if it is closed or /dev/null.
func input() io.Reader {
	info, err := os.Stdin.Stat()
	if err != nil {
		return nil
	}
	if info.Mode()&fs.ModeCharDevice != 0 {
		null, err := os.Stat(os.DevNull)
		if err == nil && os.SameFile(info, null) {
			return nil
		}
	}
	return os.Stdin
}

// runLine tells a person, but no program that reads our errors, why something was refused.
func runLine(ctx context.Context, s *shell.Session, line shell.Line) (shell.Result, error) {
	result, err := s.Run(ctx, line)
	if errors.Is(err, context.Canceled) {
		return result, context.Cause(ctx)
	}
	if refusal := result.Refusal; refusal != nil && isTerminal(os.Stderr) {
		if refusal.Rule == "" {
			warn("%v", refusal)
		} else {
			warn("%v [%s]", refusal, refusal.Rule)
		}
	}
	return result, err
}

// interruptibly gives up waiting for read when ctx ends, after which the program must exit.
func interruptibly[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
