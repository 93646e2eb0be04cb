package diff

import (
	"slices"
	"strings"
)

const contextRule = "***************"

func (r *patchParser) atContextHunk() bool {
	return strings.HasPrefix(r.peek(0), contextRule) && strings.HasPrefix(r.peek(1), "*** ")
}

// readContextNames reads the headers again, since "---" names the new file in a context diff.
func (p *filePatch) readContextNames() {
	p.names, p.lacks = [2]string{}, [2]bool{}
	for _, line := range p.preamble {
		for side, prefix := range []string{"*** ", "--- "} {
			if rest, found := strings.CutPrefix(line, prefix); found {
				p.readName(side, strings.TrimRight(rest, "\r\n"))
			}
		}
	}
}

// contextHunk reads the old lines and then the new ones. A side without changes is left out.
func (r *patchParser) contextHunk() (h hunk, err error) {
	h.heading = strings.TrimSuffix(strings.TrimLeft(r.peek(0), "*"), "\n")
	r.at++
	var sides [2]hunk
	var firsts [2]int
	for side, fill := range []string{"*", "-"} {
		text, found := strings.CutPrefix(r.peek(0), strings.Repeat(fill, 3)+" ")
		first, last, _, ok := parseNumbers(strings.TrimRight(text, fill+" \r\n"))
		if !found || !ok {
			return h, r.malformed()
		}
		r.at++
		firsts[side] = first
		if err := r.contextSide(&sides[side], "-+"[side], max(first, last)-first+1); err != nil {
			return h, err
		}
	}
	var agree bool
	if h.lines, agree = interleave(sides[0].lines, sides[1].lines); !agree {
		return h, r.malformed()
	}
	for side, first := range firsts {
		h.starts[side] = max(0, first-min(len(h.side(side)), 1))
	}
	return h, nil
}

// contextSide reads count lines, or none, and gives each changed one the side's mark.
func (r *patchParser) contextSide(h *hunk, mark byte, count int) error {
	for range count {
		line := r.peek(0)
		if line == "\n" && len(h.lines) > 0 {
			line = "  \n" // Editors and mail drop the spaces before an empty line.
		}
		switch {
		case strings.HasPrefix(line, "  "):
			r.take(h, ' ', line[2:])
		case strings.HasPrefix(line, "! "), strings.HasPrefix(line, string(mark)+" "):
			r.take(h, mark, line[2:])
		case len(h.lines) == 0:
			return nil
		default:
			return r.malformed()
		}
	}
	return nil
}

// interleave merges the sides in the order of a unified diff, if they have the same context.
func interleave(before, after []markedLine) (lines []markedLine, agree bool) {
	if len(before) == 0 || len(after) == 0 {
		return slices.Concat(before, after), len(before)+len(after) > 0
	}
	for len(before)+len(after) > 0 {
		switch {
		case len(before) > 0 && before[0].mark != ' ':
			lines, before = append(lines, before[0]), before[1:]
		case len(after) > 0 && after[0].mark != ' ':
			lines, after = append(lines, after[0]), after[1:]
		case len(before) == 0 || len(after) == 0 || before[0] != after[0]:
			return nil, false
		default:
			lines, before, after = append(lines, before[0]), before[1:], after[1:]
		}
	}
	return lines, true
}
