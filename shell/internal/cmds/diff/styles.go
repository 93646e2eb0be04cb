package diff

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/internal/cmdline/getopt"
	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/datetime"
)

// The parameters of the terminal's colours.
const (
	plain   = ""
	bold    = "1"
	removed = "31"
	added   = "32"
	numbers = "36"
)

const tabWidth = 8

func (d *differ) paint(color string, texts ...string) {
	if d.colored && color != plain {
		d.Print("\x1b[", color, "m")
		defer d.Print("\x1b[0m")
	}
	d.Print(texts...)
}

func (d *differ) printLine(color, mark, line string) {
	text, complete := strings.CutSuffix(line, "\n")
	if d.Flags.Has("t") {
		text = expandTabs(text)
	}
	if d.paint(color, mark, text); complete {
		d.PutByte('\n')
	} else {
		d.Print(linediff.NoNewline)
	}
}

func expandTabs(text string) string {
	var b strings.Builder
	for i, part := range strings.Split(text, "\t") {
		if i > 0 {
			b.WriteString(strings.Repeat(" ", tabWidth-b.Len()%tabWidth))
		}
		b.WriteString(part)
	}
	return b.String()
}

// spellRange gives "first,last", or the one line, or the line before an empty span.
func spellRange(s linediff.Span) string {
	if s.Len() > 1 {
		return fmt.Sprintf("%d,%d", s.Start+1, s.End)
	}
	return strconv.Itoa(s.End)
}

func (d *differ) printNormal(p *pair) {
	for _, h := range p.hunks {
		verb := "c"
		if h.Old.Len() == 0 {
			verb = "a"
		} else if h.New.Len() == 0 {
			verb = "d"
		}
		d.paint(numbers, spellRange(h.Old), verb, spellRange(h.New))
		d.PutByte('\n')
		for _, line := range h.Old.Of(p.old.lines) {
			d.printLine(removed, "< ", line)
		}
		if verb == "c" {
			d.Print("---\n")
		}
		for _, line := range h.New.Of(p.new.lines) {
			d.printLine(added, "> ", line)
		}
	}
}

func (d *differ) printNames(p *pair, marks ...string) {
	for side, f := range []*file{p.old, p.new} {
		stamp := f.attr.Mtime.In(datetime.Zone(d.Proc)).Format("2006-01-02 15:04:05.000000000 -0700")
		d.paint(bold, marks[side], d.label(side, quoteName(f.name)+"\t"+stamp))
		d.PutByte('\n')
	}
}

// headed yields each hunk with the nearest heading above it, after a space, if there is one.
func (d *differ) headed(p *pair) iter.Seq2[linediff.Hunk, string] {
	const longest = 40
	return func(yield func(linediff.Hunk, string) bool) {
		heading, searched := "", 0
		for _, h := range p.hunks {
			for _, line := range slices.Backward(p.old.lines[searched:h.Old.Start]) {
				if matches(d.heading, line) {
					line = strings.TrimLeft(line, whiteSpace)
					heading = " " + strings.TrimRight(line[:min(len(line), longest)], whiteSpace)
					break
				}
			}
			if searched = h.Old.Start; !yield(h, heading) {
				return
			}
		}
	}
}

func (d *differ) printUnified(p *pair) {
	d.printNames(p, "--- ", "+++ ")
	colors := map[byte]string{'-': removed, '+': added}
	for h, heading := range d.headed(p) {
		d.paint(numbers, h.Header())
		d.Print(heading, "\n")
		for mark, line := range h.Lines(p.old.lines, p.new.lines) {
			d.printLine(colors[mark], string(rune(mark)), line)
		}
	}
}

func (d *differ) printContext(p *pair) {
	d.printNames(p, "*** ", "--- ")
	for h, heading := range d.headed(p) {
		d.Print("***************", heading, "\n")
		d.paint(numbers, "*** ", spellRange(h.Old), " ****")
		d.printContextHalf(h, p.old.lines, removed, "- ")
		d.paint(numbers, "--- ", spellRange(h.New), " ----")
		d.printContextHalf(reversed(h), p.new.lines, added, "+ ")
	}
}

func reversed(h linediff.Hunk) linediff.Hunk {
	r := linediff.Hunk{Old: h.New, New: h.Old}
	for _, c := range h.Changes {
		r.Changes = append(r.Changes, linediff.Change{Old: c.New, New: c.Old})
	}
	return r
}

// printContextHalf shows the old lines of a hunk, unless none of them changes.
func (d *differ) printContextHalf(h linediff.Hunk, lines []string, color, alone string) {
	d.PutByte('\n')
	if !slices.ContainsFunc(h.Changes, func(c linediff.Change) bool { return c.Old.Len() > 0 }) {
		return
	}
	at := h.Old.Start
	printTo := func(end int, mark string) {
		for ; at < end; at++ {
			d.printLine(color, mark, lines[at])
		}
	}
	for _, c := range h.Changes {
		if printTo(c.Old.Start, "  "); c.New.Len() > 0 {
			printTo(c.Old.End, "! ")
		} else {
			printTo(c.Old.End, alone)
		}
	}
	printTo(h.Old.End, "  ")
}

// A group is the lines of both files between two hunks, or those of a hunk.
type group struct {
	old, new []string
	changed  bool
}

func (p *pair) groups() []group {
	var groups []group
	x, y := 0, 0
	for _, h := range p.hunks {
		groups = append(groups,
			group{p.old.lines[x:h.Old.Start], p.new.lines[y:h.New.Start], false},
			group{h.Old.Of(p.old.lines), h.New.Of(p.new.lines), true})
		x, y = h.Old.End, h.New.End
	}
	groups = append(groups, group{p.old.lines[x:], p.new.lines[y:], false})
	return slices.DeleteFunc(groups, func(g group) bool { return len(g.old)+len(g.new) == 0 })
}

// checkTemplates refuses the directives of the --*-format options that are not supported.
func checkTemplates(args getopt.Args) error {
	for _, option := range args.Options {
		known := strings.NewReplacer("%%", "", "%L", "", "%l", "", "%dn", "")
		if strings.HasSuffix(option.Name, "group-format") {
			known = strings.NewReplacer("%%", "", "%<", "", "%>", "", "%=", "")
		}
		if strings.HasSuffix(option.Name, "-format") && strings.Contains(known.Replace(option.Value), "%") {
			return command.Lacksf("--%s has a directive that is not supported: use %%L, %%l, %%dn, %%<, %%> or %%=", option.Name)
		}
	}
	return nil
}

func (d *differ) printTemplated(p *pair) {
	fill := func(kind string, lines []string, before int) string {
		var b strings.Builder
		format := d.ValueOr(kind+"-line-format", d.ValueOr("line-format", "%l\n"))
		for i, line := range lines {
			values := []string{"%%", "%", "%L", line, "%l", strings.TrimSuffix(line, "\n"), "%dn", strconv.Itoa(before + i + 1)}
			b.WriteString(strings.NewReplacer(values...).Replace(format))
		}
		return b.String()
	}
	oldFormat := d.ValueOr("old-group-format", d.ValueOr("changed-group-format", "%<"))
	newFormat := d.ValueOr("new-group-format", d.ValueOr("changed-group-format", "%>"))
	x, y := 0, 0
	for _, g := range p.groups() {
		format := d.ValueOr("changed-group-format", oldFormat+newFormat)
		switch {
		case !g.changed:
			format = d.ValueOr("unchanged-group-format", "%=")
		case len(g.new) == 0:
			format = oldFormat
		case len(g.old) == 0:
			format = newFormat
		}
		values := []string{"%%", "%", "%<", fill("old", g.old, x), "%>", fill("new", g.new, y), "%=", fill("unchanged", g.old, x)}
		d.Print(strings.NewReplacer(values...).Replace(format))
		x, y = x+len(g.old), y+len(g.new)
	}
}
