package find

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
)

// An itemReader splits the input of xargs.
type itemReader struct {
	job *job.Job
	in  *bufio.Reader
	// delimiter is -1 if items are separated by blanks and may be quoted.
	delimiter  int
	wholeLines bool
	lastWord   string // the item that ends the input
}

func newItemReader(j *job.Job, in io.Reader, wholeLines bool) (*itemReader, error) {
	r := &itemReader{job: j, in: bufio.NewReaderSize(in, 32<<10), delimiter: -1, wholeLines: wholeLines}
	switch j.Flags.Last("0", "d") {
	case "0":
		r.delimiter = 0
	case "d":
		text, _ := j.Flags.Value("d")
		c, ok := parseDelimiter(text)
		if !ok {
			return nil, job.Fatalf("Invalid input delimiter specification %s: the delimiter must be either a single "+
				"character or an escape sequence starting with \\.", text)
		}
		r.delimiter = int(c)
	default:
		r.lastWord, _ = j.Flags.Value(j.Flags.Last("E", "e"))
	}
	return r, nil
}

func parseDelimiter(text string) (byte, bool) {
	if len(text) == 1 {
		return text[0], true
	}
	if digits, ok := strings.CutPrefix(text, `\x`); ok {
		c, err := strconv.ParseUint(digits, 16, 8)
		return byte(c), err == nil
	}
	escape, ok := strings.CutPrefix(text, `\`)
	c, n := job.Unescape(escape)
	return c, ok && n == len(escape)
}

// next returns an item that is shorter than limit, and whether it ends a line.
func (r *itemReader) next(limit int) (item string, endsLine bool, err error) {
	s := itemScanner{delimiter: r.delimiter, wholeLines: r.wholeLines}
	for done := false; !done; {
		c, err := r.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && s.quote != 0:
			return "", false, s.unmatched()
		case errors.Is(err, io.EOF) && len(s.item) > 0:
			done = true
		case errors.Is(err, io.EOF):
			return "", false, err
		case err != nil || r.in.Buffered() == 0 && r.job.Ctx.Err() != nil:
			return "", false, job.Fatalf("read error: %s", command.Describe(cmp.Or(err, r.job.Ctx.Err())))
		case c == '\n' && s.quote != 0:
			return "", false, s.unmatched()
		default:
			done, endsLine = s.take(c), c == '\n' || r.delimiter >= 0
		}
		if len(s.item) >= limit {
			return "", false, job.Fatalf("argument line too long")
		}
	}
	// No argument of a program can hold a NUL.
	if item, _, _ = strings.Cut(string(s.item), "\x00"); len(item) < len(s.item) {
		r.job.Warnf("WARNING: a NUL character occurred in the input.  It cannot be passed through in the argument " +
			"list.  Did you mean to use the --null option?")
	}
	if item == r.lastWord && item != "" {
		return "", false, io.EOF
	}
	return item, endsLine, nil
}

// An itemScanner reads one item.
type itemScanner struct {
	delimiter  int
	wholeLines bool

	item             []byte
	quote            byte
	started, escaped bool
}

// take reports whether c ends the item.
func (s *itemScanner) take(c byte) bool {
	switch {
	case int(c) == s.delimiter:
		return true
	case s.delimiter >= 0 || s.escaped || s.quote != 0 && c != s.quote:
		s.item, s.escaped = append(s.item, c), false
	case s.quote != 0:
		s.quote = 0
	case !s.started && strings.IndexByte(" \t\n\v\f\r", c) >= 0:
		return false
	case c == '\n' || !s.wholeLines && (c == ' ' || c == '\t'):
		return true
	case c == '\\':
		s.escaped = true
	case c == '\'' || c == '"':
		s.quote = c
	default:
		s.item = append(s.item, c)
	}
	s.started = true
	return false
}

func (s *itemScanner) unmatched() error {
	kind := "single"
	if s.quote == '"' {
		kind = "double"
	}
	return job.Fatalf("unmatched %s quote; by default quotes are special to xargs unless you use the -0 option", kind)
}
