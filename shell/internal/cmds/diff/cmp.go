package diff

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

const cmpOptions getopt.Spec = "b|print-bytes i|ignore-initial= l|verbose n|bytes= s|quiet|silent"

// A byteComparer is one run of cmp.
type byteComparer struct {
	*job.Job
	inputs [2]*job.Input
	skips  [2]int64
	limit  int64
	// done counts the bytes compared, and lines the newlines among them.
	done, lines int64
	midLine     bool
}

func compareBytes(j *job.Job) error {
	c := byteComparer{Job: j, limit: math.MaxInt64}
	if err := cmp.Or(wantOperands(j, 1, 4), c.parseCounts()); err != nil {
		return err
	}
	if j.Flags.Has("l") && j.Flags.Has("s") {
		return usagef(j, "options -l and -s are incompatible")
	}
	for side, name := range append(slices.Clone(j.Operands), "-")[:2] {
		in, err := j.Open(name)
		if err != nil && j.Flags.Has("s") {
			j.Status = trouble
			return nil
		}
		if err != nil {
			return job.Fatalf("%s: %s", name, command.Describe(err))
		}
		defer in.Close()
		c.inputs[side] = in
	}
	if c.inputs[0].Name == "-" && c.inputs[1].Name == "-" {
		return nil
	}
	return c.run()
}

func (c *byteComparer) parseCounts() error {
	first, second, both := strings.Cut(c.ValueOr("i", "0"), ":")
	if !both {
		second = first
	}
	texts := []string{first, second}
	copy(texts, c.Operands[min(2, len(c.Operands)):])
	var ok bool
	for side, text := range texts {
		if c.skips[side], ok = job.ParseCount(text, 0); !ok {
			return usagef(c.Job, "invalid --ignore-initial value '%s'", text)
		}
	}
	if text, given := c.Flags.Value("n"); given {
		if c.limit, ok = job.ParseCount(text, 0); !ok {
			return usagef(c.Job, "invalid --bytes value '%s'", text)
		}
	}
	return nil
}

func (c *byteComparer) run() error {
	largest := c.limit
	for side, in := range c.inputs {
		if _, attr, regular := in.Regular(); regular {
			largest = min(largest, attr.Size-c.skips[side])
		}
		in.Skip(c.skips[side])
	}
	width := len(strconv.FormatInt(largest, 10))
	for c.done < c.limit {
		a, b := c.inputs[0].Peek(), c.inputs[1].Peek()
		n := int(min(int64(len(a)), int64(len(b)), c.limit-c.done))
		if n == 0 {
			return c.ended()
		}
		if !bytes.Equal(a[:n], b[:n]) && !c.showDifferences(a[:n], b[:n], width) {
			return nil
		}
		c.done, c.lines, c.midLine = c.done+int64(n), c.lines+countLines(a[:n]), a[n-1] != '\n'
		c.inputs[0].Discard(n)
		c.inputs[1].Discard(n)
	}
	return nil
}

func countLines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }

// showDifferences reports whether further ones are wanted.
func (c *byteComparer) showDifferences(a, b []byte, width int) bool {
	c.Status = different
	all, spelled := c.Flags.Has("l"), c.Flags.Has("b")
	for i, x := range a {
		switch y, at := b[i], c.done+int64(i)+1; {
		case x == y:
		case all && spelled:
			c.Printf("%*d %3o %-4s %3o %s\n", width, at, x, job.Visible(x), y, job.Visible(y))
		case all:
			c.Printf("%*d %3o %3o\n", width, at, x, y)
		case c.Flags.Has("s"):
			return false
		default:
			c.Printf("%s %s differ: byte %d, line %d", c.inputs[0].Name, c.inputs[1].Name, at, c.lines+countLines(a[:i])+1)
			if spelled {
				c.Printf(" is %3o %s %3o %s", x, job.Visible(x), y, job.Visible(y))
			}
			c.PutByte('\n')
			return false
		}
	}
	return true
}

func (c *byteComparer) ended() error {
	var short []string
	for _, in := range c.inputs {
		if in.Err() != nil {
			return job.Fatalf("%s: %s", in.Name, command.Describe(in.Err()))
		}
		if len(in.Peek()) == 0 {
			short = append(short, in.Name)
		}
	}
	if len(short) == len(c.inputs) {
		return nil
	}
	switch c.Status = different; {
	case c.Flags.Has("s"):
	case c.done == 0:
		c.Warnf("EOF on %s which is empty", short[0])
	case c.Flags.Has("l"):
		c.Warnf("EOF on %s after byte %d", short[0], c.done)
	case c.midLine:
		c.Warnf("EOF on %s after byte %d, in line %d", short[0], c.done, c.lines+1)
	default:
		c.Warnf("EOF on %s after byte %d, line %d", short[0], c.done, c.lines)
	}
	return nil
}
