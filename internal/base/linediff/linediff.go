// Package linediff compares texts line by line, and chooses the same hunks as GNU diff.
//
// Many edit scripts are equally short. Which one people see depends on three steps around
// Myers's algorithm, which the general libraries lack: the common ends are set aside, lines
// that would mislead the search are dropped from it, and each run of changes then slides
// to where it joins its neighbours.
package linediff

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// Lines splits text into lines that keep their newlines.
func Lines(text string) []string { return slices.Collect(strings.Lines(text)) }

// A Span is a range of lines, counted from 0, without its end.
type Span struct{ Start, End int }

// Len returns the number of lines.
func (s Span) Len() int { return s.End - s.Start }

// Of returns the span's part of lines.
func (s Span) Of(lines []string) []string { return lines[s.Start:s.End] }

// A Change replaces old lines by new ones. Either may be empty.
type Change struct {
	Old, New Span
	// Minor, which is the caller's to set, marks a change that makes no hunk by itself.
	Minor bool
}

// Options tunes [Compare].
type Options struct {
	// Key, if set, returns what counts of a line.
	Key func(line string) string
	// Context is how many unchanged lines will be shown. Changes may slide that far.
	Context int
	// Minimal asks for the shortest result, whatever it costs.
	Minimal bool
}

// Compare returns the changes that turn before into after. It fails only if ctx ends.
func Compare(ctx context.Context, before, after []string, opts Options) ([]Change, error) {
	head, tail := commonEnds(before, after, opts.Context)
	classes := map[string]int{}
	a := classify(before[head:len(before)-tail], classes, opts.Key)
	b := classify(after[head:len(after)-tail], classes, opts.Key)
	a.choose(b, len(classes), opts.Minimal)
	b.choose(a, len(classes), opts.Minimal)
	newSearch(ctx, a, b).compare(box{x1: len(a.searched), y1: len(b.searched)}, opts.Minimal)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	a.slide(b)
	b.slide(a)

	var changes []Change
	for x, y := 0, 0; x < len(a.classes) || y < len(b.classes); x, y = x+1, y+1 {
		if xEnd, yEnd := a.runEnd(x), b.runEnd(y); xEnd > x || yEnd > y {
			changes = append(changes, Change{Old: Span{head + x, head + xEnd}, New: Span{head + y, head + yEnd}})
			x, y = xEnd, yEnd
		}
	}
	return changes, nil
}

// commonEnds counts the identical lines at each end, less a margin.
func commonEnds(a, b []string, margin int) (head, tail int) {
	shorter := min(len(a), len(b))
	for head < shorter && a[head] == b[head] {
		head++
	}
	head = max(0, head-margin)
	for tail < shorter-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	return head, max(0, tail-margin)
}

// A Hunk is changes that lie close together, with the unchanged lines around them.
type Hunk struct {
	Old, New Span
	Changes  []Change
}

// Hunks groups changes. The old text has oldLength lines.
func Hunks(changes []Change, context, oldLength int) []Hunk {
	joins := func(previous, next Change) bool {
		gap := next.Old.Start - previous.Old.End
		return gap < context || !next.Minor && gap <= 2*context
	}
	var hunks []Hunk
	for len(changes) > 0 {
		n := 1
		for n < len(changes) && joins(changes[n-1], changes[n]) {
			n++
		}
		group, first, last := changes[:n], changes[0], changes[n-1]
		changes = changes[n:]
		if !slices.ContainsFunc(group, func(c Change) bool { return !c.Minor }) {
			continue
		}
		lead, trail := min(context, first.Old.Start, first.New.Start), min(context, oldLength-last.Old.End)
		hunks = append(hunks, Hunk{
			Old:     Span{first.Old.Start - lead, last.Old.End + trail},
			New:     Span{first.New.Start - lead, last.New.End + trail},
			Changes: group,
		})
	}
	return hunks
}

// Header returns the hunk's "@@ -1,2 +1,3 @@", without a newline.
func (h Hunk) Header() string {
	spell := func(s Span) string {
		switch s.Len() {
		case 0:
			return fmt.Sprintf("%d,0", s.Start)
		case 1:
			return strconv.Itoa(s.End)
		}
		return fmt.Sprintf("%d,%d", s.Start+1, s.Len())
	}
	return "@@ -" + spell(h.Old) + " +" + spell(h.New) + " @@"
}

// Lines yields each line of the hunk with its mark: ' ', '-' or '+'.
func (h Hunk) Lines(before, after []string) iter.Seq2[byte, string] {
	return func(yield func(byte, string) bool) {
		each := func(mark byte, lines []string) bool {
			return !slices.ContainsFunc(lines, func(line string) bool { return !yield(mark, line) })
		}
		at := h.Old.Start
		for _, c := range h.Changes {
			if !each(' ', before[at:c.Old.Start]) || !each('-', c.Old.Of(before)) || !each('+', c.New.Of(after)) {
				return
			}
			at = c.Old.End
		}
		each(' ', before[at:h.Old.End])
	}
}

// NoNewline follows a line that lacks its newline.
const NoNewline = "\n\\ No newline at end of file\n"

// Unified returns the hunks of diff -u, without the two lines that name the files.
func Unified(ctx context.Context, oldText, newText string) (string, error) {
	const margin = 3
	before, after := Lines(oldText), Lines(newText)
	changes, err := Compare(ctx, before, after, Options{Context: margin})
	var b strings.Builder
	for _, hunk := range Hunks(changes, margin, len(before)) {
		b.WriteString(hunk.Header() + "\n")
		for mark, line := range hunk.Lines(before, after) {
			b.WriteByte(mark)
			if b.WriteString(line); !strings.HasSuffix(line, "\n") {
				b.WriteString(NoNewline)
			}
		}
	}
	return b.String(), err
}
