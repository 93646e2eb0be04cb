package tree

import (
	"errors"
	"io"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

var parsers = sync.Pool{New: func() any { return syntax.NewParser() }}

// parsed is the outcome of parsing a stretch of a source.
type parsed struct {
	file *syntax.File
	// end is the offset of the first byte that the parser was not given.
	end      int
	unclosed bool
	err      *Error
}

// A mask shows the parser other text, of the same length, than the source holds.
type mask struct {
	start int
	text  string
}

// parse parses from start to the end of the text, or of the line. Offsets in the file
// count from start.
func (s *source) parse(start int, oneLine bool) parsed {
	parser := parsers.Get().(*syntax.Parser)
	defer parsers.Put(parser)
	in := feed{source: s, parser: parser, oneLine: oneLine}
	for {
		in.pos, in.start, in.tailPos = start, start, 0
		file, err := parser.Parse(&in, "")
		if err == nil {
			return parsed{file: file, end: in.pos, unclosed: in.tail != ""}
		}
		syntaxErr := s.describe(err, start)
		if !in.mend(syntaxErr) {
			return parsed{err: syntaxErr}
		}
	}
}

func (s *source) describe(err error, start int) *Error {
	var described Error
	if parseErr, ok := errors.AsType[syntax.ParseError](err); ok {
		described = Error{Message: parseErr.Text, Incomplete: parseErr.Incomplete, offset: int(parseErr.Pos.Offset())}
	} else if langErr, ok := errors.AsType[syntax.LangError](err); ok {
		described = Error{Message: "bash has no " + langErr.Feature, offset: int(langErr.Pos.Offset())}
	} else {
		described = Error{Message: err.Error()}
	}
	described.offset = min(start+described.offset, len(s.text))
	described.Line = s.lineAt(described.offset)
	return &described
}

// A feed gives the parser its input, masked, one line at a time.
type feed struct {
	*source
	parser     *syntax.Parser
	start, pos int
	oneLine    bool
	masks      []mask
	// tail follows the text. It closes here-documents that the text leaves open.
	tail    string
	tailPos int
}

func (f *feed) Read(buf []byte) (int, error) {
	if f.oneLine && f.pos > f.start && f.text[f.pos-1] == '\n' && !f.parser.Incomplete() {
		return 0, io.EOF
	}
	if f.pos == len(f.text) {
		if f.tailPos == len(f.tail) {
			return 0, io.EOF
		}
		n := copy(buf, f.tail[f.tailPos:])
		f.tailPos += n
		return n, nil
	}
	chunk := f.text[f.pos:min(len(f.text), f.pos+len(buf))]
	if end := strings.IndexByte(chunk, '\n'); end >= 0 {
		chunk = chunk[:end+1]
	}
	n := copy(buf, chunk)
	f.spend(n + len(f.masks))
	f.checkStack(n)
	f.disguise(buf[:n])
	f.pos += n
	return n, nil
}

// checkStack stops the parser, which recurses without a limit of its own, while its
// stack is still small. It looks once for every few thousand bytes.
func (f *feed) checkStack(n int) {
	const stride, maxFrames = 4096, 100_000
	read := f.pos - f.start
	var pc [1]uintptr
	if read/stride != (read+n)/stride && runtime.Callers(maxFrames, pc[:]) > 0 {
		panic(failure{ErrTooDeep})
	}
}

// disguise applies the masks to the chunk at f.pos. It also hides what the parser reads
// otherwise than bash: carriage returns, bytes that are not UTF-8, and the words that
// it takes for keywords.
func (f *feed) disguise(chunk []byte) {
	for i, c := range chunk {
		switch rest := f.text[f.pos+i:]; {
		case c == '\r' || c == 0 || c >= utf8.RuneSelf && !withinRune(f.text, f.pos+i):
			chunk[i] = 1
		case c == 'l' && startsWithWord(rest, "let"), c == 'n' && startsWithWord(rest, "nameref"):
			if at := f.pos + i; at == 0 || isMeta(f.text[at-1]) || f.text[at-1] == '`' {
				chunk[i] = 'X'
			}
		}
	}
	for _, m := range f.masks {
		from, to := max(m.start, f.pos), min(m.start+len(m.text), f.pos+len(chunk))
		if from < to {
			copy(chunk[from-f.pos:], m.text[from-m.start:to-m.start])
		}
	}
}

// withinRune reports whether the byte at an offset is part of a valid UTF-8 sequence.
func withinRune(text string, offset int) bool {
	start := offset
	for start > 0 && offset-start < utf8.UTFMax && !utf8.RuneStart(text[start]) {
		start--
	}
	_, size := utf8.DecodeRuneInString(text[start:])
	return size > 1 && start+size > offset
}

func startsWithWord(text, word string) bool {
	return len(text) > len(word) && text[:len(word)] == word && (isBlank(text[len(word)]) || text[len(word)] == ';')
}

// filler stands for text that is hidden from the parser. It is plain in a word, and
// cannot make a name.
const filler = '%'

// mend changes what the parser sees so that it gets past an error that bash would not
// report, or not yet. It reports whether there was anything to try.
func (f *feed) mend(err *Error) bool {
	if quoted, ok := strings.CutPrefix(err.Message, "unclosed here-document "); ok {
		delimiter, unquoteErr := strconv.Unquote(quoted)
		const maxTail = 1024
		f.tail += "\n" + delimiter + "\n"
		return unquoteErr == nil && len(f.tail) < maxTail
	}
	if strings.HasSuffix(err.Message, "in heredoc words") {
		return false // a masked delimiter would not match its line
	}
	if m, ok := f.maskFor(err); ok && !f.masked(m) {
		f.masks = append(f.masks, m)
		return true
	}
	// The construct at fault starts at the error or shortly before it.
	const reach = 4096
	for at := min(err.offset, len(f.text)-1); at >= max(f.start, err.offset-reach); at-- {
		if strings.HasPrefix(f.text[at:], "((") && f.splitSubshells(at, err.offset) {
			return true
		}
		var m mask
		if f.try(func() { m = f.maskAt(at) }) == nil && m.start+len(m.text) > err.offset && !f.masked(m) {
			f.masks = append(f.masks, m)
			return true
		}
	}
	return false
}

func (f *feed) masked(m mask) bool {
	for _, old := range f.masks {
		if old.start <= m.start && m.start+len(m.text) <= old.start+len(old.text) {
			return true
		}
	}
	return false
}

// maskFor handles the errors that only their message identifies.
func (f *feed) maskFor(err *Error) (mask, bool) {
	sc := f.scan(err.offset, len(f.text))
	switch err.Message {
	case "cannot negate a command multiple times":
		second := strings.IndexByte(f.text[err.offset+1:], '!')
		return mask{err.offset, strings.Repeat(" ", second+2)}, true
	case "inline variables cannot be arrays":
		ok := f.try(func() { sc.assignment() }) == nil && sc.pos > err.offset+2
		return mask{err.offset, "x=" + fill(sc.pos-err.offset-2)}, ok
	case "invalid var name":
		ok := f.try(func() { sc.word(inWord) }) == nil
		return mask{err.offset, fill(sc.pos - err.offset)}, ok
	}
	return mask{}, false
}

func fill(length int) string { return strings.Repeat(string(filler), max(length, 0)) }

// maskAt returns a mask for the construct that starts at an offset, or an empty one.
func (f *feed) maskAt(at int) mask {
	sc := f.scan(at, len(f.text))
	rest := f.text[at:]
	switch {
	case at > 0 && f.text[at-1] == '\\':
	case strings.HasPrefix(rest, "${"), strings.HasPrefix(rest, "$(("), strings.HasPrefix(rest, "$["):
		return mask{at, fill(sc.skip(at) - at)}
	case rest[0] == '`' && strings.Count(f.text[f.start:at], "`")%2 == 0:
		return mask{at, fill(sc.skip(at) - at)}
	case strings.HasPrefix(rest, "((") && (at == 0 || f.text[at-1] != '$'):
		return f.maskArithmetic(sc, at)
	case isGlobOperator(rest[0]) && sc.at(at+1) == '(':
		return mask{at, fill(sc.closing(at+2, '(', ')') + 1 - at)}
	case strings.HasPrefix(rest, "=("):
		return f.maskArray(sc, at)
	case rest[0] == '[' && !strings.HasPrefix(rest, "[[") && (at == 0 || f.text[at-1] != '['):
		return f.maskSubscript(sc, at)
	}
	return mask{}
}

func (f *feed) maskArithmetic(sc *scanner, at int) mask {
	end := sc.arithmeticEnd(at)
	inner := "0"
	if strings.HasSuffix(strings.TrimRight(f.text[:at], " \t"), "for") {
		inner = ";;"
	}
	room := end - at - 2 - len(inner)
	if room < 0 {
		return mask{}
	}
	return mask{at + 2, inner + strings.Repeat(" ", room)}
}

// maskArray hides an array's elements, and keeps it an assignment.
func (f *feed) maskArray(sc *scanner, at int) mask {
	end := sc.closing(at+2, '(', ')')
	if end < 0 {
		return mask{}
	}
	return mask{at + 1, fill(end - at)}
}

func (f *feed) maskSubscript(sc *scanner, at int) mask {
	end := sc.closing(at+1, '[', ']')
	if end < 0 || at == 0 || NameLength("x"+f.text[at-1:at]) < 2 {
		return mask{}
	}
	if after := f.text[end+1:]; strings.HasPrefix(after, "=") || strings.HasPrefix(after, "+=") {
		return mask{at, "=" + fill(end-at+1)}
	}
	return mask{at, fill(end + 1 - at)}
}

// splitSubshells puts a blank into a "((" that turns out to open two subshells.
func (f *feed) splitSubshells(at, errOffset int) bool {
	if f.start > 0 || at > 0 && !isMeta(f.text[at-1]) || f.masked(mask{at, "(("}) {
		return false
	}
	inner := -1
	if f.try(func() { inner = f.scan(at, len(f.text)).closing(at+2, '(', ')') }) != nil {
		return false
	}
	if inner < 0 || inner+1 < errOffset || strings.HasPrefix(f.text[inner:], "))") {
		return false
	}
	f.replace(at+1, at+1, " ")
	f.masks = nil
	return true
}

// commandEnd returns the offset of the ")" that ends the commands at start.
func (s *source) commandEnd(start int) int {
	s.enter()
	defer s.leave()
	err := s.parse(start, false).err
	switch {
	case err == nil:
		s.fail(start, "reached the end without matching `$(` with `)`")
	case !strings.HasPrefix(s.text[err.offset:], ")"):
		panic(failure{err})
	}
	return err.offset
}
