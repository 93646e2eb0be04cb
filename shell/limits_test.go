package shell

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/policy/chain"
	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/policy/rules"
)

func TestKillerLinesCostOneLine(t *testing.T) {
	w := setup{
		commands: commandRules(rules.Deny, "git push"), // so that lines are planned too
		limits:   Limits{Memory: 128 << 20, Output: 1 << 20, State: 1 << 20, ValueSize: 2 << 20},
		session:  SessionOptions{Commands: map[string]Command{"boom": func(context.Context, *Invocation) int { panic("oops") }}},
	}.open(t)
	w.expect(`mark=kept`, 0, "", "")
	for _, line := range []string{
		`f() { f; }; f`,
		`f() { echo $(f); }; f`,
		`e='eval "$e"'; eval "$e"`,
		`echo '. ./self' > self; . ./self`,
		`:() { : | : & }; :`,
		`x=x; while :; do x=$x$x; done`,
		`x=$(yes)`,
		`x=$(printf %60000s); y=${x//?/$x}`,
		`echo {1..9999}{1..9999}{1..9999}`,
		`x=$(printf %1000000s); while :; do a+=("$x$RANDOM"); done`,
		`x=$(printf %1500000s)`,
		`awk 'BEGIN { s = "x"; while (1) s = s s }'`,
		`yes`,
		`boom | cat`,
		strings.Repeat("(", 400_000),
		strings.Repeat("#", 2<<20),
	} {
		got, err := w.Run(t.Context(), Line{Text: "mark=lost; " + line})
		if err != nil || got.ExitCode == 0 || strings.Count(string(got.Stderr), "\n") != 1 || len(got.Stderr) > 200 {
			t.Errorf("%.60s: status %d, %.300q, %v", line, got.ExitCode, got.Stderr, err)
		}
		w.expect(`echo $mark`, 0, "kept\n", "")
	}
}

func TestMemoryLimit(t *testing.T) {
	w := setup{limits: Limits{Memory: 128 << 20}}.open(t)
	w.expect(`x=$(printf %1000000s); while :; do a+=("$x$RANDOM"); declare v$((n++))="$x$n"; a=(); done`, StatusCrashed, "", "out of memory at the limit of 128 MiB")
}

func TestTimeLimit(t *testing.T) {
	stuck := make(chan struct{})
	t.Cleanup(func() { close(stuck) })
	w := setup{session: SessionOptions{
		Limits:   []CommandLimit{{Command: WholeLine, Limit: policy.Limit{Timeout: 200 * time.Millisecond}}},
		Commands: map[string]Command{"stuck": func(context.Context, *Invocation) int { <-stuck; return 0 }},
	}}.open(t)
	for _, line := range []string{`while :; do :; done`, `sleep 1000`, `stuck`} {
		w.expect(line, StatusTimeout, "", "bash: the line ran out of time after 200ms\n")
	}
}

func TestWaitForApprovalIsNotCounted(t *testing.T) {
	const limit = 1500 * time.Millisecond
	w := setup{limits: Limits{Time: limit}, commands: commandRules(rules.Ask, "echo"), approver: person(func(chain.Subject) *policy.Refusal {
		time.Sleep(limit)
		return nil
	})}.open(t)
	w.expect(`echo done`, 0, "done\n", "")
}

func TestCommandLimits(t *testing.T) {
	w := setup{files: map[string]string{"f": "1\n2\n3\n", "d/a": "", "d/b": ""}, session: SessionOptions{Limits: []CommandLimit{
		{Command: "cat", Mount: "/m", Limit: policy.Limit{MaxLines: 1}},
		{Command: "cat", Limit: policy.Limit{MaxLines: 2}, Truncate: true},
		{Command: "find", Limit: policy.Limit{WalkLimit: 2}},
		{Command: AllCommands, Limit: policy.Limit{MaxBytes: 5, Fail: true}},
		{Command: WholeLine, Limit: policy.Limit{MaxLines: 3}},
	}}}.open(t)
	w.expect(`cat f missing`, 1, "1\n2\n", "cat: output truncated at 2 lines\n")
	w.expect(`cat f > /m/f; cat f | wc -l; x=$(cat f); echo ${#x}`, 0, "3\n5\n", "")
	w.expect(`cat /m/f`, 0, "1\n", "truncated")
	w.expect(`echo too long`, 1, "", "echo: output is over the limit of 5 bytes\n")
	w.expect(`for i in 1 2 3 4; do echo $i; done`, 0, "1\n2\n3\n", "bash: output truncated at 3 lines\n")
	w.expect(`find d > /dev/null`, 0, "", "")
	w.expect(`find . > /dev/null`, 1, "", "the walk is over the limit of 2 entries")
}

func TestDefaultCapsAreOnlyForAgents(t *testing.T) {
	lines := func(n int) string { return strings.Repeat("x\n", n) }
	w := setup{files: map[string]string{"f": lines(2001)}}.open(t)
	w.expect(`cat f`, 0, lines(2001), "")
	w.expectLine(Line{Text: `cat f`, ForAgent: true}, 0, lines(2000), "output truncated")
	w.expectLine(Line{Text: `timeout 60 cat f`, ForAgent: true}, 0, lines(2000), "output truncated")
	w.expectLine(Line{Text: `head -2000 f`, ForAgent: true}, 0, lines(2000), "")
}

func TestFilesLargerThanMemoryStream(t *testing.T) {
	const megabytes = 96
	w := setup{limits: Limits{Memory: minMemory}, files: map[string]string{"mb": strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024)}}.open(t)
	line := fmt.Sprintf(`cat %s | grep x | sed s/x/y/ | awk '{ print }' | wc -c`, strings.Repeat("mb ", megabytes))
	w.expect(line, 0, fmt.Sprintln(megabytes<<20), "")
}

func TestBadLimits(t *testing.T) {
	for _, limits := range []Limits{{Time: -1}, {Jobs: -1}, {Memory: 1 << 20}, {LineSize: 1 << 30}, {State: 1 << 30}} {
		if _, err := New(Options{Limits: limits}); err == nil {
			t.Errorf("%+v is accepted", limits)
		}
	}
}
