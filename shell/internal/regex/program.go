package regex

const maxProgram = 4 << 20

type opcode uint8

const (
	opMatch    opcode = iota
	opFail            // an empty list of alternatives
	opChar            // consume a member of set
	opSplit           // try next, then other; arg numbers the split
	opSave            // store the position in slot arg
	opProgress        // go to other, out of a loop, if the position is still that in slot arg
	opAssert          // arg is the assertion
	opBackref         // arg is the group; flag folds case
	opLook            // run other and stay in place; flag negates
	opAtomic          // run other and keep only its first match
	opStepBack        // move back by arg characters
)

type instruction struct {
	op               opcode
	flag             bool
	next, other, arg int32
	set              *charSet
}

// A program is a pattern as a graph of instructions. Instruction 0 is the match.
type program struct {
	code       []instruction
	start      int32
	slots      int // two for each group, then one for each loop that may not advance
	splits     int
	anchored   bool
	hasAsserts bool
	reversed   bool
}

// compile builds the program for a tree, or for its mirror image.
func compile(tree *node, groups int, reversed bool) (*program, error) {
	p := &program{code: []instruction{{op: opMatch}}, slots: 2 * (groups + 1), reversed: reversed}
	p.anchored = reversed || tree.anchored()
	if size(tree) > maxProgram {
		return nil, errTooBig
	}
	p.start = p.node(tree, 0)
	return p, nil
}

// size estimates the instructions for n, without overflow.
func size(n *node) int {
	total := 1
	for _, sub := range n.subs {
		total += size(sub)
	}
	if n.kind == nodeRepeat {
		total *= max(n.min+1, n.max)
	}
	return min(total, maxProgram+1)
}

func (p *program) emit(in instruction) int32 {
	p.code = append(p.code, in)
	return int32(len(p.code) - 1)
}

func (p *program) split(first, second int32, swap bool) instruction {
	if swap {
		first, second = second, first
	}
	p.splits++
	return instruction{op: opSplit, next: first, other: second, arg: int32(p.splits - 1)}
}

func (p *program) save(slot int, next int32) int32 {
	return p.emit(instruction{op: opSave, arg: int32(slot), next: next})
}

// node emits n so that it goes on to next, and returns its entry.
func (p *program) node(n *node, next int32) int32 {
	switch n.kind {
	case nodeConcat:
		for i := range n.subs {
			if !p.reversed {
				i = len(n.subs) - 1 - i
			}
			next = p.node(n.subs[i], next)
		}
		return next
	case nodeAlternate:
		if len(n.subs) == 0 {
			return p.emit(instruction{op: opFail})
		}
		entry := p.node(n.subs[len(n.subs)-1], next)
		for i := len(n.subs) - 2; i >= 0; i-- {
			entry = p.emit(p.split(p.node(n.subs[i], next), entry, false))
		}
		return entry
	case nodeChar:
		return p.emit(instruction{op: opChar, set: n.set, next: next})
	case nodeRepeat:
		return p.repeat(n, next)
	case nodeGroup:
		return p.save(2*n.group, p.node(n.subs[0], p.save(2*n.group+1, next)))
	case nodeAssert:
		p.hasAsserts = true
		return p.emit(instruction{op: opAssert, arg: int32(n.assertion), next: next})
	case nodeBackref:
		return p.emit(instruction{op: opBackref, arg: int32(n.group), flag: n.fold, next: next})
	case nodeLook:
		return p.emit(instruction{op: opLook, other: p.node(n.subs[0], 0), flag: n.negated, next: next})
	case nodeAtomic:
		return p.emit(instruction{op: opAtomic, other: p.node(n.subs[0], 0), next: next})
	case nodeStepBack:
		return p.emit(instruction{op: opStepBack, arg: int32(n.min), next: next})
	default: // nodeKeep moves the start of the match.
		return p.save(0, next)
	}
}

func (p *program) repeat(n *node, next int32) int32 {
	sub, entry := n.subs[0], next
	if n.max == unbounded {
		entry = p.emit(instruction{})
		var body int32
		if least, _ := sub.width(); least > 0 {
			body = p.node(sub, entry)
		} else {
			slot := p.slots
			p.slots++
			check := p.emit(instruction{op: opProgress, arg: int32(slot), next: entry, other: next})
			body = p.save(slot, p.node(sub, check))
		}
		p.code[entry] = p.split(body, next, n.lazy)
	}
	for i := n.min; i < n.max; i++ {
		entry = p.emit(p.split(p.node(sub, entry), next, n.lazy))
	}
	for range n.min {
		entry = p.node(sub, entry)
	}
	return entry
}

// firstBytes returns the bytes that a match can start with, or nil if that is not known.
func (p *program) firstBytes() *[256]bool {
	var first [256]bool
	seen := make([]bool, len(p.code))
	for pending := []int32{p.start}; len(pending) > 0; {
		pc := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[pc] {
			continue
		}
		seen[pc] = true
		switch in := &p.code[pc]; in.op {
		case opMatch, opBackref, opAtomic:
			return nil
		case opFail:
		case opChar:
			wide := in.set.mayBeWide()
			for b := range first {
				first[b] = first[b] || in.set.bytes.has(byte(b)) || wide && b >= 0x80
			}
		case opSplit:
			pending = append(pending, in.next, in.other)
		default:
			pending = append(pending, in.next)
		}
	}
	return &first
}
