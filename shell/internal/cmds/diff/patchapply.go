package diff

import (
	"context"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/internal/base/linediff"
)

// An editor applies hunks, in order, to the lines of one file.
type editor struct {
	ctx   context.Context
	input []string
	equal func(a, b string) bool

	output []string
	// copied counts the input lines that are dealt with.
	copied int
	// drift is how far from its stated place the last hunk was found, and growth how many
	// lines the hunks have added.
	drift, growth int
}

// margins counts the unchanged lines at the start and the end of a hunk.
func (h hunk) margins() (lead, trail int) {
	for lead < len(h.lines) && h.lines[lead].mark == ' ' {
		lead++
	}
	for trail < len(h.lines)-lead && h.lines[len(h.lines)-1-trail].mark == ' ' {
		trail++
	}
	return lead, trail
}

// locate finds the nearest place where a hunk fits, if up to fuzz lines of context at each
// end are disregarded. A hunk with less context at one end must touch that end of the file.
func (e *editor) locate(h hunk, fuzz int) (at int, ok bool) {
	old := h.side(0)
	guess := h.starts[0] + e.drift
	if len(old) == 0 {
		return max(guess, e.copied), true
	}
	lead, trail := h.margins()
	skipLead, skipTrail := fuzz+lead-max(lead, trail), fuzz+trail-max(lead, trail)
	if fuzz > max(lead, trail) {
		return 0, false
	}
	wanted := old[max(0, skipLead) : len(old)-max(0, skipTrail)]
	fits := func(at int) bool {
		from := at + max(0, skipLead)
		return at >= 0 && at+lead >= e.copied && from+len(wanted) <= len(e.input) &&
			slices.EqualFunc(wanted, e.input[from:from+len(wanted)], e.equal)
	}
	switch {
	case skipLead < 0 && h.starts[0] == 0:
		return 0, fits(0)
	case skipTrail < 0:
		return len(e.input) - len(old), fits(len(e.input) - len(old))
	}
	guess = min(max(guess, 0), len(e.input))
	for distance := 0; distance <= len(e.input) && e.ctx.Err() == nil; distance++ {
		for _, at := range [...]int{guess + distance, guess - distance} {
			if fits(at) {
				return at, true
			}
		}
	}
	return 0, false
}

// apply keeps the file's own version of each line of context.
func (e *editor) apply(h hunk, at int) {
	e.drift = at - h.starts[0]
	for _, line := range h.lines {
		if line.mark != ' ' {
			e.copyTo(at)
		}
		switch line.mark {
		case '+':
			e.output, e.growth = append(e.output, line.text), e.growth+1
		case '-':
			e.copied, e.growth, at = e.copied+1, e.growth-1, at+1
		default:
			at++
		}
	}
}

func (e *editor) copyTo(end int) {
	if end = min(end, len(e.input)); end > e.copied {
		e.output, e.copied = append(e.output, e.input[e.copied:end]...), end
	}
}

func (e *editor) result() string {
	e.copyTo(len(e.input))
	var b strings.Builder
	for i, line := range e.output {
		if b.WriteString(line); i < len(e.output)-1 && !strings.HasSuffix(line, "\n") {
			b.WriteByte('\n')
		}
	}
	return b.String()
}

// unified spells a hunk for a file of rejects.
func (h hunk) unified(shift int) string {
	span := func(side int) linediff.Span {
		return linediff.Span{Start: h.starts[side] + shift, End: h.starts[side] + shift + len(h.side(side))}
	}
	var b strings.Builder
	b.WriteString(linediff.Hunk{Old: span(0), New: span(1)}.Header() + h.heading + "\n")
	for _, line := range h.lines {
		b.WriteByte(line.mark)
		if b.WriteString(line.text); !strings.HasSuffix(line.text, "\n") {
			b.WriteString(linediff.NoNewline)
		}
	}
	return b.String()
}
