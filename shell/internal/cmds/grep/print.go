package grep

import (
	"bytes"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// A color is what to write before and after a piece of output.
type color struct{ on, off string }

type palette struct{ match, name, number, offset, separator color }

// A layout says how results look.
type layout struct {
	colors        palette
	lineNumbers   bool
	byteOffsets   bool
	columns       bool
	nulAfterName  bool
	heading       bool // name a file once, above its lines
	onlyMatching  bool
	perMatch      bool // repeat a line for each match
	emptyMatches  bool // a match of nothing counts
	initialTab    bool
	trim          bool
	maxColumns    int
	preview       bool // show the start of a line that is over maxColumns
	replacement   *string
	separator     *string // between groups of lines
	validOnly     bool    // withhold text that is not UTF-8
	keepsContexts bool    // onlyMatching still prints context lines
	events        bool    // print JSON instead
}

// A line is one line of input or, where matches span lines, several.
type line struct {
	text     []byte
	number   int
	offset   int64
	column   int
	selected bool
}

// A printer writes results, and keeps the first error.
type printer struct {
	layout
	records.Writer
	query    *query
	matchErr error

	name        string // of the current file; empty if names are not shown
	numberWidth int
	usedInFile  bool
	used        bool
}

func (p *printer) ok() bool { return p.Err == nil && p.matchErr == nil }

func (p *printer) end(terminator byte) {
	p.Buffer = append(p.Buffer, terminator)
	p.Spill()
}

func (p *printer) paint(c color, text string) {
	if c.on == "" {
		p.Buffer = append(p.Buffer, text...)
		return
	}
	p.Buffer = append(append(append(p.Buffer, c.on...), text...), c.off...)
}

// fileName writes the current name, then a separator or the NUL that stands for it.
func (p *printer) fileName(separator string) {
	p.paint(p.colors.name, p.name)
	switch {
	case p.nulAfterName:
		p.end(0)
	case separator == "\n":
		p.end('\n')
	default:
		p.paint(p.colors.separator, separator)
	}
}

func (p *printer) count(n int) {
	if p.name != "" {
		p.fileName(":")
	}
	p.Buffer = strconv.AppendInt(p.Buffer, int64(n), 10)
	p.end('\n')
}

// startGroup comes before lines that do not follow on from the last ones printed.
func (p *printer) startGroup() {
	switch {
	case p.events:
		return
	case p.heading && !p.usedInFile:
		if p.used {
			p.end('\n')
		}
		if p.name != "" {
			p.fileName("\n")
		}
	case p.used && p.separator != nil:
		p.paint(p.colors.separator, *p.separator)
		p.end('\n')
	}
	p.used, p.usedInFile = true, true
}

func (p *printer) head(l line) {
	if p.heading && !p.usedInFile {
		p.startGroup()
	}
	separator, before := "-", len(p.Buffer)
	if l.selected {
		separator = ":"
	}
	if p.name != "" && !p.heading {
		p.fileName(separator)
	}
	if p.lineNumbers {
		p.number(p.colors.number, int64(l.number), separator)
	}
	if p.columns && l.column > 0 {
		p.number(p.colors.offset, int64(l.column), separator)
	}
	if p.byteOffsets {
		p.number(p.colors.offset, l.offset, separator)
	}
	if p.initialTab && len(p.Buffer) > before && len(l.text) > 0 {
		p.Buffer = append(p.Buffer, '\t')
	}
}

func (p *printer) number(c color, n int64, separator string) {
	p.Buffer = append(p.Buffer, c.on...)
	if p.initialTab {
		p.Buffer = fmt.Appendf(p.Buffer, "%*d", p.numberWidth, n)
	} else {
		p.Buffer = strconv.AppendInt(p.Buffer, n, 10)
	}
	p.Buffer = append(p.Buffer, c.off...)
	p.paint(p.colors.separator, separator)
}

// eachMatch passes on the spans of each match that is not empty or, with emptyMatches,
// of each that does not touch the one before.
func (p *printer) eachMatch(text []byte, visit func(spans []int)) {
	var whole [2]int
	for at, previous := 0, -1; at <= len(text) && p.ok(); {
		spans := whole[:]
		if p.replacement != nil {
			spans, p.matchErr = p.query.re.Submatch(text, at)
		} else {
			whole[0], whole[1], p.matchErr = p.query.re.Find(text, at)
		}
		if spans == nil || spans[0] < 0 {
			return
		}
		start, end := spans[0], spans[1]
		if end > start || p.emptyMatches && start != previous {
			visit(spans)
		}
		if at, previous = end, end; end <= start {
			_, size := utf8.DecodeRune(text[start:])
			at = start + max(size, 1)
		}
	}
}

// line prints l, and reports false if any of it had to be withheld.
func (p *printer) line(l line) (complete bool) {
	hasMatches := l.selected != p.query.invert
	switch {
	case hasMatches && (p.onlyMatching || p.perMatch):
		return p.matchByMatch(l)
	case p.onlyMatching && !p.keepsContexts:
		return true
	case hasMatches && p.columns:
		start, _, _ := p.query.re.Find(l.text, 0) // it has just matched
		l.column = start + 1
	}
	return p.write(l, hasMatches)
}

func (p *printer) matchByMatch(l line) (complete bool) {
	complete = true
	p.eachMatch(l.text, func(spans []int) {
		part := l
		part.column = spans[0] + 1
		if p.query.multiline {
			part.number += bytes.Count(l.text[:spans[0]], []byte{p.query.terminator})
		}
		if p.onlyMatching {
			part.offset += int64(spans[0])
			if part.text = l.text[spans[0]:spans[1]]; p.validOnly && !utf8.Valid(part.text) {
				complete = false
				return
			}
			if p.replacement != nil || p.colors.match.on != "" {
				part.text = p.appendMatch(nil, l.text, spans)
			}
		}
		complete = p.write(part, !p.onlyMatching) && complete
	})
	return complete
}

func (p *printer) write(l line, hasMatches bool) bool {
	if p.validOnly && !utf8.Valid(l.text) {
		return false
	}
	if p.trim {
		l.text = bytes.TrimLeft(l.text, " \t\v\f\r")
	}
	var note string
	if p.maxColumns > 0 && len(l.text) >= p.maxColumns && !p.query.multiline {
		l.text, note = p.shorten(l)
	}
	if hasMatches && (p.replacement != nil || p.colors.match.on != "") && (note == "" || p.preview) {
		l.text = p.decorate(l.text)
	}
	for rest, more := l.text, true; more; l.number++ {
		if more = p.query.multiline; more {
			l.text, rest, _ = bytes.Cut(rest, []byte{p.query.terminator})
			more = len(rest) > 0
		}
		p.head(l)
		p.Buffer = append(append(p.Buffer, l.text...), note...)
		p.end(p.query.terminator)
		l.offset += int64(len(l.text)) + 1
	}
	return true
}

func (p *printer) shorten(l line) (text []byte, note string) {
	switch {
	case p.preview:
		end := 0
		for range p.maxColumns {
			_, size := utf8.DecodeRune(l.text[end:])
			end += size
		}
		return l.text[:end], " [... omitted end of long line]"
	case l.selected:
		return nil, "[Omitted long matching line]"
	}
	return nil, "[Omitted long context line]"
}

// decorate returns text with its matches colored and replaced.
func (p *printer) decorate(text []byte) []byte {
	var result []byte
	done := 0
	p.eachMatch(text, func(spans []int) {
		result = p.appendMatch(append(result, text[done:spans[0]]...), text, spans)
		done = spans[1]
	})
	return append(result, text[done:]...)
}

func (p *printer) appendMatch(result, text []byte, spans []int) []byte {
	result = append(result, p.colors.match.on...)
	if p.replacement != nil {
		result = expand(result, *p.replacement, p.query.re, text, spans)
	} else {
		result = append(result, text[spans[0]:spans[1]]...)
	}
	return append(result, p.colors.match.off...)
}
