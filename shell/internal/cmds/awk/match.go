package awk

import (
	"math"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const maxCachedRegexes = 1000

func (m *machine) compileRegex(pattern string) (*regex.Regexp, error) {
	return regex.Compile(pattern, regex.Options{Syntax: regex.Awk, Bytes: true, Ctx: m.proc.Ctx})
}

func (m *machine) constantRegex(e *expr) *regex.Regexp {
	re, err := m.compileRegex(e.text)
	if err != nil {
		reject(e.line, "regular expression compile failed (%v)\n%s", err, e.text)
	}
	return re
}

func (m *machine) dynamicRegex(pattern string) *regex.Regexp {
	if re := m.regexes[pattern]; re != nil {
		return re
	}
	re, err := m.compileRegex(pattern)
	if err != nil {
		m.fail("regular expression compile failed (%v)\n%s", err, pattern)
	}
	if len(m.regexes) == maxCachedRegexes {
		clear(m.regexes)
	}
	m.regexes[pattern] = re
	return re
}

func (m *machine) asRegex(e *expr) func() *regex.Regexp {
	if e = bare(e); e.kind == exprRegex {
		re := m.constantRegex(e)
		return func() *regex.Regexp { return re }
	}
	pattern := m.asText(e)
	return func() *regex.Regexp { return m.dynamicRegex(pattern()) }
}

func (m *machine) matches(re *regex.Regexp, text string) bool {
	matched, err := re.MatchString(text)
	m.check(err)
	return matched
}

func (m *machine) find(re *regex.Regexp, text string, from int) (start, end int) {
	start, end, err := re.FindString(text, from)
	m.check(err)
	return start, end
}

func (m *machine) groups(re *regex.Regexp, text string, from int) []int {
	spans, err := re.SubmatchString(text, from)
	m.check(err)
	return spans
}

func (m *machine) matchFunction(args []*expr) func() float64 {
	subject, pattern := m.asText(args[0]), m.asRegex(args[1])
	var table func() *array
	if len(args) == 3 {
		table = m.arrayOf(args[2].variable)
	}
	return func() float64 {
		text, re := subject(), pattern()
		start, end := m.find(re, text, 0)
		m.rstart.setNumber(float64(start + 1))
		if m.rlength.setNumber(float64(end - start)); start < 0 {
			m.rlength.setNumber(-1)
		}
		if table != nil {
			table().clear()
			for i, spans := 0, m.groups(re, text, 0); i < len(spans); i += 2 {
				if spans[i] >= 0 {
					*table().at(integerKey(int64(i / 2))) = input(text[spans[i]:spans[i+1]])
				}
			}
		}
		return float64(start + 1)
	}
}

func (m *machine) splitFunction(args []*expr) func() float64 {
	subject, table := m.asText(args[0]), m.arrayOf(args[1].variable)
	var separator func() splitter
	switch {
	case len(args) == 2:
		separator = func() splitter { return m.newSplitter(m.text(*m.fs)) }
	case args[2].kind != exprRegex:
		text := m.asText(args[2])
		separator = func() splitter { return m.newSplitter(text()) }
	case args[2].text == "":
		separator = func() splitter { return splitter{} }
	default:
		re := m.constantRegex(args[2])
		separator = func() splitter { return splitter{re: re} }
	}
	var fields []value
	return func() float64 {
		text, s, result := subject(), separator(), table()
		s.start(text)
		fields = m.split(&s, fields[:0], math.MaxInt)
		result.clear()
		for i, field := range fields {
			*result.at(integerKey(int64(i + 1))) = field
		}
		return float64(len(fields))
	}
}

// A replacement is one call of sub, gsub or gensub.
type replacement struct {
	re          *regex.Regexp
	template    string
	first, last int  // the matches to replace, counted from 1
	withGroups  bool // \1 names a group
}

func (m *machine) replace(r replacement, text string) (result string, replaced int) {
	out, copied := m.scratch[:0], 0
	special := strings.ContainsAny(r.template, `&\`)
	for at, count, previous := 0, 0, -1; at <= len(text) && count < r.last; {
		start, end := m.find(r.re, text, at)
		if start < 0 {
			break
		}
		if at = max(end, start+1); end == previous { // An empty match does not count right after another match.
			continue
		}
		if count, previous = count+1, end; count < r.first {
			continue
		}
		out = append(out, text[copied:start]...)
		switch {
		case !special:
			out = append(out, r.template...)
		case r.withGroups:
			out = r.expand(out, text, m.groups(r.re, text, start))
		default:
			out = r.expand(out, text, []int{start, end})
		}
		copied, replaced = end, replaced+1
	}
	if replaced == 0 {
		return text, 0
	}
	out = append(out, text[copied:]...)
	m.scratch = out
	return string(out), replaced
}

func (r replacement) expand(out []byte, text string, spans []int) []byte {
	for i := 0; i < len(r.template); i++ {
		c := r.template[i]
		var next byte
		if c == '\\' && i+1 < len(r.template) {
			next = r.template[i+1]
		}
		switch {
		case c == '&':
			out = append(out, text[spans[0]:spans[1]]...)
		case next == '&' || next == '\\':
			out, i = append(out, next), i+1
		case r.withGroups && isDigit(next):
			if at := 2 * int(next-'0'); at < len(spans) && spans[at] >= 0 {
				out = append(out, text[spans[at]:spans[at+1]]...)
			}
			i++
		default:
			out = append(out, c)
		}
	}
	return out
}

func (m *machine) subFunction(e *expr) func() float64 {
	pattern, template, target := m.asRegex(e.args[0]), m.asText(e.args[1]), m.placeOrRecord(optional(e.args, 2, nil))
	last := 1
	if e.text == "gsub" {
		last = math.MaxInt
	}
	return func() float64 {
		r := replacement{re: pattern(), template: template(), first: 1, last: last}
		v := target.find()
		text, replaced := m.replace(r, m.text(*v))
		if replaced > 0 {
			if *v = str(text); target.commit != nil {
				target.commit()
			}
		}
		return float64(replaced)
	}
}

func (m *machine) gensubFunction(args []*expr) func() string {
	pattern, template, how := m.asRegex(args[0]), m.asText(args[1]), m.asText(args[2])
	subject := m.asText(optional(args, 3, theRecord()))
	return func() string {
		r := replacement{re: pattern(), template: template(), first: 1, last: math.MaxInt, withGroups: true}
		if which := how(); !strings.HasPrefix(strings.ToLower(which), "g") {
			r.first = max(truncate(parseNumber(which)), 1)
			r.last = r.first
		}
		text, _ := m.replace(r, subject())
		return text
	}
}
