package tree

import (
	"strconv"
	"strings"
)

// filler stands for text that is hidden from the parser. It is plain in a word, and
// cannot make a name.
const filler = '%'

// mend changes what the parser sees so that it gets past an error that bash would not
// report, or not yet. It reports whether there was anything to try.
func (f *feed) mend(err *Error) bool {
	if quoted, ok := strings.CutPrefix(err.Message, "unclosed here-document "); ok {
		delimiter, unquoteErr := strconv.Unquote(quoted)
		if f.splitLastLine(delimiter, err.offset) {
			return true
		}
		const maxTail = 1024
		f.tail += "\n" + delimiter + "\n"
		return unquoteErr == nil && len(f.tail) < maxTail
	}
	if strings.HasSuffix(err.Message, "in heredoc words") {
		return f.maskDelimiter(err.offset)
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

// splitLastLine puts a newline into the END) with which bash lets a here-document and the
// command substitution around it end together. The document's operator is at an offset.
func (f *feed) splitLastLine(delimiter string, at int) bool {
	if f.start > 0 || !strings.Contains(f.text[:at], "$(") {
		return false
	}
	for line := range strings.Lines(f.text[at:]) {
		at += len(line)
		rest, found := strings.CutPrefix(strings.TrimLeft(line, "\t"), delimiter)
		if found && strings.HasPrefix(strings.TrimLeft(rest, " \t"), ")") {
			f.replace(at-len(rest), at-len(rest), "\n")
			f.masks = nil
			return true
		}
	}
	return false
}

// maskDelimiter hides an unquoted delimiter that looks like an expansion, and its line.
func (f *feed) maskDelimiter(within int) bool {
	sc := f.scan(strings.LastIndex(f.text[:within], "<<")+len("<<"), len(f.text))
	indented := sc.take("-")
	sc.pos = len(f.text) - len(strings.TrimLeft(f.text[sc.pos:], " \t"))
	start := sc.pos
	if f.try(func() { sc.word(inWord) }) != nil {
		return false
	}
	delimiter := f.text[start:sc.pos]
	hidden := mask{start, fill(len(delimiter))}
	if strings.ContainsAny(delimiter, `'"\`) || f.masked(hidden) {
		return false
	}
	f.masks = append(f.masks, hidden)
	end := sc.pos
	for line := range strings.Lines(f.text[end:]) {
		text := strings.TrimSuffix(line, "\n")
		if text == delimiter || indented && strings.TrimLeft(text, "\t") == delimiter {
			f.masks = append(f.masks, mask{end + len(text) - len(delimiter), hidden.text})
			break
		}
		end += len(line)
	}
	return true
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
