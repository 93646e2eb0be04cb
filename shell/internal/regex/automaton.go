package regex

import (
	"context"
	"encoding/binary"
	"slices"
	"unicode/utf8"
)

// A link is a transition: the offset of a state's row in the table, and flags.
type link uint32

const (
	linkIdle    link = 1 << (28 + iota) // no match is under way: skip to a byte that can start one
	linkMatched                         // a match ended just before the character
	linkDead                            // no further match is possible
	linkUnknown                         // not worked out yet
	linkRow     = linkIdle - 1
)

const (
	maxCacheBytes = 32 << 20
	endOfText     = rune(-1)
	// boundary parts the threads of a state that started at different positions.
	boundary = int32(-1)
)

// A state is a set of places in the program, the preferred ones first.
type state struct {
	threads []int32
	behind  side // the character just consumed
	seeking bool // a match may still start here or later
}

// An automaton is a deterministic form of a program, built as the text demands. It takes
// a back-reference or an atomic group for any text, and a look-around for true.
type automaton struct {
	alphabet
	ctx     context.Context
	program *program
	longest bool
	first   *[256]bool // set if few bytes can start a match

	// Bytes that the program cannot tell apart share a column. After theirs come one
	// for the end of the text and one, always unknown, for bytes of wide characters.
	column    [256]uint16
	endColumn link
	stride    int

	table  []link
	wide   map[wideKey]link
	states []state
	rows   map[string]link
	starts [4]link
	size   int

	// Scratch space for step.
	reached, queued []uint32
	round           uint32
	pending, next   []int32
	key             []byte
}

type wideKey struct {
	row link
	c   rune
}

func newAutomaton(p *program, opts Options, backward bool) *automaton {
	a := &automaton{
		alphabet: alphabetOf(opts), ctx: opts.Ctx, program: p, longest: backward || opts.longest(),
		reached: make([]uint32, len(p.code)), queued: make([]uint32, len(p.code)),
	}
	a.assignColumns()
	if first := p.firstBytes(); first != nil && !p.anchored {
		total := 0
		for b := range utf8.RuneSelf {
			if first[b] {
				total += frequency(byte(b))
			}
		}
		if total < 120 {
			a.first = first
		}
	}
	a.reset()
	return a
}

func (a *automaton) assignColumns() {
	var words, newline byteSet
	for b := range byte(utf8.RuneSelf) {
		if isWord(rune(b)) {
			words.add(b)
		}
	}
	newline.add('\n')
	sets := map[byteSet]bool{words: true, newline: true}
	for i := range a.program.code {
		if set := a.program.code[i].set; set != nil {
			sets[set.bytes] = true
		}
	}
	narrow, columns := a.column[:], uint16(1)
	if !a.bytewise {
		narrow = narrow[:utf8.RuneSelf]
	}
	for set := range sets {
		var renumbered [2 * 256]uint16
		columns = 0
		for b, old := range narrow {
			slot := &renumbered[2*old]
			if set.has(byte(b)) {
				slot = &renumbered[2*old+1]
			}
			if *slot == 0 {
				columns++
				*slot = columns
			}
			narrow[b] = *slot - 1
		}
	}
	for b := len(narrow); b < len(a.column); b++ {
		a.column[b] = columns + 1
	}
	a.endColumn, a.stride = link(columns), int(columns)+2
}

func (a *automaton) reset() {
	a.table, a.states, a.size = a.table[:0], nil, 0
	a.rows, a.wide = map[string]link{}, map[wideKey]link{}
	a.starts = [4]link{linkUnknown, linkUnknown, linkUnknown, linkUnknown}
}

// row returns the row of a state, and adds the state if it is new.
func (a *automaton) row(s state) link {
	if !a.program.hasAsserts {
		s.behind = sideOther
	}
	a.key = append(a.key[:0], byte(s.behind))
	if s.seeking {
		a.key[0] |= 0x80
	}
	for _, pc := range s.threads {
		a.key = binary.LittleEndian.AppendUint32(a.key, uint32(pc))
	}
	row, known := a.rows[string(a.key)]
	if !known {
		row = link(len(a.table))
		s.threads = slices.Clone(s.threads)
		a.rows[string(a.key)], a.states = row, append(a.states, s)
		for range a.stride {
			a.table = append(a.table, linkUnknown)
		}
		a.size += 4*a.stride + 2*len(a.key) + 96
	}
	return row
}

func (a *automaton) start(behind side) link {
	if a.starts[behind] == linkUnknown {
		s := state{behind: behind, seeking: true}
		if a.program.anchored {
			s = state{behind: behind, threads: []int32{a.program.start}}
		}
		a.starts[behind] = a.row(s)
	}
	return a.starts[behind]
}

func (a *automaton) startAt(text []byte, at int) link {
	if !a.program.hasAsserts {
		return a.start(sideOther)
	}
	return a.start(a.before(text, at))
}

// follow returns the transition on c, and works it out if need be. That may empty the
// cache, after which only the result is a valid row.
func (a *automaton) follow(row link, c rune) (link, error) {
	column := a.endColumn
	isWide := c >= utf8.RuneSelf && !a.bytewise
	if isWide {
		if next, known := a.wide[wideKey{row, c}]; known {
			return next, nil
		}
	} else if c != endOfText {
		column = link(a.column[byte(c)])
	}
	if !isWide && a.table[row+column] != linkUnknown {
		return a.table[row+column], nil
	}
	if err := a.ctx.Err(); err != nil {
		return 0, err
	}
	from := a.states[int(row)/a.stride]
	if a.size > maxCacheBytes {
		a.reset()
		row = a.row(from)
	}
	next := a.step(from, c)
	if isWide {
		a.wide[wideKey{row, c}] = next
		a.size += 32
	} else {
		a.table[row+column] = next
	}
	return next, nil
}

func (a *automaton) step(from state, c rune) link {
	ahead := sideEdge
	if c != endOfText {
		ahead = a.sideOf(c)
	}
	before, after := from.behind, ahead
	if a.program.reversed {
		before, after = after, before
	}
	if a.round++; a.round == 0 {
		clear(a.reached)
		clear(a.queued)
		a.round++
	}
	a.next = a.next[:0]
	matched := false
	for _, pc := range from.threads {
		// A match rules out all that started later, and in Perl all that is less preferred.
		if matched && (pc == boundary || !a.longest) {
			break
		}
		if pc == boundary {
			a.endGroup()
		} else if a.advance(pc, c, before, after) {
			matched = true
		}
	}
	if from.seeking && !matched {
		matched = a.advance(a.program.start, c, before, after)
	}
	a.endGroup()

	to := state{threads: a.next, behind: ahead, seeking: from.seeking && !matched}
	var flags link
	if matched {
		flags = linkMatched
	}
	switch {
	case len(to.threads) > 0:
	case !to.seeking:
		return flags | linkDead
	case a.first != nil:
		flags |= linkIdle
	}
	return flags | a.row(to)
}

// endGroup closes the threads that started at one position. Their order does not matter
// to the longest match, and sorting them makes for fewer states.
func (a *automaton) endGroup() {
	start := len(a.next)
	for start > 0 && a.next[start-1] != boundary {
		start--
	}
	if start == len(a.next) {
		return
	}
	if a.longest {
		slices.Sort(a.next[start:])
	}
	a.next = append(a.next, boundary)
}

// advance queues where the thread at pc can be after c, and reports whether it can match before c.
func (a *automaton) advance(pc int32, c rune, before, after side) (matched bool) {
	a.pending = append(a.pending[:0], pc)
	for len(a.pending) > 0 {
		pc, a.pending = a.pending[len(a.pending)-1], a.pending[:len(a.pending)-1]
		if a.reached[pc] == a.round {
			continue
		}
		a.reached[pc] = a.round
		switch in := &a.program.code[pc]; in.op {
		case opMatch:
			if matched = true; !a.longest {
				return true
			}
		case opFail:
		case opChar:
			if c != endOfText && in.set.has(c) {
				a.queue(in.next)
			}
		case opSplit, opProgress:
			a.pending = append(a.pending, in.other, in.next)
		case opAssert:
			if assertion(in.arg).holds(before, after) {
				a.pending = append(a.pending, in.next)
			}
		case opBackref, opAtomic:
			a.queue(pc)
			a.pending = append(a.pending, in.next)
		default:
			a.pending = append(a.pending, in.next)
		}
	}
	return matched
}

func (a *automaton) queue(pc int32) {
	if a.queued[pc] != a.round {
		a.queued[pc] = a.round
		a.next = append(a.next, pc)
	}
}
