package interp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/stream"
)

// A readSpec says how much to read.
type readSpec struct {
	delimiter byte
	// count is the most characters to read, or negative. If exact is set, the delimiter is plain.
	count int
	exact bool
	raw   bool
}

// input is a record that was read.
type input struct {
	text string
	// escaped holds the offsets of the bytes that followed a backslash.
	escaped map[int]bool
}

// readInput reads one record. With an error, it returns what came before.
func (sh *shell) readInput(ctx context.Context, from *stream.Stream, spec readSpec) (input, error) {
	var text strings.Builder
	var in input
	limit, bytewise := math.MaxInt, false
	if spec.count >= 0 {
		limit, bytewise = 1, sh.bytewise()
	}
	escaping, charStart, left := false, 0, spec.count
	for left != 0 {
		data, err := from.ReadUntil(ctx, spec.delimiter, limit)
		sh.poll()
		sh.checkSize(text.Len() + len(data))
		text.Grow(len(data))
		for _, c := range data {
			switch {
			case escaping && c == '\n':
			case escaping:
				in.markEscaped(text.Len())
				text.WriteByte(c)
			case c == spec.delimiter && !spec.exact:
				left = 0
			case c != 0 && (c != '\\' || spec.raw):
				text.WriteByte(c)
			}
			escaping = !escaping && c == '\\' && !spec.raw
		}
		if in.text = text.String(); err != nil {
			return in, err
		}
		if char := in.text[charStart:]; left > 0 && char != "" && (bytewise || utf8.FullRuneInString(char)) {
			charStart, left = len(in.text), left-1
		}
	}
	return in, nil
}

func (in *input) markEscaped(offset int) {
	if in.escaped == nil {
		in.escaped = map[int]bool{}
	}
	in.escaped[offset] = true
}

// A splitter cuts a record into fields.
type splitter struct {
	input
	ifs string
	pos int
}

// separatorAt returns the size of the IFS character at an offset, or 0.
func (s *splitter) separatorAt(offset int) int {
	if offset >= len(s.text) || s.escaped[offset] || !utf8.RuneStart(s.text[offset]) {
		return 0
	}
	if _, size := utf8.DecodeRuneInString(s.text[offset:]); strings.Contains(s.ifs, s.text[offset:offset+size]) {
		return size
	}
	return 0
}

func (s *splitter) blankAt(offset int) bool {
	return s.separatorAt(offset) > 0 && isIFSBlank(s.text[offset])
}

func (s *splitter) skipBlanks() {
	for s.blankAt(s.pos) {
		s.pos++
	}
}

// field returns the next field, and moves past its separator.
func (s *splitter) field() string {
	start := s.pos
	for s.pos < len(s.text) && s.separatorAt(s.pos) == 0 {
		s.pos++
	}
	field := s.text[start:s.pos]
	s.skipBlanks()
	s.pos += s.separatorAt(s.pos)
	s.skipBlanks()
	return field
}

// rest returns what is left for the last name.
func (s *splitter) rest() string {
	start, end := s.pos, len(s.text)
	if field := s.field(); s.pos == end {
		return field
	}
	for end > start && s.blankAt(end-1) {
		end--
	}
	return s.text[start:end]
}

// descriptor returns the stream that -u names.
func (c *builtinCall) descriptor(args getopt.Args) (*stream.Stream, error) {
	text, ok := args.Value("u")
	if !ok {
		return c.sh.fds.open(0), nil
	}
	if fd, err := strconv.Atoi(text); err == nil && c.sh.fds.get(fd) != nil {
		return c.sh.fds.get(fd), nil
	}
	return nil, fmt.Errorf("%s: invalid file descriptor", text)
}

func delimiterOf(args getopt.Args) byte {
	if text, ok := args.Value("d"); ok {
		return (text + "\x00")[0]
	}
	return '\n'
}

// countOption returns the value of an option that takes a number.
func countOption(args getopt.Args, name string, fallback int) (int, error) {
	text, ok := args.Value(name)
	if !ok {
		return fallback, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s: invalid number", text)
	}
	return int(n), nil
}

func builtinRead(c *builtinCall) int {
	args, ok := c.options("r s e a= d= i= n= N= p= t= u=")
	if !ok {
		return 2
	}
	from, fdErr := c.descriptor(args)
	count, countErr := countOption(args, args.Last("n", "N"), -1)
	if err := errors.Join(fdErr, countErr); err != nil {
		return c.failure(err)
	}
	if from.Terminal && args.Has("s", "e") {
		return c.usage("-%s is not supported on a terminal", args.Last("s", "e"))
	}
	ctx := c.sh.ctx
	if text, ok := args.Value("t"); ok {
		seconds, err := strconv.ParseFloat(text, 64)
		if err != nil || !(seconds >= 0) {
			return c.fail("%s: invalid timeout specification", text)
		}
		if seconds == 0 {
			return statusOf(from.Ready())
		}
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(min(seconds, math.MaxInt32)*float64(time.Second)))
		defer cancel()
	}
	if prompt, ok := args.Value("p"); ok && from.Terminal {
		fmt.Fprint(c.stderr, prompt)
	}
	spec := readSpec{delimiter: delimiterOf(args), count: count, exact: args.Has("N"), raw: args.Has("r")}
	in, err := c.sh.readInput(ctx, from, spec)
	const timedOut = 128 + 14
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return max(c.assignInput(in, args), timedOut)
	case err != nil && !errors.Is(err, io.EOF):
		return c.failure(fileError("read error", err))
	}
	return max(c.assignInput(in, args), statusOf(err == nil))
}

func (c *builtinCall) assignInput(in input, args getopt.Args) int {
	sh, names := c.sh, args.Operands
	s := splitter{input: in}
	if !args.Has("N") {
		s.ifs = sh.ifs()
	}
	s.skipBlanks()
	if name, ok := args.Value("a"); ok {
		var fields []string
		for s.pos < len(s.text) {
			fields = append(fields, s.field())
		}
		return c.failure(sh.storeList(name, plainItems(fields), false))
	}
	if len(names) == 0 {
		return c.failure(sh.assignName("REPLY", in.text))
	}
	for _, name := range names[:len(names)-1] {
		if err := sh.assignName(name, s.field()); err != nil {
			return c.failure(err)
		}
	}
	return c.failure(sh.assignName(names[len(names)-1], s.rest()))
}

// storeList is storeArray for a builtin that fills an indexed array.
func (sh *shell) storeList(name string, items []item, appends bool) error {
	if target, _ := sh.follow(name); sh.vars[target].is(Associative) {
		return fmt.Errorf("%s: not an indexed array", name)
	}
	return sh.storeArray(name, items, appends)
}

func builtinMapfile(c *builtinCall) int {
	args, ok := c.options("t d= n= O= s= u= C= c=")
	if !ok {
		return 2
	}
	from, fdErr := c.descriptor(args)
	most, mostErr := countOption(args, "n", 0)
	origin, originErr := countOption(args, "O", 0)
	skip, skipErr := countOption(args, "s", 0)
	quantum, quantumErr := countOption(args, "c", 5000)
	if err := errors.Join(fdErr, mostErr, originErr, skipErr, quantumErr); err != nil {
		return c.failure(err)
	}
	sh, delimiter := c.sh, delimiterOf(args)
	var items []item
	for size := 0; most == 0 || len(items) < most; {
		in, err := sh.readInput(sh.ctx, from, readSpec{delimiter: delimiter, count: -1, raw: true})
		if err != nil && !errors.Is(err, io.EOF) {
			return c.failure(fileError("read error", err))
		}
		if err != nil && in.text == "" {
			break
		}
		if skip--; skip >= 0 {
			continue
		}
		if err == nil && delimiter != 0 && !args.Has("t") {
			in.text += string([]byte{delimiter})
		}
		index := strconv.Itoa(origin + len(items))
		items = append(items, item{subscript: index, keyed: true, value: in.text})
		size += len(in.text) + 1
		sh.checkSize(size + len(items)*len(index))
		if callback, ok := args.Value("C"); ok && len(items)%max(quantum, 1) == 0 {
			sh.evaluateText(callback + " " + index + " " + format.Plain(in.text))
		}
	}
	name := "MAPFILE"
	if len(args.Operands) > 0 {
		name = args.Operands[0]
	}
	return c.failure(sh.storeList(name, items, args.Has("O")))
}
