package diff

import (
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/cmds/job"
)

// columns lays two files out side by side.
type columns struct {
	*differ
	// half is the width of each column, and second where the right one starts.
	half, second int
	spacesOnly   bool
}

func (d *differ) printSideBySide(p *pair) {
	const gutter = 3
	c := columns{differ: d, spacesOnly: d.Flags.Has("t")}
	stop := tabWidth
	if c.spacesOnly {
		stop = 1
	}
	c.second = (d.width + stop + gutter) / (2 * stop) * stop
	if c.half = max(0, min(c.second-gutter, d.width-c.second)); c.half == 0 {
		c.second = d.width
	}
	for _, g := range p.groups() {
		switch {
		case g.changed:
			c.rows(g.old, g.new, "<|>")
		case d.Flags.Has("suppress-common-lines"):
		case d.Flags.Has("left-column"):
			c.rows(g.old, nil, "( )")
		default:
			c.rows(g.old, g.new, "( )")
		}
	}
}

// rows is given the marks for a line on the left alone, on both sides, and on the right alone.
func (c columns) rows(left, right []string, marks string) {
	for i := range max(len(left), len(right)) {
		switch {
		case i >= len(right):
			c.row(left[i], marks[0], "")
		case i >= len(left):
			c.row("", marks[2], right[i])
		default:
			c.row(left[i], marks[1], right[i])
		}
	}
}

func (c columns) row(left string, mark byte, right string) {
	left, leftEnds := strings.CutSuffix(left, "\n")
	right, rightEnds := strings.CutSuffix(right, "\n")
	text, column := c.clip(left)
	if mark == '|' && !rightEnds && leftEnds {
		mark = '/'
	} else if mark == '|' && rightEnds && !leftEnds {
		mark = '\\'
	}
	if mark != ' ' {
		middle := (c.half + c.second - 1) / 2
		text, column = text+c.gap(column, middle)+string(rune(mark)), middle+1
	}
	if right != "" {
		clipped, _ := c.clip(right)
		text += c.gap(column, c.second) + clipped
	}
	if leftEnds || rightEnds {
		text += "\n"
	}
	c.paint(map[byte]string{'<': removed, '>': added}[mark], text)
}

func (c columns) gap(from, to int) string {
	tabs := to/tabWidth - from/tabWidth
	if c.spacesOnly || tabs <= 0 {
		return strings.Repeat(" ", max(0, to-from))
	}
	return strings.Repeat("\t", tabs) + strings.Repeat(" ", to%tabWidth)
}

// clip returns as much of a line as fits in a column, and its width.
func (c columns) clip(line string) (string, int) {
	if c.spacesOnly {
		line = expandTabs(line)
	}
	column := 0
	for i, r := range line {
		next := column + job.RuneWidth(r)
		if r == '\t' {
			next = column + tabWidth - column%tabWidth
		}
		if next > c.half || r == '\t' && next == c.half {
			return line[:i], column
		}
		column = next
	}
	return line, column
}
