package shelltest

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

var update = flag.Bool("update", false, "record the results of testdata/*.rows from real bash")

const rowTimeout = time.Minute

// A runner runs a line on the files laid out in base.
type runner func(ctx context.Context, base, line string) (result, error)

// Confirm checks every table in testdata against real bash. With -update it records
// the results instead.
func Confirm(t *testing.T) {
	eachTable(t, func(t *testing.T, name string, tab *table) {
		eachRow(t, tab, func(t *testing.T, r *row) {
			if r.differs != "" {
				t.Skip("differs on purpose: " + r.differs)
			}
			got := r.run(t, runOnBash)
			if *update {
				r.want, r.recorded = got, true
			}
			r.check(t, name, got)
		})
		if *update {
			if err := os.WriteFile(name, []byte(tab.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func eachTable(t *testing.T, test func(t *testing.T, name string, tab *table)) {
	syscall.Umask(0o022)
	names, err := filepath.Glob("testdata/*.rows")
	if err != nil || len(names) == 0 {
		t.Fatalf("no testdata/*.rows (%v)", err)
	}
	for _, name := range names {
		t.Run(strings.TrimSuffix(filepath.Base(name), ".rows"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			tab, err := parseTable(string(text))
			if err != nil {
				t.Fatalf("%s:%v", name, err)
			}
			test(t, name, tab)
		})
	}
}

func eachRow(t *testing.T, tab *table, test func(*testing.T, *row)) {
	for _, r := range tab.rows {
		t.Run(strconv.Itoa(r.at), func(t *testing.T) { test(t, r) })
	}
}

func (r *row) run(t *testing.T, run runner) result {
	base, err := os.MkdirTemp("", "rows")
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if err := removeAll(base); err != nil {
			t.Error(err)
		}
	}()
	if err := layOut(base, r.files); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), rowTimeout)
	defer cancel()
	got, err := run(ctx, base, r.line)
	if missing, ok := errors.AsType[missingError](err); ok {
		t.Skip(missing)
	}
	if err != nil {
		t.Fatalf("$ %s\n%v", r.line, err)
	}
	return r.comparable(got)
}

func (r *row) check(t *testing.T, name string, got result) {
	if !r.recorded {
		t.Fatalf("%s:%d has no result: run go test -update", name, r.at)
	}
	if want := r.comparable(r.want); got != want {
		t.Errorf("%s:%d\n$ %s\nwant:\n%s\ngot:\n%s",
			name, r.at, r.line, strings.Join(want.lines(), "\n"), strings.Join(got.lines(), "\n"))
	}
}
