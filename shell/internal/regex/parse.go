package regex

import (
	"strconv"
	"strings"
)

const (
	maxRepeat  = 32767
	maxNesting = 1000

	errTooBig     = SyntaxError("Regular expression too big")
	errOpenParen  = SyntaxError(`Unmatched ( or \(`)
	errCloseParen = SyntaxError(`Unmatched ) or \)`)
	errOpenBrace  = SyntaxError(`Unmatched \{`)
	errInterval   = SyntaxError(`Invalid content of \{\}`)
	errNoOperand  = SyntaxError("Invalid preceding regular expression")
	errBackref    = SyntaxError("Invalid back reference")
	errBackslash  = SyntaxError("Trailing backslash")
)

// A parser reads patterns into trees. Its methods here are for the POSIX dialects.
type parser struct {
	opts    Options
	rest    string
	depth   int
	flags   flags
	groups  int
	base    int // the groups of earlier patterns
	closed  map[int]bool
	names   map[string]int
	inexact bool
	chars   map[charKey]*node

	highestBackref int
}

// flags are the modes that a Perl pattern can switch as it goes.
type flags struct{ fold, multiline, dotAll, spaced, lazy bool }

type charKey struct {
	c    rune
	fold bool
}

func newParser(opts Options) *parser {
	return &parser{opts: opts, closed: map[int]bool{}, names: map[string]int{}, chars: map[charKey]*node{}}
}

func (p *parser) parse(pattern string) (*node, error) {
	p.rest, p.base = pattern, p.groups
	p.flags = flags{fold: p.opts.IgnoreCase, multiline: p.opts.Multiline, dotAll: p.opts.longest() && !p.opts.Multiline}
	switch p.opts.Syntax {
	case Fixed:
		return p.text(pattern), nil
	case Perl, Rust, Oniguruma:
		return p.perlPattern()
	}
	return p.alternatives()
}

func (p *parser) eat(prefix string) bool {
	var found bool
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *parser) at(prefix string) bool { return strings.HasPrefix(p.rest, prefix) }

func (p *parser) nextChar() rune {
	c, size := decode(view(p.rest), p.opts.Bytes)
	p.rest = p.rest[size:]
	return c
}

func (p *parser) char(c rune) *node {
	key := charKey{c, p.flags.fold}
	if p.chars[key] == nil {
		n := p.setNode(&charSet{ranges: [][2]rune{{c, c}}, fold: key.fold})
		n.set.only = c
		p.chars[key] = n
	}
	return p.chars[key]
}

func (p *parser) text(text string) *node {
	var chars []*node
	for text != "" {
		c, size := decode(view(text), p.opts.Bytes)
		chars, text = append(chars, p.char(c)), text[size:]
	}
	return concat(chars...)
}

func (p *parser) setNode(set *charSet) *node {
	return &node{kind: nodeChar, set: set.seal(p.opts.Bytes)}
}

func (p *parser) classNode(class func(rune) bool, negated bool) *node {
	return p.setNode(&charSet{classes: []func(rune) bool{class}, negated: negated})
}

func (p *parser) dot() *node {
	set := &charSet{negated: true}
	if !p.flags.dotAll {
		set.addRange('\n', '\n')
	}
	return p.setNode(set)
}

// anchor returns ^ or $, given its meanings without and with the multiline flag.
func (p *parser) anchor(text, line assertion) *node {
	if p.flags.multiline {
		return assert(line)
	}
	return assert(text)
}

func (p *parser) basic() bool   { return p.opts.Syntax == Basic || p.opts.Syntax == Emacs }
func (p *parser) lenient() bool { return p.opts.Syntax == Egrep || p.opts.Syntax == Awk }

// operator returns this dialect's spelling of an operator, given the extended one.
func (p *parser) operator(extended string) string {
	if p.opts.Syntax == Basic || p.opts.Syntax == Emacs && extended != "+" && extended != "?" {
		return `\` + extended
	}
	return extended
}

func (p *parser) alternatives() (*node, error) {
	var branches []*node
	for {
		branch, err := p.branch()
		if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
		if !p.eat(p.operator("|")) {
			return alternate(branches), nil
		}
	}
}

func (p *parser) branch() (*node, error) {
	var items []*node
	bar, closing := p.operator("|"), p.operator(")")
	stacked := 0
	for p.rest != "" && !p.at(bar) && (p.depth == 0 || !p.at(closing)) {
		last := len(items) - 1
		hasOperand := last >= 0 && (items[last].kind != nodeAssert || p.lenient())
		if hasOperand || !p.basic() {
			least, most, found, err := p.repetition()
			switch {
			case err != nil:
				return nil, err
			case found && hasOperand:
				if stacked++; stacked > maxNesting {
					return nil, errTooBig
				}
				items[last] = repeat(items[last], least, most)
				continue
			case found && p.lenient():
				continue
			case found:
				return nil, errNoOperand
			}
		}
		item, err := p.atom(len(items) == 0)
		if err != nil {
			return nil, err
		}
		items, stacked = append(items, item), 0
	}
	return concat(items...), nil
}

func (p *parser) repetition() (least, most int, found bool, err error) {
	switch before := p.rest; {
	case strings.IndexByte(`*+?{\`, p.rest[0]) < 0:
	case p.eat("*"):
		return 0, unbounded, true, nil
	case p.eat(p.operator("+")):
		return 1, unbounded, true, nil
	case p.eat(p.operator("?")):
		return 0, 1, true, nil
	case p.opts.Syntax != Emacs && p.eat(p.operator("{")):
		body, after, closed := strings.Cut(p.rest, p.operator("}"))
		least, most, valid := parseInterval(body)
		switch {
		case p.lenient() && (!closed || !valid):
			p.rest = before
			return 0, 0, false, nil
		case !closed:
			return 0, 0, false, errOpenBrace
		case !valid || most != unbounded && most < least:
			return 0, 0, false, errInterval
		case max(least, most) > maxRepeat:
			return 0, 0, false, errTooBig
		}
		p.rest = after
		return least, most, true, nil
	}
	return 0, 0, false, nil
}

// parseInterval reads "n", "n,", ",m" or "n,m".
func parseInterval(body string) (least, most int, valid bool) {
	low, high, hasComma := strings.Cut(body, ",")
	if body == "" || strings.Trim(low+high, "0123456789") != "" {
		return 0, 0, false
	}
	// An empty bound reads as 0, and one too large as the largest int.
	least, _ = strconv.Atoi(low)
	most, _ = strconv.Atoi(high)
	switch {
	case !hasComma:
		most = least
	case high == "":
		most = unbounded
	}
	return least, most, true
}

func (p *parser) atom(first bool) (*node, error) {
	switch {
	case p.eat(p.operator("(")):
		return p.capture(p.alternatives, p.operator(")"), errOpenParen)
	case !p.lenient() && p.at(p.operator(")")):
		return nil, errCloseParen
	case p.eat("."):
		return p.dot(), nil
	case p.eat("["):
		return p.bracket()
	case (first || !p.basic()) && p.eat("^"):
		return p.anchor(textStart, lineStart), nil
	case p.eat("$"):
		if p.basic() && p.rest != "" && !p.at(`\)`) && !p.at(`\|`) {
			return p.char('$'), nil
		}
		return p.anchor(textEnd, lineEnd), nil
	case p.eat(`\`):
		return p.escape()
	}
	return p.char(p.nextChar()), nil
}

// enclosed reads what follows an opening parenthesis.
func (p *parser) enclosed(body func() (*node, error), closing string, unclosed error) (*node, error) {
	if p.depth++; p.depth > maxNesting {
		return nil, errTooBig
	}
	outer := p.flags
	sub, err := body()
	if err == nil && !p.eat(closing) {
		err = unclosed
	}
	p.depth, p.flags = p.depth-1, outer
	return sub, err
}

func (p *parser) capture(body func() (*node, error), closing string, unclosed error) (*node, error) {
	p.groups++
	group := p.groups
	sub, err := p.enclosed(body, closing, unclosed)
	p.closed[group] = true
	return &node{kind: nodeGroup, group: group, subs: []*node{sub}}, err
}

func (p *parser) backref(group int) *node {
	p.inexact = true
	p.highestBackref = max(p.highestBackref, group)
	return &node{kind: nodeBackref, group: group, fold: p.flags.fold}
}

func (p *parser) escape() (*node, error) {
	if p.rest == "" {
		return nil, errBackslash
	}
	if p.opts.Syntax == Awk {
		if c, ok := p.awkEscape(); ok {
			return p.char(c), nil
		}
		if p.eat("y") {
			return assert(wordEdge), nil
		}
	}
	c := p.nextChar()
	switch c {
	case 'w', 'W':
		return p.classNode(isWord, c == 'W'), nil
	case 's', 'S':
		return p.classNode(isSpace, c == 'S'), nil
	case 'b':
		return assert(wordEdge), nil
	case 'B':
		return assert(notWordEdge), nil
	case '<':
		return assert(wordStart), nil
	case '>':
		return assert(wordEnd), nil
	case '`':
		return assert(textStart), nil
	case '\'':
		return assert(textEnd), nil
	}
	if '1' <= c && c <= '9' && p.opts.Syntax != Awk {
		group := p.base + int(c-'0')
		if !p.closed[group] {
			return nil, errBackref
		}
		return p.backref(group), nil
	}
	return p.char(c), nil
}

// awkEscape reads a C escape, after its backslash.
func (p *parser) awkEscape() (c rune, ok bool) {
	if i := strings.IndexByte("abtnvfr", p.rest[0]); i >= 0 {
		p.rest = p.rest[1:]
		return '\a' + rune(i), true
	}
	if len(p.rest) > 1 && isHex(rune(p.rest[1])) && p.eat("x") {
		c, ok = p.number(16, 2)
	} else {
		c, ok = p.number(8, 3)
	}
	return byteChar(byte(c)), ok
}

// number reads up to limit digits.
func (p *parser) number(base, limit int) (value rune, ok bool) {
	for ; limit > 0 && p.rest != ""; limit-- {
		digit, err := strconv.ParseUint(p.rest[:1], base, 8)
		if err != nil {
			break
		}
		value, ok, p.rest = value*rune(base)+rune(digit), true, p.rest[1:]
	}
	return value, ok
}
