package screen

import (
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/mirage-mount/mirage-mount/internal/base/safetext"
)

// The sixteen colours follow the terminal's own theme.
var (
	plain   = lipgloss.NewStyle()
	bold    = plain.Bold(true)
	faint   = plain.Faint(true)
	chosen  = plain.Reverse(true)
	added   = plain.Foreground(lipgloss.Green).Bold(true)
	removed = plain.Foreground(lipgloss.Red).Bold(true)
	changed = plain.Foreground(lipgloss.Yellow).Bold(true)
	heading = plain.Foreground(lipgloss.Cyan)
)

// visible returns one line of somebody's text as it will be shown.
func visible(line string) string { return safetext.Line(strings.ReplaceAll(line, "\t", "    ")) }

// wrap breaks plain text into rows, of which there is always one.
func wrap(text string, width int) []string {
	if len(text) <= width {
		return []string{text}
	}
	return strings.Split(ansi.Hardwrap(text, max(width, 2), true), "\n")
}

// wrapWords is wrap that breaks after a space where it can. It drops no space, as a library's would.
func wrapWords(text string, width int) (rows []string) {
	row := ""
	for word := range strings.SplitAfterSeq(text, " ") {
		if row != "" && ansi.StringWidth(row+word) > width {
			rows, row = append(rows, row), ""
		}
		pieces := wrap(row+word, width)
		last := len(pieces) - 1
		rows, row = append(rows, pieces[:last]...), pieces[last]
	}
	return append(rows, row)
}

// fit makes a row exactly so wide.
func fit(row string, width int) string {
	row = ansi.Truncate(row, max(width, 0), "…")
	return row + strings.Repeat(" ", max(width-ansi.StringWidth(row), 0))
}

// tail shortens a path at its start, since its end says most.
func tail(text string, width int) string {
	if excess := ansi.StringWidth(text) - width; excess > 0 {
		return ansi.TruncateLeft(text, excess+1, "…")
	}
	return text
}

// spread puts left and right at the two ends of a row.
func spread(left, right string, width int) string {
	return fit(left, width-ansi.StringWidth(right)-1) + " " + right
}

// A window is the part of some rows that is on show.
type window struct{ top, height, rows int }

// scroll takes a key, and reports whether it is one that scrolls.
func (w *window) scroll(key string) bool {
	page := max(w.height-1, 1)
	by, ok := map[string]int{"j": 1, "k": -1, "pgdown": page, "space": page, "pgup": -page, "b": -page, "end": w.rows, "home": -w.rows}[key]
	w.top += by
	w.resize(w.height, w.rows)
	return ok
}

func (w *window) resize(height, rows int) {
	w.height, w.rows = height, rows
	w.top = max(min(w.top, rows-height), 0)
}

func (w window) below() int { return max(w.rows-w.top-w.height, 0) }
