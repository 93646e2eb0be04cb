package interp_test

import (
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp"
)

var smallLimits = interp.Limits{Depth: 50, Jobs: 16, ValueSize: 1 << 16}

func nested(open, closer string, count int) string {
	return strings.Repeat(open, count) + ":" + strings.Repeat(closer, count)
}

// Without its bounds, each of these lines would overflow the stack and end the test's process.
func TestTheStackStaysSmall(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(128 << 20))
	for _, line := range []string{
		nested("( ", " )", 400_000),
		"f() " + strings.Replace(nested("{ ", "; }", 900), ":", "f", 1) + "; f",
		"x=" + strings.Repeat(`\(`, 1000) + "x; ((x))",
		"x=x; ((x))",
		"x='" + strings.Repeat("(", 1_000_000) + "'; ((x))",
	} {
		r, _ := newRunner(interp.Config{})
		if got := run(t.Context(), r, line); !strings.Contains(got.stderr, "nesting is over") && !strings.Contains(got.stderr, "recursion level") {
			t.Errorf("%.60s: got %.200v", line, got)
		}
	}
}

// Each line runs in a synctest bubble, which fails if a goroutine outlives it.
func TestALimitEndsTheLine(t *testing.T) {
	const deep, jobs, large = "nesting is over the limit of 50", "more than 16 jobs", "over the limit of 65536 bytes"
	for line, message := range map[string]string{
		"f() { f; }; f":                                  deep,
		"x='eval $x'; eval $x":                           deep,
		"f() { : $(f); }; f":                             deep,
		`export x='sh -c "$x"'; sh -c "$x"`:              deep,
		`x='${x@P}'; : ${x@P}`:                           deep,
		`x='a[${!x}]'; : ${!x}`:                          deep,
		strings.Repeat("command ", 60):                   deep,
		strings.Repeat("spawn ", 60):                     deep,
		nested("( ", " )", 60):                           deep,
		nested("$(", ")", 60):                            deep,
		nested("${x:-", "}", 60):                         deep,
		"f() { f | f & }; x=$(f)":                        jobs,
		"while :; do : <(for ((;;)); do x=; done); done": jobs,
		strings.Repeat(": | ", 20) + ":":                 jobs,
		"x=a; while :; do x=$x$x; done":                  large,
		"x=a; while :; do x+=$x; done":                   large,
		"while :; do a+=(x); done":                       large,
		"for ((;;)); do a[i++]=x; done":                  large,
		"while :; do set -- \"$@\" \"$@\" x; done":       large,
		"x=$(while :; do echo y; done)":                  large,
		"x=$(</dev/zero)":                                large,
		"printf -v x %1000s; : ${x//?/$x}":               large,
		"printf %999999999s":                             large,
		": {1..999999999999}":                            large,
		": " + strings.Repeat("{a,b}", 40):               large,
		"while :; do printf yyyyyyyy; done | read":       large,
		"mapfile </dev/urandom":                          large,
		"source /dev/zero":                               large,
		"crash":                                          `internal error: "two\nlines"`,
		"crash | :":                                      "internal error",
		": <(crash) $(crash & wait)":                     "internal error",
	} {
		synctest.Test(t, func(t *testing.T) {
			r, h := newRunner(interp.Config{Limits: smallLimits})
			got := run(t.Context(), r, line+"\necho after")
			if got.Err == nil || got.Status != 2 || got.stdout != "" || strings.Count(got.stderr, "\n") != 1 || !strings.Contains(got.stderr, message) {
				t.Errorf("%.60s: got %+v, want %q", line, got, message)
			}
			if h.done != len(h.calls) {
				t.Errorf("%.60s: %d commands were admitted, and %d are done", line, len(h.calls), h.done)
			}
		})
	}
}

func TestCancellingEndsEveryGoroutine(t *testing.T) {
	for _, line := range []string{
		"block",
		"block & while :; do :; done",
		"block & for ((;;)); do x=1; done",
		"block | read x",
		"while :; do echo yyyyyyyyyyyyyyyy; done | block",
		"x=$(block &)",
		"block & wait",
		"read < <(block)",
		"block & read </dev/zero",
		"trap 'while :; do :; done' EXIT; sh -c 'spawn block'",
		"coproc block; read <&$COPROC",
		"shopt -s extglob\nprintf -v x %30000s; block & : ${x//*( )*( )x}",
	} {
		synctest.Test(t, func(t *testing.T) {
			r, h := newRunner(interp.Config{})
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				<-h.blocked
				cancel()
			}()
			if got := run(ctx, r, line); !errors.Is(got.Err, context.Canceled) || got.stderr != "" {
				t.Errorf("%s: got %+v", line, got)
			}
		})
	}
}

// FuzzRun checks that no text makes the interpreter panic.
func FuzzRun(f *testing.F) {
	for _, seed := range append([]string{
		"echo ${a[@]:1:-1} ${!x*} ${x/#a/&} $((a[1]++ ? 2**-1 : 08)) {a..z..0} ~+1",
		"cat <<-E <<'F'\n\t`a` ${b\n\tE\nF",
		"printf '%*.*q %(%F)T %b %#.0e' 1 2 '' 3 '\\c' 0x",
		"shopt -s extglob expand_aliases; alias a='a '\ncase [ in !([[:a:]-]|*(\\)))) a a;; esac",
		"[[ !(a) && b =~ (c|'d') ]]; test ! \\( -a; declare -A m=([a b]+=1 c); ((a) )",
	}, writes...) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, _ = interp.Parse(text, smallLimits)
		r, _ := newRunner(interp.Config{Limits: smallLimits})
		if got := run(ctx, r, text); got.Err != nil && strings.HasPrefix(got.Err.Error(), "internal error") && !strings.Contains(text, "crash") {
			t.Error(got.Err)
		}
	})
}
