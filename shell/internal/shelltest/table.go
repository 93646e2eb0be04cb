package shelltest

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

type result struct {
	stdout, stderr string
	status         int
}

type row struct {
	at        int // the line of the table on which it starts
	line      string
	files     []*step
	stderr    bool
	unordered bool
	differs   string
	want      result
	recorded  bool
	// The result takes up the lines from resultStart to just before resultEnd.
	resultStart, resultEnd int
}

type table struct {
	lines []string
	rows  []*row
}

type parser struct {
	table
	next row   // what the directives so far say about the next row
	row  *row  // the row being read, if any
	file *step // the file being read, if any
}

func parseTable(text string) (*table, error) {
	p := parser{next: row{stderr: true}}
	p.lines = strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	for i, line := range p.lines {
		if err := p.parseLine(i, line); err != nil {
			return nil, fmt.Errorf("%d: %w", i+1, err)
		}
	}
	return &p.table, nil
}

func (p *parser) parseLine(i int, line string) error {
	if line == "" || line[0] == '#' {
		p.row, p.file = nil, nil
		return nil
	}
	mark, rest := line[0], line[1:]
	switch {
	case mark == '@':
		p.row, p.file = nil, nil
		return p.directive(rest)
	case mark == '$':
		r := p.next
		r.at, r.line, r.resultStart = i+1, strings.TrimPrefix(rest, " "), i+1
		p.next.unordered, p.next.differs = false, ""
		p.row, p.file, p.rows = &r, nil, append(p.rows, &r)
	case mark == '|' && p.file != nil:
		return appendText(&p.file.text, rest)
	case p.row == nil:
		return fmt.Errorf("%q belongs to no row or file", line)
	case mark == '>' && p.row.resultStart == i:
		p.row.line += "\n" + strings.TrimPrefix(rest, " ")
		p.row.resultStart++
	default:
		if err := p.row.parseResult(mark, rest); err != nil {
			return err
		}
	}
	p.row.resultEnd = i + 1
	return nil
}

func (r *row) parseResult(mark byte, rest string) (err error) {
	switch mark {
	case '|':
		return appendText(&r.want.stdout, rest)
	case '!':
		return appendText(&r.want.stderr, rest)
	case '?':
		r.recorded = true
		r.want.status, err = strconv.Atoi(strings.TrimSpace(rest))
		return err
	}
	return fmt.Errorf("a line cannot start with %q here", mark)
}

func appendText(to *string, rest string) error {
	if !strings.HasPrefix(rest, `"`) {
		*to += strings.TrimPrefix(rest, " ") + "\n"
		return nil
	}
	text, err := strconv.Unquote(rest)
	*to += text
	return err
}

func (p *parser) directive(text string) error {
	name, rest, _ := strings.Cut(text, " ")
	switch name {
	case "reset":
		p.next.files = nil
	case "stderr":
		if rest != "on" && rest != "off" {
			return errors.New("@stderr takes on or off")
		}
		p.next.stderr = rest == "on"
	case "unordered":
		p.next.unordered = true
	case "differs":
		if rest == "" {
			return errors.New("@differs needs a reason")
		}
		p.next.differs = rest
	default:
		s, err := parseStep(stepKind(name), rest)
		if err != nil {
			return err
		}
		p.next.files = append(slices.Clip(p.next.files), s)
		if s.kind == makeFile {
			p.file = s
		}
	}
	return nil
}

func parseStep(kind stepKind, text string) (s *step, err error) {
	s = &step{kind: kind}
	var argument string
	if quoted, err := strconv.QuotedPrefix(text); err == nil {
		s.path, _ = strconv.Unquote(quoted)
		argument = strings.TrimSpace(text[len(quoted):])
	} else if kind == makeFile || kind == makeDir {
		s.path = text
	} else {
		s.path, argument, _ = strings.Cut(text, " ")
	}
	switch kind {
	case makeFile, makeDir:
	case makeLink:
		s.text = argument
	case setMode:
		var mode uint64
		mode, err = strconv.ParseUint(argument, 8, 9)
		s.mode = fs.FileMode(mode)
	case setTime:
		s.time, err = time.Parse(time.RFC3339Nano, argument)
	default:
		err = fmt.Errorf("unknown directive @%s", kind)
	}
	return s, err
}

// String returns the table's text, with each row's result written anew.
func (t *table) String() string {
	var lines []string
	done := 0
	for _, r := range t.rows {
		if r.recorded {
			lines = slices.Concat(lines, t.lines[done:r.resultStart], r.want.lines())
			done = r.resultEnd
		}
	}
	return strings.Join(append(lines, t.lines[done:]...), "\n") + "\n"
}

func (r result) lines() []string {
	return slices.Concat(markLines("|", r.stdout), markLines("!", r.stderr), []string{"? " + strconv.Itoa(r.status)})
}

func markLines(mark, text string) []string {
	unprintable := func(r rune) bool { return r == utf8.RuneError || r != '\t' && !unicode.IsPrint(r) }
	var lines []string
	for line := range strings.Lines(text) {
		body, ended := strings.CutSuffix(line, "\n")
		switch {
		case line == "\n":
			lines = append(lines, mark)
		case !ended || strings.TrimRight(body, " \t") != body || strings.ContainsFunc(body, unprintable):
			lines = append(lines, mark+strconv.Quote(line))
		default:
			lines = append(lines, mark+" "+body)
		}
	}
	return lines
}

// comparable drops from a result what the row does not compare.
func (r *row) comparable(got result) result {
	if !r.stderr {
		got.stderr = ""
	}
	if r.unordered {
		got.stdout, got.stderr = sortLines(got.stdout), sortLines(got.stderr)
	}
	return got
}

func sortLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
