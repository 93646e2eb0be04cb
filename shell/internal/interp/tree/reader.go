package tree

import (
	"errors"
	"fmt"
	"strings"
)

// Options say where a text stands.
type Options struct {
	// Origin is copied to each command, to tell one text from another.
	Origin uint64
	// Line is the number of the text's first line.
	Line int
	// Depth bounds nesting.
	Depth int
}

// ErrTooDeep reports text that is nested beyond the limit.
var ErrTooDeep = errors.New("the text is nested too deeply")

// An Error is a syntax error.
type Error struct {
	Line    int
	Message string
	// Incomplete is set if more text could mend it.
	Incomplete bool

	offset int
}

func (e *Error) Error() string { return "syntax error: " + e.Message }

// A source is a text being read. Its methods panic with a failure, which catch recovers.
type source struct {
	text string
	// base is the offset of text in the outermost text.
	base int
	*reading
	// line is the number of the line that holds the offset lineOffset.
	line, lineOffset int
	// sites lists the words of the simple commands read so far, if aliases apply.
	sites     []aliasSite
	noteWords bool
	// edited is set when the text changes after it was parsed.
	edited bool
	// documentOp is the offset just past the latest here-document operator, or 0.
	documentOp int
}

// A reading is what a text shares with the texts nested in it.
type reading struct {
	origin uint64
	// depth and work are what is left of the nesting limit and of the bytes that may be
	// scanned; nested text is scanned once for each level.
	depth, work int
	// plainGlobs is set while extended globs are syntax errors.
	plainGlobs bool
}

type failure struct{ err error }

func newSource(text string, opts Options) *source {
	const workPerByte, leastWork = 64, 8 << 20
	work := leastWork + workPerByte*len(text)
	return &source{text: text, line: opts.Line, reading: &reading{origin: opts.Origin, depth: opts.Depth, work: work}}
}

// nested returns a source for text that stands at offset.
func (s *source) nested(text string, offset int) *source {
	return &source{text: text, base: s.base + offset, line: s.lineAt(offset), reading: s.reading}
}

func (s *source) lineAt(offset int) int {
	offset = min(offset, len(s.text))
	if offset >= s.lineOffset {
		s.line += strings.Count(s.text[s.lineOffset:offset], "\n")
	} else {
		s.line -= strings.Count(s.text[offset:s.lineOffset], "\n")
	}
	s.lineOffset = offset
	return s.line
}

func (s *source) fail(offset int, format string, args ...any) {
	panic(failure{&Error{Line: s.lineAt(offset), Message: fmt.Sprintf(format, args...), offset: offset}})
}

func (r *reading) enter() {
	if r.depth--; r.depth < 0 {
		panic(failure{ErrTooDeep})
	}
}

func (r *reading) leave() { r.depth++ }

func (r *reading) spend(bytes int) {
	if r.work -= bytes; r.work < 0 {
		panic(failure{ErrTooDeep})
	}
}

// catch runs read and returns the failure that ended it, if any.
func (r *reading) catch(read func()) (err error) {
	depth := r.depth
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			r.depth, err = depth, cause.err
		default:
			panic(cause)
		}
	}()
	read()
	return nil
}

// try is catch for syntax errors alone.
func (r *reading) try(read func()) *Error {
	err := r.catch(read)
	if err == nil {
		return nil
	}
	syntaxErr, ok := errors.AsType[*Error](err)
	if !ok {
		panic(failure{err})
	}
	return syntaxErr
}

// A Reader yields a script line by line, as bash reads it.
type Reader struct {
	rest         string
	offset, line int
	opts         Options
}

// NewReader returns a reader of text.
func NewReader(text string, opts Options) *Reader {
	return &Reader{rest: text, line: opts.Line, opts: opts}
}

// More reports whether any text is left.
func (r *Reader) More() bool { return r.rest != "" }

// A Line is a line, with the further lines that its commands take up.
type Line struct {
	Text     string
	Commands List
	// Unclosed is set if the text ended within a here-document, or with a backslash.
	Unclosed bool
}

// A Dialect is what earlier lines can change about how the next is read.
type Dialect struct {
	Aliases map[string]string
	// PlainGlobs is set while the extglob option is off.
	PlainGlobs bool
}

// Next reads a line. Its error is an [*Error] or [ErrTooDeep].
func (r *Reader) Next(dialect Dialect) (line Line, err error) {
	s := newSource(r.rest, r.opts)
	s.base, s.line, s.noteWords = r.offset, r.line, len(dialect.Aliases) > 0
	s.plainGlobs = dialect.PlainGlobs
	err = s.catch(func() {
		var length int
		line, length = s.aliasedLine(dialect.Aliases)
		r.offset += len(r.rest) - (len(s.text) - length)
		r.line = s.lineAt(length)
		r.rest = s.text[length:]
	})
	return line, err
}

// firstLine reads the first line of the text, and returns its length too.
func (s *source) firstLine() (Line, int) {
	commands, parsed := s.commands(true)
	text := s.text[:parsed.end]
	return Line{Text: text, Commands: commands, Unclosed: parsed.unclosed || endsInBackslash(strings.TrimSuffix(text, "\n"))}, parsed.end
}

// whole reads all of the text.
func (s *source) whole() List {
	commands, _ := s.commands(false)
	return commands
}

func (s *source) commands(oneLine bool) (List, parsed) {
	for {
		result := s.parse(0, oneLine)
		if result.err != nil {
			panic(failure{result.err})
		}
		var commands List
		s.sites, s.documentOp, s.edited = s.sites[:0], 0, false
		err := s.try(func() { commands = s.list(result.file.Stmts) })
		if s.edited {
			continue
		}
		if err != nil {
			panic(failure{err})
		}
		return commands, result
	}
}

func read[T any](text string, opts Options, scan func(*scanner) T) (result T, err error) {
	s := newSource(text, opts)
	err = s.catch(func() { result = scan(s.scan(0, len(text))) })
	return result, err
}

// ReadFragment reads text as one word in which blanks and operators are plain: a
// subscript, or a result of brace expansion.
func ReadFragment(text string, opts Options) (*Word, error) {
	return read(text, opts, func(sc *scanner) *Word { return sc.word(inOperand) })
}

// ReadDocument reads text as the body of a here-document.
func ReadDocument(text string, opts Options) (*Word, error) {
	return read(text, opts, func(sc *scanner) *Word { return sc.word(inDocument) })
}

// ReadArray reads text such as "(a [5]=b)".
func ReadArray(text string, opts Options) ([]*Assign, error) {
	return read(text, opts, func(sc *scanner) []*Assign {
		elements := sc.elements()
		if !sc.done() {
			sc.fail(sc.pos, "unexpected text after an array")
		}
		return elements
	})
}

// SubscriptEnd returns the offset just past the "]" that closes the "[" at text[open],
// or -1.
func SubscriptEnd(text string, open int, opts Options) int {
	end, err := read(text, opts, func(sc *scanner) int { return sc.closing(open+1, '[', ']') })
	if err != nil || end < 0 {
		return -1
	}
	return end + 1
}
