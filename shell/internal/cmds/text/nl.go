package text

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

const nlOptions getopt.Spec = "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= " +
	"i|line-increment= l|join-blank-lines= n|number-format= p|no-renumber s|number-separator= " +
	"v|starting-line-number= w|number-width="

// A numberStyle says which lines of a section get a number.
type numberStyle struct {
	kind    byte // a, t, n or p
	pattern *regex.Regexp
}

type numberer struct {
	*job.Job
	// styles holds those of the footer, body and header, which one, two and three marks start.
	styles                         [3]numberStyle
	mark, format, separator        string
	first, step, width, blankGroup int

	section, number, blanks int
}

func nl(j *job.Job) error {
	n, err := newNumberer(j)
	if err != nil {
		return err
	}
	j.EachInput(j.Operands, func(in *job.Input) error {
		for line := range in.Lines('\n') {
			if err := n.line(line); err != nil {
				return err
			}
		}
		return in.Err()
	})
	return nil
}

func newNumberer(j *job.Job) (*numberer, error) {
	n := &numberer{Job: j, mark: j.ValueOr("d", `\:`), separator: j.ValueOr("s", "\t"), section: 1}
	if len(n.mark) == 1 {
		n.mark += ":"
	}
	var errs [7]error
	n.styles[0], errs[0] = parseNumberStyle(j, "footer", "n")
	n.styles[1], errs[1] = parseNumberStyle(j, "body", "t")
	n.styles[2], errs[2] = parseNumberStyle(j, "header", "n")
	n.first, errs[3] = j.Number("v", 1, math.MinInt, "invalid starting line number")
	n.step, errs[4] = j.Number("i", 1, math.MinInt, "invalid line number increment")
	n.width, errs[5] = j.Number("w", 6, 1, "invalid line number field width")
	n.blankGroup, errs[6] = j.Number("l", 1, 1, "invalid line number of blank lines")
	n.number = n.first
	if n.format = map[string]string{"ln": "%-*d", "rn": "%*d", "rz": "%0*d"}[j.ValueOr("n", "rn")]; n.format == "" {
		return nil, job.Usagef("invalid line numbering format: %s", job.Curly(j.ValueOr("n", "")))
	}
	return n, cmp.Or(errs[:]...)
}

func parseNumberStyle(j *job.Job, section, fallback string) (style numberStyle, err error) {
	text := j.ValueOr(section[:1], fallback)
	if strings.IndexAny(text, "atnp") != 0 {
		return style, job.Usagef("invalid %s numbering style: %s", section, job.Curly(text))
	}
	if style.kind = text[0]; style.kind == 'p' {
		style.pattern, err = regex.Compile(text[1:], regex.Options{Syntax: regex.Basic, Ctx: j.Ctx})
	}
	return style, err
}

func (n *numberer) line(line []byte) error {
	if marks := bytes.Count(line, []byte(n.mark)); marks >= 1 && marks <= 3 && n.mark != "" && marks*len(n.mark) == len(line) {
		if n.section = marks - 1; !n.Flags.Has("p") {
			n.number = n.first
		}
		n.PutByte('\n')
		return nil
	}
	numbered, err := n.wants(line)
	if numbered {
		n.Printf(n.format, n.width, n.number)
		n.Print(n.separator)
		n.number, n.blanks = n.number+n.step, 0
	} else {
		n.Pad(' ', n.width+len(n.separator))
	}
	n.PutLine(line, '\n')
	return err
}

func (n *numberer) wants(line []byte) (bool, error) {
	switch style := n.styles[n.section]; style.kind {
	case 'a':
		n.blanks++
		return len(line) > 0 || n.blanks == n.blankGroup, nil
	case 'p':
		return style.pattern.Match(line)
	default:
		return style.kind == 't' && len(line) > 0, nil
	}
}
