package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/ruleset"
)

func (sh *Shell) allWorkers() (all []*process) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	for p := range sh.workers {
		all = append(all, p)
	}
	return all
}

func TestStateOutlivesItsWorker(t *testing.T) {
	w := setup{files: map[string]string{"sub/f": "x"}}.open(t)
	w.expect(`cd sub; n=1; list=(a "b c"); greet() { echo "hi $1"; }; set -o pipefail; umask 077; false`, 1, "", "")
	const check, want = `echo $? $PWD $n "${list[1]}"; greet you; umask; false | true`, "1 /w/sub 1 b c\nhi you\n0077\n"
	w.expect(check, 1, want, "")
	for _, p := range w.shell.allWorkers() {
		w.shell.retire(p)
		<-p.reaped
	}
	if left := w.shell.allWorkers(); len(left) > 0 {
		t.Fatalf("an idle session holds %d workers", len(left))
	}
	w.expect(check, 1, want, "")
	if n, _ := w.Lookup("n"); n != "1" || w.Dir() != "/w/sub" {
		t.Errorf("n is %q in %s", n, w.Dir())
	}
}

func TestSessionsShareWorkersAndNothingElse(t *testing.T) {
	w := setup{}.open(t)
	var group sync.WaitGroup
	for i := range 2 * maxIdleWorkers {
		other := &world{Session: must(w.shell.NewSession(w.opts)), t: t}
		group.Go(func() {
			other.expect(fmt.Sprintf(`echo "[$me]"; me=%d`, i), 0, "[]\n", "")
			for range 10 {
				other.expect(`echo $me`, 0, fmt.Sprintln(i), "")
			}
		})
	}
	group.Wait()
}

func TestLinesOfOneSessionRunInTurn(t *testing.T) {
	w := setup{}.open(t)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { w.expect(`n=$((n + 1))`, 0, "", "") })
	}
	group.Wait()
	w.expect(`echo $n`, 0, "20\n", "")
}

func TestLineOptions(t *testing.T) {
	w := setup{files: map[string]string{"sub/f": "x"}}.open(t)
	w.expectLine(Line{Text: `trap 'echo bye' EXIT; x=1; cd sub; echo $0 $2`, Args: []string{"me", "a", "b"}, Final: true}, 0, "me b\nbye\n", "")
	w.expect(`echo "[$x$1]" $PWD`, 0, "[] /w\n", "")
	w.expectLine(Line{Text: `echo $PWD *`, Dir: "sub"}, 0, "/w/sub f\n", "")
	w.expectLine(Line{Text: `echo ran`, Dir: "f"}, 1, "", "cd: f: Not a directory")
	w.expectLine(Line{Text: `read a; cat; echo $a`, Stdin: strings.NewReader("one\ntwo\n")}, 0, "two\none\n", "")
	if !w.expect(`x=2; exit 3`, 3, "", "").Exited {
		t.Error("exit is not reported")
	}
	w.expect(`echo $x`, 0, "2\n", "")
	if _, err := w.Run(t.Context(), Line{Runtime: "docker"}); err == nil || !strings.Contains(err.Error(), "auto, workspace") {
		t.Errorf("an unknown runtime gives %v", err)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// onOutput returns a writer that calls f when a line has come that far.
func onOutput(f func()) io.Writer {
	return writerFunc(func(p []byte) (int, error) {
		f()
		return len(p), nil
	})
}

func TestOutputStreamsAndCancellationCostsOneLine(t *testing.T) {
	w := setup{}.open(t)
	w.expect(`x=kept`, 0, "", "")
	ctx, cancel := context.WithCancel(t.Context())
	got, err := w.Run(ctx, Line{Text: `x=lost; echo started; while :; do :; done`, Stdout: onOutput(cancel)})
	if !errors.Is(err, context.Canceled) || got.ExitCode != StatusCancelled {
		t.Errorf("got %+v, %v", got, err)
	}
	w.expect(`echo $? $x`, 0, "130 kept\n", "")
}

func TestCancelledLineLeavesLaterInputAlone(t *testing.T) {
	w := setup{}.open(t)
	in, typed, err := os.Pipe()
	must(0, err)
	defer in.Close()
	defer typed.Close()
	w.expectLine(Line{Text: `read -t 0.05 x || echo nothing`, Stdin: in}, 0, "nothing\n", "")
	must(typed.WriteString("later\n"))
	w.expectLine(Line{Text: `read x; echo $x`, Stdin: in}, 0, "later\n", "")
}

func TestFailedWriteEndsTheLine(t *testing.T) {
	w := setup{}.open(t)
	broken := writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe })
	w.expectLine(Line{Text: `while :; do echo y; done`, Stdout: broken}, 141, "", "")
}

func TestCloseEndsRunningLines(t *testing.T) {
	w := setup{}.open(t)
	closed := make(chan error, 1)
	_, err := w.Run(t.Context(), Line{Text: `echo; while :; do :; done`, Stdout: onOutput(func() {
		go func() { closed <- w.shell.Close() }()
	})})
	if !errors.Is(err, ErrClosed) || <-closed != nil || len(w.shell.allWorkers()) > 0 {
		t.Errorf("the running line gives %v", err)
	}
	if _, err := w.Run(t.Context(), Line{Text: "true"}); !errors.Is(err, ErrClosed) {
		t.Errorf("a later line gives %v", err)
	}
}

func TestHiddenVariables(t *testing.T) {
	w := setup{hiddenVars: must(ruleset.CompileVars("AWS_*")), session: SessionOptions{
		Vars: []Var{{Name: "AWS_KEY", Value: "secret", Export: true}, {Name: "CI", Value: "1", Export: true, ReadOnly: true}},
	}}.open(t)
	w.expect(`declare -n ref=AWS_KEY; echo "[${AWS_KEY-unset}$ref${!AWS_*}]"; { env; set; } | grep -c 'secre[t]'`, 1, "[unset]\n0\n", "")
	for _, write := range []string{`AWS_KEY=1`, `export AWS_KEY=1`, `read AWS_KEY <<< 1`} {
		w.expect(write, 1, "", "AWS_KEY: permission denied")
		if events := w.log.take(); len(events) != 1 || events[0].Resource != "AWS_KEY" || events[0].Refusal == nil {
			t.Errorf("after %s the log holds %+v", write, events)
		}
	}
	w.expect(`CI=2`, 1, "", "readonly")
	if _, ok := w.Lookup("AWS_KEY"); ok {
		t.Error("a hook can read a hidden variable")
	}
}

func TestLargeFilesCrossInBothWays(t *testing.T) {
	text := strings.Repeat("0123456789abcde\n", 100_000)
	w := setup{files: map[string]string{"big": text}}.open(t)
	w.expect(`cat big > /m/big; cat /m/big > copy; tail -c 16 /m/big; grep -rc abc /m /w/big`, 0, "0123456789abcde\n/m/big:100000\n/w/big:100000\n", "")
	w.expectFile("copy", text)
}

func TestBatchedWalkSeesItsOwnChanges(t *testing.T) {
	w := setup{files: map[string]string{"a/x": "", "b/x": "", "c/x": ""}}.open(t)
	w.expect(`find . -type f`, 0, "./a/x\n./b/x\n./c/x\n", "")
	w.expect(`find . -path ./a/x -exec touch c/y ';' -o -name y -print`, 0, "./c/y\n", "")
	w.expect(`find . -path ./a/x -exec rm c/y ';' -o -name y -print`, 0, "", "")
}

// It is not parallel, so that nothing else starts or opens anything meanwhile.
func TestNothingOutlivesTheShell(t *testing.T) {
	count := func() [2]int { return [2]int{runtime.NumGoroutine(), len(must(os.ReadDir("/dev/fd")))} }
	var before [2]int
	for range 2 { // the first round opens what the runtime keeps for good
		before = count()
		t.Run("", func(t *testing.T) {
			t.Run("", func(t *testing.T) {
				w := setup{files: map[string]string{"f": "x"}}.open(t)
				w.expect(`exec 3< f 4> g; cat f`, 0, "x", "")
				ctx, cancel := context.WithCancel(t.Context())
				_, err := w.Run(ctx, Line{Text: `exec 4> g; echo; tail -f f | cat > h`, Stdout: onOutput(cancel)})
				if !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			})
		})
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		now := count()
		if now[0] <= before[0] && now[1] <= before[1] {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("goroutines and descriptors went from %v to %v", before, now)
		}
	}
}
