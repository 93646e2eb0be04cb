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

const joinOptions getopt.Spec = "a= e= i|ignore-case j= o= t= v= 1= 2= check-order nocheck-order header z|zero-terminated"

// A row is the fields of a line. It is nil where a file has no line to offer.
type row [][]byte

func (r row) field(i int) []byte {
	if i < len(r) {
		return r[i]
	}
	return nil
}

// A joinField is an entry of -o. A side of -1 stands for the join field.
type joinField struct{ side, index int }

type joinSide struct {
	in       *job.Input
	keyField int
	unpaired bool
	next     row
	last     row
	number   int
	// width is the number of fields to show, or 0 for all that a line has.
	width int
}

type joiner struct {
	*job.Job
	check     *orderCheck
	sides     [2]joinSide
	compare   func(a, b []byte) int
	separator []byte
	format    []joinField
	empty     string
	end       byte
}

func join(j *job.Job) error {
	n := &joiner{Job: j, check: newOrderCheck(j), compare: comparison(j), empty: j.ValueOr("e", ""), end: lineEnd(j)}
	var err error
	if j.ValueOr("t", " ") == "" {
		n.separator = []byte{n.end}
	} else if n.separator, err = parseSeparator(j); err != nil {
		return err
	}
	for _, option := range j.Flags.Options {
		if err := n.apply(option); err != nil {
			return err
		}
	}
	if err := j.WantOperands(2, 2); err != nil {
		return err
	}
	if j.Operands[0] == "-" && j.Operands[1] == "-" {
		return job.Fatalf("both files cannot be standard input")
	}
	return withInputs(j, j.Operands, func(inputs []*job.Input) {
		n.sides[0].in, n.sides[1].in = inputs[0], inputs[1]
		n.run()
		n.check.conclude()
	})
}

func (n *joiner) apply(option getopt.Option) error {
	number, _ := strconv.Atoi(option.Value)
	switch option.Name {
	case "a", "v":
		if number != 1 && number != 2 {
			return job.Fatalf("invalid field number: %s", job.Curly(option.Value))
		}
		n.sides[number-1].unpaired = true
	case "1", "2", "j":
		if number < 1 {
			return job.Fatalf("invalid field number: %s", job.Curly(option.Value))
		}
		if option.Name != "2" {
			n.sides[0].keyField = number - 1
		}
		if option.Name != "1" {
			n.sides[1].keyField = number - 1
		}
	case "o":
		if option.Value != "auto" {
			return n.parseFormat(option.Value)
		}
	}
	return nil
}

func (n *joiner) parseFormat(list string) error {
	for item := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		file, field, dotted := strings.Cut(item, ".")
		index, _ := strconv.Atoi(field)
		switch {
		case item == "0":
		case file != "0" && file != "1" && file != "2":
			return job.Fatalf("invalid file number in field spec: %s", job.Curly(item))
		case !dotted || file == "0":
			return job.Fatalf("invalid field specifier: %s", job.Curly(item))
		case index < 1:
			return job.Fatalf("invalid field number: %s", job.Curly(field))
		}
		n.format = append(n.format, joinField{int(file[0]) - '1', index - 1})
	}
	return nil
}

func (n *joiner) split(line []byte) row {
	fields := row{}
	if n.separator != nil && len(line) > 0 {
		return bytes.Split(line, n.separator)
	}
	for at := skipBlanks(line, 0); at < len(line); {
		end := skipField(line, at)
		fields = append(fields, line[at:end])
		if at = skipBlanks(line, end); at > end && at == len(line) {
			fields = append(fields, nil)
		}
	}
	return fields
}

// advance returns the next row of a side, and reads the one after it.
func (n *joiner) advance(side int) row {
	s := &n.sides[side]
	current := s.next
	s.next = nil
	if line, ok := s.in.Line(n.end); ok && !n.check.halted() {
		s.next = n.split(bytes.Clone(line))
		s.number++
		if n.check.watches(side) && n.compare(s.last.field(s.keyField), n.key(side)) > 0 {
			n.check.warn(side, "%s:%d: is not sorted: %s", s.in.Name, s.number, line)
		}
		s.last = s.next
	}
	return current
}

func (n *joiner) key(side int) []byte { return n.sides[side].next.field(n.sides[side].keyField) }

func (n *joiner) run() {
	left, right := &n.sides[0], &n.sides[1]
	for i := range n.sides {
		if n.advance(i); n.ValueOr("o", "") == "auto" {
			n.sides[i].width = len(n.sides[i].next)
		}
	}
	if n.Flags.Has("header") && (left.next != nil || right.next != nil) {
		left.last, right.last = nil, nil
		n.show([2]row{n.advance(0), n.advance(1)})
	}
	for (left.next != nil || right.next != nil) && !n.check.halted() {
		switch order := n.compare(n.key(0), n.key(1)); {
		case right.next == nil || left.next != nil && order < 0:
			n.passUnpaired(0)
		case left.next == nil || order > 0:
			n.passUnpaired(1)
		default:
			n.pair()
		}
	}
}

func (n *joiner) passUnpaired(side int) {
	var rows [2]row
	if rows[side] = n.sides[side].next; n.sides[side].unpaired {
		n.show(rows)
	}
	n.advance(side)
	n.check.unpaired = n.check.unpaired || n.sides[1-side].next != nil
}

// pair joins all rows that have the current key.
func (n *joiner) pair() {
	key := n.key(0)
	var groups [2][]row
	for side := range groups {
		for n.sides[side].next != nil && n.compare(n.key(side), key) == 0 {
			groups[side] = append(groups[side], n.advance(side))
		}
	}
	if n.Flags.Has("v") || n.check.halted() {
		return
	}
	for _, left := range groups[0] {
		for _, right := range groups[1] {
			n.show([2]row{left, right})
		}
		if n.Stopped() {
			return
		}
	}
}

func (n *joiner) show(rows [2]row) {
	format := n.format
	if format == nil {
		format = []joinField{{side: -1}}
		for side, s := range n.sides {
			for i := range cmp.Or(s.width, len(rows[side])) {
				if i != s.keyField {
					format = append(format, joinField{side, i})
				}
			}
		}
	}
	for i, f := range format {
		if f.side < 0 {
			f.side = slices.IndexFunc(rows[:], func(r row) bool { return r != nil })
			f.index = n.sides[f.side].keyField
		}
		if i > 0 {
			n.Print(cmp.Or(string(n.separator), " "))
		}
		n.Print(cmp.Or(string(rows[f.side].field(f.index)), n.empty))
	}
	n.PutByte(n.end)
}
