package text

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

const cutOptions getopt.Spec = "b|bytes= c|characters= d|delimiter= f|fields= n complement " +
	"s|only-delimited output-delimiter= z|zero-terminated"

// A span is a range of fields or bytes, from 0, without its end.
type span struct{ from, to int }

func cut(j *job.Job) error {
	lists := slices.Concat(j.Flags.Values("b"), j.Flags.Values("c"), j.Flags.Values("f"))
	byField := j.Flags.Has("f")
	delimiter := cmp.Or(j.ValueOr("d", "\t"), "\x00")
	switch {
	case len(lists) > 1:
		return job.Usagef("only one list may be specified")
	case len(delimiter) > 1:
		return job.Usagef("the delimiter must be a single character")
	case len(lists) == 0:
		return job.Usagef("you must specify a list of bytes, characters, or fields")
	case j.Flags.Has("d") && !byField:
		return job.Usagef("an input delimiter may be specified only when operating on fields")
	case j.Flags.Has("s") && !byField:
		return job.Usagef("suppressing non-delimited lines makes sense\n\tonly when operating on fields")
	}
	spans, err := parseSpans(lists[0], byField)
	if err != nil {
		return err
	}
	if j.Flags.Has("complement") {
		spans = complement(spans)
	}
	c := cutter{Job: j, spans: spans, delimiter: delimiter[0], end: lineEnd(j), onlyDelimited: j.Flags.Has("s")}
	show := c.bytes
	if byField {
		show, c.joiner = c.fields, delimiter
	}
	if joiner, given := j.Flags.Value("output-delimiter"); given {
		c.joiner = cmp.Or(joiner, "\x00")
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		if byField && c.delimiter == c.end {
			return c.wholeInput(in)
		}
		for line := range in.Lines(c.end) {
			show(line)
		}
		return in.Err()
	})
	return nil
}

// parseSpans returns the ranges of a list in order, with those that overlap joined.
func parseSpans(list string, byField bool) ([]span, error) {
	var spans []span
	for item := range strings.SplitSeq(strings.NewReplacer(" ", ",", "\t", ",").Replace(list), ",") {
		s, err := parseSpan(item, byField)
		if err != nil {
			return nil, err
		}
		spans = append(spans, s)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	joined := spans[:1]
	for _, s := range spans[1:] {
		if last := &joined[len(joined)-1]; s.from < last.to {
			last.to = max(last.to, s.to)
		} else {
			joined = append(joined, s)
		}
	}
	return joined, nil
}

func parseSpan(item string, byField bool) (span, error) {
	value, units, extent := "byte/character position", "byte/character positions", "byte or character"
	if byField {
		value, units, extent = "field value", "fields", "field"
	}
	first, last, isRange := strings.Cut(item, "-")
	if !isRange {
		last = first
	}
	from, _ := job.ParseCount(cmp.Or(first, "1"), 10)
	to, bounded := job.ParseCount(last, 10)
	switch stray := strings.TrimLeft(item, "0123456789-"); {
	case stray != "":
		return span{}, job.Usagef("invalid %s %s", value, job.Curly(stray))
	case strings.Contains(last, "-"):
		return span{}, job.Usagef("invalid %s range", extent)
	case item == "-":
		return span{}, job.Usagef("invalid range with no endpoint: -")
	case item == "" || from == 0:
		return span{}, job.Usagef("%s are numbered from 1", units)
	case !bounded:
		to = math.MaxInt
	case to < from:
		return span{}, job.Usagef("invalid decreasing range")
	}
	return span{int(from - 1), int(to)}, nil
}

func complement(spans []span) []span {
	var gaps []span
	at := 0
	for _, s := range append(spans, span{math.MaxInt, math.MaxInt}) {
		if s.from > at {
			gaps = append(gaps, span{at, s.from})
		}
		at = s.to
	}
	return gaps
}

type cutter struct {
	*job.Job
	spans          []span
	delimiter, end byte
	joiner         string
	onlyDelimited  bool
}

func (c *cutter) bytes(line []byte) {
	for i, s := range c.spans {
		if s.from >= len(line) {
			break
		}
		if i > 0 {
			c.Print(c.joiner)
		}
		c.Put(line[s.from:min(s.to, len(line))])
	}
	c.PutByte(c.end)
}

func (c *cutter) fields(line []byte) {
	if bytes.IndexByte(line, c.delimiter) < 0 {
		if !c.onlyDelimited {
			c.PutLine(line, c.end)
		}
		return
	}
	spans, joiner := c.spans, ""
	for number, more := 0, true; more && len(spans) > 0; number++ {
		var field []byte
		field, line, more = bytes.Cut(line, []byte{c.delimiter})
		if number >= spans[0].from {
			c.Print(joiner)
			c.Put(field)
			joiner = c.joiner
		}
		if number+1 == spans[0].to {
			spans = spans[1:]
		}
	}
	c.PutByte(c.end)
}

// wholeInput takes the lines themselves as fields.
func (c *cutter) wholeInput(in *job.Input) error {
	data, err := in.All()
	if len(data) > 0 {
		c.fields(bytes.TrimSuffix(data, []byte{c.end}))
	}
	return err
}
