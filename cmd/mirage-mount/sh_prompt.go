package main

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path"
	"syscall"

	"golang.org/x/term"

	"github.com/mirage-mount/mirage-mount/internal/assembly"
	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
	"github.com/mirage-mount/mirage-mount/shell"
)

// prompt runs the lines that a person types, until exit or Ctrl-D.
func prompt(ctx context.Context, ws *assembly.Workspace, s *shell.Session, line shell.Line) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT) // between lines it means nothing
	keys := &keyboard{}
	editor := term.NewTerminal(keys, "")
	line.Stdin = os.Stdin
	var last shell.Result
	for !last.Exited {
		var err error
		if line.Text, err = readCommand(ctx, editor, keys, safetext.Line(path.Base(s.Dir()))+" $ "); errors.Is(err, io.EOF) {
			say("exit")
			line.Text, line.Final = "exit", true
		} else if err != nil {
			return err
		}
		if line.Text == "" {
			continue
		}
		lineCtx, stop := untilSignal(ctx, syscall.SIGINT)
		last, err = withOverlay(ws, func() (shell.Result, error) { return runLine(lineCtx, s, line) })
		if interrupted := lineCtx.Err() != nil && ctx.Err() == nil; interrupted {
			printLine(os.Stderr, "")
			err = nil
		}
		if stop(); err != nil {
			return err
		}
		last.Exited = last.Exited || line.Final
	}
	return exitWith(last.ExitCode)
}

// readCommand reads until the text is complete. After Ctrl-C it is empty.
func readCommand(ctx context.Context, editor *term.Terminal, keys *keyboard, first string) (string, error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer term.Restore(fd, cooked) //nolint:errcheck // It fails only if the terminal is gone.
	width, height, err := term.GetSize(fd)
	if err == nil && width > 0 {
		if err := editor.SetSize(width, height); err != nil {
			return "", err
		}
	}
	editor.SetPrompt(first)
	keys.interrupted = false
	for text := ""; ; editor.SetPrompt("> ") {
		typed, err := interruptibly(ctx, editor.ReadLine)
		if err != nil || keys.interrupted || text+typed == "" {
			return "", err
		}
		if text += typed + "\n"; !shell.Incomplete(text) {
			return text, nil
		}
	}
}

// A keyboard is the terminal as the line editor uses it.
type keyboard struct{ interrupted bool }

// Read takes one byte, so that what is typed ahead is left for the command. Ctrl-C, which the
// editor takes for the end of input, becomes the keys that clear and enter the line.
func (k *keyboard) Read(p []byte) (int, error) {
	const ctrlC, clearAndEnter = 3, "\x05\x15\r"
	n, err := os.Stdin.Read(p[:1])
	if n == 1 && p[0] == ctrlC {
		k.interrupted = true
		return copy(p, clearAndEnter), nil
	}
	return n, err
}

func (*keyboard) Write(p []byte) (int, error) { return os.Stderr.Write(p) }
