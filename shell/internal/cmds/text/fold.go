package text

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const (
	foldOptions   getopt.Spec = "# b|bytes s|spaces w|width="
	expandOptions getopt.Spec = "# i|initial t|tabs="

	tabWidth = 8
)

type folder struct {
	*job.Job
	width           int
	bytes, atSpaces bool
	held            []byte
	column          int
}

func fold(j *job.Job) error {
	width, err := j.Number(j.Flags.Last("#", "w"), 80, 1, "invalid number of columns")
	if err != nil {
		return err
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		f := folder{Job: j, width: width, bytes: j.Flags.Has("b"), atSpaces: j.Flags.Has("s")}
		for chunk := range in.Chunks() {
			for _, c := range chunk {
				f.add(c)
			}
		}
		j.Put(f.held)
		return in.Err()
	})
	return nil
}

func (f *folder) columnAfter(c byte) int {
	switch {
	case f.bytes:
	case c == '\b':
		return max(0, f.column-1)
	case c == '\r':
		return 0
	case c == '\t':
		return f.column + tabWidth - f.column%tabWidth
	}
	return f.column + 1
}

func (f *folder) add(c byte) {
	if c == '\n' {
		f.breakAt(len(f.held))
		return
	}
	for len(f.held) > 0 && f.columnAfter(c) > f.width {
		at := 0
		if f.atSpaces {
			at = bytes.LastIndexAny(f.held, " \t") + 1
		}
		f.breakAt(cmp.Or(at, len(f.held)))
	}
	f.held, f.column = append(f.held, c), f.columnAfter(c)
}

func (f *folder) breakAt(at int) {
	f.PutLine(f.held[:at], '\n')
	f.held, f.column = append(f.held[:0], f.held[at:]...), 0
	for _, c := range f.held {
		f.column = f.columnAfter(c)
	}
}

// tabStops are the listed columns, and then one every so many from an origin.
type tabStops struct {
	listed        []int
	every, origin int
}

func parseTabStops(lists []string) (tabStops, error) {
	var t tabStops
	last := 0
	for item := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(lists, " "), ",", " ")) {
		digits, stray := cutDigits(strings.TrimLeft(item, "+/"))
		n, err := strconv.Atoi(digits)
		switch {
		case stray != "" || err != nil:
			return t, job.Fatalf("tab size contains invalid character(s): %s", job.Curly(cmp.Or(stray, item)))
		case n == 0:
			return t, job.Fatalf("tab size cannot be 0")
		case item[0] == '+':
			t.every, t.origin = n, last
		case item[0] == '/':
			t.every = n
		case n <= last:
			return t, job.Fatalf("tab sizes must be ascending")
		default:
			t.listed, last = append(t.listed, n), n
		}
	}
	if t.every == 0 && len(t.listed) < 2 {
		t.every = cmp.Or(last, tabWidth)
	}
	t.every = max(t.every, 1)
	return t, nil
}

func (t tabStops) after(column int) int {
	if i, _ := slices.BinarySearch(t.listed, column+1); i < len(t.listed) {
		return t.listed[i]
	}
	return column + t.every - (column-t.origin)%t.every
}

func expand(j *job.Job) error {
	stops, err := parseTabStops(slices.Concat(j.Flags.Values("#"), j.Flags.Values("t")))
	if err != nil {
		return err
	}
	initialOnly := j.Flags.Has("i")
	column, converting := 0, true
	add := func(c byte) {
		switch {
		case c == '\t' && converting:
			next := stops.after(column)
			j.Pad(' ', next-column)
			column = next
			return
		case c == '\n':
			column, converting = 0, true
		case c == '\b':
			column = max(0, column-1)
		default:
			column++
		}
		converting = converting && (!initialOnly || isBlank(c))
		j.PutByte(c)
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		for chunk := range in.Chunks() {
			for _, c := range chunk {
				add(c)
			}
		}
		return in.Err()
	})
	return nil
}
