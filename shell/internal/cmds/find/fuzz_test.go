package find

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

func quietJob(t *testing.T) *job.Job {
	return &job.Job{Proc: &command.Proc{Ctx: t.Context(), Args: []string{"test"}, Stderr: io.Discard}, Out: bufio.NewWriter(io.Discard)}
}

func FuzzExpression(f *testing.F) {
	for _, seed := range []string{"( -name a -o ! -type d ) , -print", "-exec a {} + -ok b ;", `-printf %-5p\101%T@%`, "( ("} {
		f.Add(seed)
	}
	f.Add(strings.Repeat("! ", 10*maxNesting))
	f.Fuzz(func(t *testing.T, line string) {
		p := parser{words: strings.Split(line, " ")}
		if _, err := p.parse(); err == nil && (len(p.words) > 0 || len(p.primaries) == 0) {
			t.Errorf("%q was accepted with %q left over", line, p.words)
		}
		if format, err := (&finder{Job: quietJob(t)}).compileFormat(line); (format == nil) == (err == nil) {
			t.Errorf("%q as a format gave neither or both of a result and an error", line)
		}
	})
}

// Input without quotes is split at blanks.
func FuzzItems(f *testing.F) {
	for _, seed := range []string{"a  b\n\tc", `'a b' "c\" d\ e`, "'open\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		reader, err := newItemReader(quietJob(t), strings.NewReader(input), false)
		var items []string
		for err == nil {
			var item string
			if item, _, err = reader.next(len(input) + 1); err == nil {
				items = append(items, item)
			}
		}
		want := strings.FieldsFunc(input, func(r rune) bool { return r == ' ' || r == '\t' || r == '\n' })
		if !strings.ContainsAny(input, "'\"\\\x00\v\f\r") && !slices.Equal(items, want) {
			t.Errorf("%q was split into %q", input, items)
		}
	})
}
