package screen

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
	"github.com/mirage-mount/mirage-mount/policy"
)

const (
	contextLines = 3
	// These bound the work on one file, during which the screen takes no key.
	maxDiffed   = 1 << 20
	maxDiffTime = 2 * time.Second
)

// A diffMode is a way to lay a diff out.
type diffMode int

const (
	unified diffMode = iota
	sideBySide
	inContext
	diffModes
)

func (m diffMode) String() string { return [...]string{"unified", "side by side", "context"}[m] }

// A cell is a line of a file, or a remark about it if it has no mark.
type cell struct {
	mark byte // ' ', '-', '+' or '!'
	text string
}

// A row has one cell, or two side by side.
type row []cell

func remark(format string, args ...any) row { return row{{text: fmt.Sprintf(format, args...)}} }

// A hunk is a run of changes with the lines around it.
type hunk struct {
	linediff.Hunk
	lines []cell
}

func (h hunk) without(mark byte) []cell {
	return slices.DeleteFunc(slices.Clone(h.lines), func(c cell) bool { return c.mark == mark })
}

// diffRows lays out what a change does to its file.
func diffRows(change policy.Change, mode diffMode) []row {
	rows := []row{remark("%s %s", change.Kind, visible(change.Path))}
	hunks, why := compare(change)
	if why != "" {
		return append(rows, remark("%s", why))
	}
	for _, h := range hunks {
		switch mode {
		case sideBySide:
			rows = append(append(rows, remark("%s", h.Header())), h.sideBySide()...)
		case inContext:
			rows = append(rows, h.inContext()...)
		default:
			rows = append(append(rows, remark("%s", h.Header())), single(h.lines)...)
		}
		if slices.ContainsFunc(h.lines, func(c cell) bool { return strings.HasSuffix(c.text, noNewline) }) {
			rows = append(rows, remark("%s marks a last line with no line break", noNewline))
		}
	}
	return rows
}

const noNewline = "∎"

// compare returns the hunks of a change, or else why there are none to show.
func compare(change policy.Change) (hunks []hunk, why string) {
	before, after := change.Before, change.After
	sizes := fmt.Sprintf("%d bytes before, %d after", len(before), len(after))
	switch {
	case change.Kind == policy.Added && after == nil:
		return nil, "It would be made. What it will hold is not known."
	case change.Kind == policy.Deleted && before == nil:
		return nil, "It would be removed. What it holds is not shown."
	case change.Kind == policy.Modified && (before == nil || after == nil):
		return nil, "It would be changed, in a way that cannot be shown."
	case max(len(before), len(after)) > maxDiffed:
		return nil, "It is too large to show: " + sizes + "."
	case bytes.IndexByte(before, 0) >= 0 || bytes.IndexByte(after, 0) >= 0:
		return nil, "It is binary: " + sizes + "."
	case len(before)+len(after) == 0:
		return nil, "It is empty."
	case bytes.Equal(before, after):
		return nil, "Its content stays the same."
	}

	oldLines, newLines := linediff.Lines(string(before)), linediff.Lines(string(after))
	ctx, cancel := context.WithTimeout(context.Background(), maxDiffTime)
	defer cancel()
	changes, err := linediff.Compare(ctx, oldLines, newLines, linediff.Options{Context: contextLines})
	if err != nil {
		return nil, "It takes too long to compare: " + sizes + "."
	}
	for _, found := range linediff.Hunks(changes, contextLines, len(oldLines)) {
		h := hunk{Hunk: found}
		for mark, line := range found.Lines(oldLines, newLines) {
			text, ended := strings.CutSuffix(line, "\n")
			if text = visible(text); !ended {
				text += noNewline
			}
			h.lines = append(h.lines, cell{mark, text})
		}
		hunks = append(hunks, h)
	}
	return hunks, ""
}

func single(cells []cell) []row {
	rows := make([]row, len(cells))
	for i, c := range cells {
		rows[i] = row{c}
	}
	return rows
}

// eachBlock visits the hunk as pairs: a line that stays, twice, or the old and the new lines of one change.
func (h hunk) eachBlock(visit func(before, after []cell)) {
	for rest := h.lines; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(c cell) bool { return c.mark == ' ' })
		if end < 0 {
			end = len(rest)
		}
		block := hunk{lines: rest[:max(end, 1)]}
		visit(block.without('+'), block.without('-'))
		rest = rest[len(block.lines):]
	}
}

func (h hunk) sideBySide() (rows []row) {
	h.eachBlock(func(before, after []cell) { rows = append(rows, zip(before, after)...) })
	return rows
}

func zip(left, right []cell) []row {
	rows := make([]row, max(len(left), len(right)))
	for i := range rows {
		rows[i] = row{{mark: ' '}, {mark: ' '}}
		if i < len(left) {
			rows[i][0] = left[i]
		}
		if i < len(right) {
			rows[i][1] = right[i]
		}
	}
	return rows
}

// inContext shows the old lines and then the new, as diff -c does.
func (h hunk) inContext() []row {
	var oldLines, newLines []cell
	h.eachBlock(func(before, after []cell) {
		if len(before) > 0 && len(after) > 0 && before[0].mark != ' ' {
			for _, side := range [][]cell{before, after} {
				for i := range side {
					side[i].mark = '!'
				}
			}
		}
		oldLines, newLines = append(oldLines, before...), append(newLines, after...)
	})
	span := func(s linediff.Span) string { return fmt.Sprintf("%d,%d", min(s.Start+1, s.End), s.End) }
	return slices.Concat(
		[]row{remark("*** %s ****", span(h.Old))}, single(oldLines),
		[]row{remark("--- %s ----", span(h.New))}, single(newLines))
}

// wrapped breaks each row into rows that fit. A row that goes on has the same mark.
func wrapped(rows []row, width int) (fitting []row) {
	pieces := func(c cell, width int) (cells []cell) {
		if c.mark != 0 {
			width -= len("+ ")
		}
		for _, text := range wrap(c.text, width) {
			cells = append(cells, cell{c.mark, text})
		}
		return cells
	}
	for _, r := range rows {
		if len(r) == 1 {
			fitting = append(fitting, single(pieces(r[0], width))...)
		} else {
			fitting = append(fitting, zip(pieces(r[0], halfOf(width)), pieces(r[1], halfOf(width)))...)
		}
	}
	return fitting
}

func halfOf(width int) int { return (width - 1) / 2 }
