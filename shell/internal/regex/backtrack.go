package regex

import (
	"bytes"
	"context"
	"slices"
)

const (
	maxChoices     = 100 << 20 // taken back in one search
	maxFrames      = 16 << 20
	maxVisitedBits = 1 << 30
	checkInterval  = 1 << 16
)

// A frame is a choice to come back to or, if pc is negative, the old value of slot ^pc.
type frame struct {
	pc int32
	at int
}

// A backtracker tries the paths through a program in order of preference.
type backtracker struct {
	alphabet
	ctx     context.Context
	program *program
	first   *[256]bool
	longest bool

	text        []byte
	slots, best []int
	stack       []frame
	choices     int
	err         error

	// When the match is known, only a path to its end counts, and no split is tried
	// twice at one position.
	known      bool
	start, end int
	visited    []uint64
}

func newBacktracker(p *program, groups int, opts Options) *backtracker {
	return &backtracker{
		alphabet: alphabetOf(opts), ctx: opts.Ctx, program: p, first: p.firstBytes(), longest: opts.longest(),
		slots: make([]int, p.slots), best: make([]int, 2*(groups+1)),
	}
}

// groupsWithin returns the groups of the match at text[start:end].
func (b *backtracker) groupsWithin(text []byte, start, end int) ([]int, error) {
	if len(b.best) == 2 {
		b.best[0], b.best[1] = start, end
		return b.best, nil
	}
	bits := b.program.splits * (end - start + 1)
	if bits > maxVisitedBits {
		return nil, ErrTooCostly
	}
	b.visited = slices.Grow(b.visited[:0], bits/64+1)[:bits/64+1]
	clear(b.visited)
	b.text, b.known, b.start, b.end, b.choices, b.err = text, true, start, end, 0, nil
	if !b.attempt(start, false) {
		return nil, b.err
	}
	return b.best, nil
}

// search returns the groups of the first match from an offset, or nil.
func (b *backtracker) search(text []byte, at int) ([]int, error) {
	b.text, b.known, b.end, b.choices, b.err = text, false, len(text), 0, nil
	for {
		if b.first != nil {
			at = skipTo(b.first, text, at)
		}
		if b.attempt(at, b.longest) {
			return b.best, nil
		}
		if b.err != nil || at == len(text) || b.program.anchored {
			return nil, b.err
		}
		_, size := decode(text[at:], b.bytewise)
		at += size
	}
}

// attempt looks for a match that starts at one position, and leaves it in b.best.
func (b *backtracker) attempt(at int, longest bool) bool {
	for i := range b.slots {
		b.slots[i] = -1
	}
	b.slots[0], b.best[1] = at, -1
	b.stack = append(b.stack[:0], frame{b.program.start, at})
	for {
		end := b.resume(0)
		if end < 0 {
			return b.best[1] >= 0 && b.err == nil
		}
		if end > b.best[1] && (!b.known || end == b.end) {
			copy(b.best, b.slots)
			if b.best[1] = end; !longest || end == b.end {
				return true
			}
		}
	}
}

// resume takes up the choices above base until one leads to a match, and returns its end or -1.
func (b *backtracker) resume(base int) int {
	for len(b.stack) > base && b.err == nil {
		top := b.stack[len(b.stack)-1]
		b.stack = b.stack[:len(b.stack)-1]
		if top.pc < 0 {
			b.slots[^top.pc] = top.at
			continue
		}
		if b.choices++; b.choices%checkInterval == 0 {
			if b.err = b.ctx.Err(); b.choices > maxChoices && !b.known {
				b.err = ErrTooCostly
			}
		}
		if end := b.follow(top.pc, top.at); end >= 0 {
			return end
		}
	}
	return -1
}

// follow takes the preferred way at each split, and returns the end of a match or -1.
func (b *backtracker) follow(pc int32, at int) int {
	for at >= 0 {
		in := &b.program.code[pc]
		pc = in.next
		switch in.op {
		case opMatch:
			return at
		case opFail:
			return -1
		case opChar:
			at = b.consume(in.set, at)
		case opSplit:
			if b.known && !b.visit(in.arg, at) {
				return -1
			}
			if len(b.stack) > maxFrames {
				b.err = ErrTooCostly
				return -1
			}
			b.stack = append(b.stack, frame{in.other, at})
		case opSave:
			b.stack = append(b.stack, frame{^in.arg, b.slots[in.arg]})
			b.slots[in.arg] = at
		case opProgress:
			if b.slots[in.arg] == at {
				pc = in.other
			}
		case opAssert:
			if !assertion(in.arg).holds(b.before(b.text, at), b.after(b.text, at)) {
				return -1
			}
		case opBackref:
			at = b.repeatGroup(in, at)
		case opLook:
			if (b.once(in.other, at) >= 0) == in.flag {
				return -1
			}
		case opAtomic:
			at = b.once(in.other, at)
		case opStepBack:
			at = b.stepBack(int(in.arg), at)
		}
	}
	return -1
}

func (b *backtracker) consume(set *charSet, at int) int {
	if at < b.end {
		if c, size := decode(b.text[at:], b.bytewise); set.has(c) {
			return at + size
		}
	}
	return -1
}

// visit reports whether a split is met at this position for the first time.
func (b *backtracker) visit(split int32, at int) bool {
	bit := uint((at-b.start)*b.program.splits + int(split))
	word, mask := &b.visited[bit/64], uint64(1)<<(bit%64)
	fresh := *word&mask == 0
	*word |= mask
	return fresh
}

func (b *backtracker) repeatGroup(in *instruction, at int) int {
	start, end := b.slots[2*in.arg], b.slots[2*in.arg+1]
	if start < 0 || end < start || at+end-start > len(b.text) {
		return -1
	}
	group, here := b.text[start:end], b.text[at:at+end-start]
	if bytes.Equal(group, here) || in.flag && bytes.EqualFold(group, here) {
		return at + len(group)
	}
	return -1
}

// once runs a part of the program to its first match, and drops its other choices.
func (b *backtracker) once(pc int32, at int) int {
	base := len(b.stack)
	b.stack = append(b.stack, frame{pc, at})
	end := b.resume(base)
	undo := slices.DeleteFunc(b.stack[base:], func(f frame) bool { return f.pc >= 0 })
	b.stack = b.stack[:base+len(undo)]
	return end
}

func (b *backtracker) stepBack(chars, at int) int {
	for range chars {
		if at == 0 {
			return -1
		}
		_, size := decodeLast(b.text[:at], b.bytewise)
		at -= size
	}
	return at
}
