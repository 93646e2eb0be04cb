package awk

import (
	"math"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const maxFields = 10_000_000

// A splitter cuts text into fields, no further than it is asked to.
type splitter struct {
	separator string
	re        *regex.Regexp // if set, it is the separator
	text      string
	at        int // of the next field; negative when there are no more
}

func (s *splitter) start(text string) {
	if s.text, s.at = text, 0; text == "" {
		s.at = -1
	}
}

func (m *machine) newSplitter(separator string) splitter {
	if len(separator) > 1 {
		return splitter{separator: separator, re: m.dynamicRegex(separator)}
	}
	return splitter{separator: separator}
}

func isBlank(c byte) bool { return c <= ' ' && (c == ' ' || c == '\t' || c == '\n') }

// split appends fields until there are enough or no more.
func (m *machine) split(s *splitter, fields []value, enough int) []value {
	text, at := s.text, s.at
	byBlanks := s.re == nil && s.separator == " "
	for at >= 0 && len(fields) < enough {
		end, next := len(text), -1
		switch {
		case byBlanks:
			for at < len(text) && isBlank(text[at]) {
				at++
			}
			if at == len(text) {
				s.at = -1
				return fields
			}
			for end = at + 1; end < len(text) && !isBlank(text[end]); {
				end++
			}
			next = end
		case s.re != nil:
			if from, to := m.findNonEmpty(s.re, text, at); from >= 0 {
				end, next = from, to
			}
		case s.separator == "":
			if at+1 < len(text) {
				end, next = at+1, at+1
			}
		default:
			if i := strings.IndexByte(text[at:], s.separator[0]); i >= 0 {
				end, next = at+i, at+i+1
			}
		}
		fields, at = append(fields, input(text[at:end])), next
	}
	s.at = at
	return fields
}

func (m *machine) findNonEmpty(re *regex.Regexp, text string, at int) (start, end int) {
	for ; at < len(text); at = end + 1 {
		if start, end = m.find(re, text, at); start < end || start < 0 {
			return start, end
		}
	}
	return -1, -1
}

// A record is $0 and its fields. Each is made from the other only when it is wanted.
type record struct {
	whole    value
	fields   []value
	splitter splitter
	stale    bool   // a field has changed
	joiner   string // OFS at that time

	fs         string // what splitter was made from
	paragraphs bool
}

func (m *machine) setRecord(v value) {
	r := &m.record
	fs, paragraphs := m.text(*m.fs), m.rs.kind != kindNumber && m.rs.s == ""
	if fs != r.fs || paragraphs != r.paragraphs {
		r.fs, r.paragraphs = fs, paragraphs
		if paragraphs && fs != " " && fs != "" { // A newline then always separates fields.
			if len(fs) == 1 {
				fs = regex.QuoteMeta(fs)
			}
			fs = "(" + fs + ")|\n"
		}
		r.splitter = m.newSplitter(fs)
	}
	r.whole, r.fields, r.stale = v, r.fields[:0], false
	r.splitter.start(m.text(v))
}

func (m *machine) line() string { return m.text(m.field(0)) }

func (m *machine) field(i int) value {
	r := &m.record
	if i <= 0 {
		if i < 0 {
			m.fail("negative field index $%d", i)
		}
		if r.stale {
			m.rebuild()
		}
		return r.whole
	}
	if i > len(r.fields) {
		if r.fields = m.split(&r.splitter, r.fields, i); i > len(r.fields) {
			return str("")
		}
	}
	return r.fields[i-1]
}

func (m *machine) rebuild() {
	r := &m.record
	var b strings.Builder
	b.Grow(len(r.whole.s) + 16)
	for i, field := range r.fields {
		if i > 0 {
			b.WriteString(r.joiner)
		}
		b.WriteString(m.text(field))
	}
	r.whole, r.stale = input(b.String()), false
}

func (m *machine) fieldCount() int {
	r := &m.record
	if r.splitter.at >= 0 {
		r.fields = m.split(&r.splitter, r.fields, math.MaxInt)
	}
	return len(r.fields)
}

func (m *machine) setField(i int, v value) {
	if i == 0 {
		m.setRecord(v)
		return
	}
	m.setFieldCount(max(i, m.fieldCount()))
	m.record.fields[i-1] = v
}

func (m *machine) setFieldCount(n int) {
	r := &m.record
	if n < 0 || n > max(maxFields, len(r.fields)) {
		m.fail("NF must be between 0 and %d, not %d", maxFields, n)
	}
	for have := m.fieldCount(); have < n; have++ {
		r.fields = append(r.fields, str(""))
	}
	r.fields, r.stale, r.joiner = r.fields[:n], true, m.text(*m.ofs)
}
