package regex

// scanForward returns where the leftmost match from an offset ends, or -1. With
// earliest set it stops at the first position where any match ends.
func (a *automaton) scanForward(text []byte, at int, earliest bool) (end int, err error) {
	if a.first != nil {
		if at = skipTo(a.first, text, at); at == len(text) {
			return -1, nil
		}
	}
	end = -1
	row := a.startAt(text, at)
	for {
		var next link
		at, row, next = run(a.table, &a.column, text, at, row)
		size := 1
		if next == linkUnknown {
			c := endOfText
			if at < len(text) {
				c, size = decode(text[at:], a.bytewise)
			} else {
				next = a.table[row+a.endColumn]
			}
			if next == linkUnknown {
				if next, err = a.follow(row, c); err != nil {
					return -1, err
				}
			}
		}
		if next&linkMatched != 0 {
			if end = at; earliest {
				return end, nil
			}
		}
		if next&linkDead != 0 || at == len(text) {
			return end, nil
		}
		at, row = at+size, next&linkRow
		if next&linkIdle != 0 {
			if at = skipTo(a.first, text, at); at == len(text) {
				return -1, nil
			}
			if a.program.hasAsserts {
				row = a.startAt(text, at)
			}
		}
	}
}

// run follows plain links, and returns the first that has a flag, with its position and
// the row that it leaves. The end of the text counts as unknown.
func run(table []link, column *[256]uint16, text []byte, at int, row link) (int, link, link) {
	for ; at < len(text); at++ {
		next := table[row+link(column[text[at]])]
		if next > linkRow {
			return at, row, next
		}
		row = next
	}
	return at, row, linkUnknown
}

func skipTo(wanted *[256]bool, text []byte, at int) int {
	for ; at+4 <= len(text); at += 4 {
		if four := text[at : at+4]; wanted[four[0]] || wanted[four[1]] || wanted[four[2]] || wanted[four[3]] {
			break
		}
	}
	for at < len(text) && !wanted[text[at]] {
		at++
	}
	return at
}

// scanBackward returns the earliest start, not before from, of a match that ends at end.
func (a *automaton) scanBackward(text []byte, from, end int) (start int, err error) {
	start = -1
	row := a.start(a.after(text, end))
	for at := end; ; {
		next, size := linkUnknown, 1
		if at > 0 {
			next = a.table[row+link(a.column[text[at-1]])]
		}
		if next == linkUnknown {
			c := endOfText
			if at > 0 {
				c, size = decodeLast(text[:at], a.bytewise)
			}
			if next, err = a.follow(row, c); err != nil {
				return -1, err
			}
		}
		if next&linkMatched != 0 {
			start = at
		}
		if at -= size; next&linkDead != 0 || at < from {
			return start, nil
		}
		row = next & linkRow
	}
}
