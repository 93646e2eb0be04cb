package text_test

import (
	"bufio"
	"fmt"
	"io"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func start(t *testing.T, line string, stdin io.Reader, stdout io.Writer) <-chan int {
	args := strings.Fields(line)
	c, _ := cmds.Lookup(args[0])
	status := make(chan int, 1)
	go func() {
		status <- c.Run(&command.Proc{Ctx: t.Context(), Args: args, Stdin: stdin, Stdout: stdout, Stderr: io.Discard})
	}()
	return status
}

func TestOutputIsNotHeldWhileWaitingForInput(t *testing.T) {
	for _, line := range []string{"cat", "cat -n", "head", "tail -n +1", "uniq", "cut -c1", "tr b c", "tee", "nl", "rev", "fold", "expand", "paste"} {
		stdin, feed := io.Pipe()
		output, stdout := io.Pipe()
		status := start(t, line, stdin, stdout)
		fmt.Fprintln(feed, "a")
		giveUp := time.AfterFunc(30*time.Second, func() { output.Close() })
		if got, _ := bufio.NewReader(output).ReadString('\n'); !strings.HasSuffix(got, "a\n") {
			t.Errorf("%s printed %q", line, got)
		}
		giveUp.Stop()
		feed.Close()
		<-status
	}
}

// lines is an input that never ends.
type lines struct{}

func (lines) Read(p []byte) (int, error) {
	const line = "a line of some length, to pass through the command in bulk\n"
	n := 0
	for n < len(p) {
		n += copy(p[n:], line)
	}
	return n, nil
}

func TestMemoryDoesNotGrowWithTheInput(t *testing.T) {
	const size = 16 << 20
	for _, line := range []string{"cat", "wc", "head -n -5", "tail", "tail -c 9", "uniq -c", "cut -d, -f2", "tr a b", "base64", "md5sum", "shuf -n 1"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		status := <-start(t, line, io.LimitReader(lines{}, size), io.Discard)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; status != 0 || allocated > size/8 {
			t.Errorf("%s ended with %d and allocated %d bytes", line, status, allocated)
		}
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestEndlessWorkStopsAtABrokenPipe(t *testing.T) {
	for _, line := range []string{"cat", "tee", "nl", "paste - -", "seq inf", "shuf -r -e a", "od -v", "xxd", "base64"} {
		if status := <-start(t, line, lines{}, brokenPipe{}); status != command.StatusBrokenPipe {
			t.Errorf("%s ended with %d", line, status)
		}
	}
}
