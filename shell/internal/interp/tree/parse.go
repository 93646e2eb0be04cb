package tree

import (
	"errors"
	"io"
	"runtime"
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
