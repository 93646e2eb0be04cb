package text

import (
	"bytes"
	"cmp"
	"iter"
	"strconv"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const commOptions getopt.Spec = "1 2 3 check-order nocheck-order output-delimiter= total z|zero-terminated"

// An orderCheck is how comm and join notice unsorted input: always with --check-order,
// and otherwise once a line has had no partner.
type orderCheck struct {
	*job.Job
	strict, off bool
	unpaired    bool
	warned      [2]bool
}

func newOrderCheck(j *job.Job) *orderCheck {
	last := j.Flags.Last("check-order", "nocheck-order")
	return &orderCheck{Job: j, strict: last == "check-order", off: last == "nocheck-order"}
}

func (c *orderCheck) watches(side int) bool {
	return !c.off && !c.warned[side] && !c.halted() && (c.strict || c.unpaired)
}

func (c *orderCheck) warn(side int, format string, args ...any) {
	c.warned[side] = true
	c.Failf(format, args...)
}

// halted reports whether disorder has ended the command.
func (c *orderCheck) halted() bool { return c.strict && c.Status != 0 }

func (c *orderCheck) conclude() {
	if c.Status != 0 && !c.strict {
		c.Failf("input is not in sorted order")
	}
}

type commSide struct {
	in             *job.Input
	line, previous []byte
	ok             bool
}

func comm(j *job.Job) error {
	if err := j.WantOperands(2, 2); err != nil {
		return err
	}
	return withInputs(j, j.Operands, func(inputs []*job.Input) {
		check, end := newOrderCheck(j), lineEnd(j)
		delimiter := cmp.Or(j.ValueOr("output-delimiter", "\t"), "\x00")
		var indents [3]string
		var shown [3]bool
		var totals [3]int
		for i, indent := 0, ""; i < len(shown); i++ {
			if indents[i], shown[i] = indent, !j.Flags.Has(strconv.Itoa(i+1)); shown[i] {
				indent += delimiter
			}
		}
		for column, line := range commColumns(inputs, check, end) {
			if totals[column]++; shown[column] {
				j.Print(indents[column])
				j.PutLine(line, end)
			}
		}
		if j.Flags.Has("total") && !check.halted() {
			j.Printf("%d%s%d%[2]s%[4]d%[2]stotal%[5]c", totals[0], delimiter, totals[1], totals[2], end)
		}
		check.conclude()
	})
}

// commColumns yields each line with its column: 0 or 1 if only that input has it, else 2.
func commColumns(inputs []*job.Input, check *orderCheck, end byte) iter.Seq2[int, []byte] {
	sides := [2]commSide{{in: inputs[0]}, {in: inputs[1]}}
	advance := func(i int) {
		s := &sides[i]
		line, ok := s.in.Line(end)
		if s.ok = ok; ok {
			s.previous, s.line = s.line, s.previous[:0]
			s.line = append(s.line, line...)
		}
		if check.watches(i) && bytes.Compare(s.previous, s.line) > 0 {
			check.warn(i, "file %d is not in sorted order", i+1)
		}
	}
	return func(yield func(int, []byte) bool) {
		advance(0)
		advance(1)
		for (sides[0].ok || sides[1].ok) && !check.halted() {
			column := 2
			switch order := bytes.Compare(sides[0].line, sides[1].line); {
			case !sides[1].ok || sides[0].ok && order < 0:
				column = 0
			case !sides[0].ok || order > 0:
				column = 1
			}
			if !yield(column, sides[column%2].line) {
				return
			}
			check.unpaired = check.unpaired || column != 2
			for i := range sides {
				if column == i || column == 2 {
					advance(i)
				}
			}
		}
	}
}
