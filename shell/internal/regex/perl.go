package regex

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	errPerlOpenParen = SyntaxError("missing closing parenthesis")
	errPerlNoOperand = SyntaxError("quantifier does not follow a repeatable item")
	errPerlBackref   = SyntaxError("reference to non-existent subpattern")
)

func (p *parser) perlPattern() (*node, error) {
	tree, err := p.perlAlternatives()
	switch {
	case err != nil:
		return nil, err
	case p.rest != "":
		return nil, SyntaxError("unmatched closing parenthesis")
	case p.highestBackref > p.groups:
		return nil, errPerlBackref
	case p.inexact && p.opts.Syntax == Rust:
		return nil, SyntaxError("look-around and backreferences are not supported without --pcre2")
	}
	return tree, nil
}

func (p *parser) perlAlternatives() (*node, error) {
	var branches, items []*node
	for {
		p.skipSpacing()
		if p.rest == "" || p.at(")") {
			return alternate(append(branches, concat(items...))), nil
		}
		if p.eat("|") {
			branches, items = append(branches, concat(items...)), nil
			continue
		}
		if p.eat(`\Q`) {
			var quoted string
			quoted, p.rest, _ = strings.Cut(p.rest, `\E`)
			// A quantifier that follows takes only the last character.
			_, size := utf8.DecodeLastRuneInString(quoted)
			items = append(items, p.text(quoted[:len(quoted)-size]))
			p.rest = QuoteMeta(quoted[len(quoted)-size:]) + p.rest
			continue
		}
		item, err := p.perlAtom()
		if err == nil {
			item, err = p.perlQuantified(item)
		}
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
}

func (p *parser) skipSpacing() {
	for p.flags.spaced {
		p.rest = strings.TrimLeft(p.rest, " \t\n\r\f\v")
		if !p.eat("#") {
			return
		}
		_, p.rest, _ = strings.Cut(p.rest, "\n")
	}
}

func (p *parser) perlQuantifier() (least, most int, found bool) {
	switch {
	case p.eat("*"):
		return 0, unbounded, true
	case p.eat("+"):
		return 1, unbounded, true
	case p.eat("?"):
		return 0, 1, true
	case p.at("{") && !p.at("{,"):
		body, after, closed := strings.Cut(p.rest[1:], "}")
		if least, most, valid := parseInterval(body); valid && closed {
			p.rest = after
			return least, most, true
		}
	}
	return 0, 0, false
}

func (p *parser) perlQuantified(item *node) (*node, error) {
	p.skipSpacing()
	least, most, found := p.perlQuantifier()
	switch {
	case !found:
		return item, nil
	case max(least, most) > maxRepeat:
		return nil, SyntaxError("number too big in {} quantifier")
	case most != unbounded && most < least:
		return nil, SyntaxError("numbers out of order in {} quantifier")
	}
	item = repeat(item, least, most)
	if p.eat("+") {
		p.inexact = true
		return &node{kind: nodeAtomic, subs: []*node{item}}, nil
	}
	item.lazy = p.eat("?") != p.flags.lazy
	return item, nil
}

func (p *parser) perlAtom() (*node, error) {
	if _, _, found := p.perlQuantifier(); found {
		return nil, errPerlNoOperand
	}
	switch {
	case p.eat("(?"):
		return p.perlExtension()
	case p.at("(*"):
		return nil, SyntaxError("(*VERB) is not supported")
	case p.eat("("):
		return p.capture(p.perlAlternatives, ")", errPerlOpenParen)
	case p.eat("."):
		return p.dot(), nil
	case p.eat("["):
		return p.bracket()
	case p.eat("^"):
		return p.anchor(textStart, lineStart), nil
	case p.opts.Syntax == Oniguruma && !p.flags.multiline && p.eat("$"):
		return p.endOfLastLine(), nil
	case p.eat("$"):
		return p.anchor(textEnd, lineEnd), nil
	case p.eat(`\`):
		return p.perlEscape()
	case p.opts.Syntax == Rust && p.at("{"):
		return nil, SyntaxError(`repetition quantifier expects a valid decimal; write \{ for a brace`)
	}
	return p.char(p.nextChar()), nil
}

func (p *parser) perlBody() (*node, error) {
	return p.enclosed(p.perlAlternatives, ")", errPerlOpenParen)
}

// perlExtension reads what follows "(?".
func (p *parser) perlExtension() (*node, error) {
	switch {
	case p.eat("#"):
		var closed bool
		if _, p.rest, closed = strings.Cut(p.rest, ")"); !closed {
			return nil, errPerlOpenParen
		}
		return concat(), nil
	case p.eat(">"):
		p.inexact = true
		sub, err := p.perlBody()
		return &node{kind: nodeAtomic, subs: []*node{sub}}, err
	case p.at("="), p.at("!"), p.at("<="), p.at("<!"):
		return p.lookAround()
	case p.eat("P<"), p.eat("<"):
		return p.namedGroup(">")
	case p.eat("'"):
		return p.namedGroup("'")
	case p.eat("P="):
		return p.namedBackref(")")
	}
	return p.flagGroup()
}

func (p *parser) lookAround() (*node, error) {
	p.inexact = true
	behind := p.eat("<")
	negated := p.nextChar() == '!'
	sub, err := p.perlBody()
	if err != nil {
		return nil, err
	}
	if behind {
		branches := []*node{sub}
		if sub.kind == nodeAlternate {
			branches = sub.subs
		}
		for i, branch := range branches {
			least, most := branch.width()
			if least != most {
				return nil, SyntaxError("lookbehind assertion is not fixed length")
			}
			branches[i] = concat(&node{kind: nodeStepBack, min: least}, branch)
		}
		sub = alternate(branches)
	}
	return &node{kind: nodeLook, negated: negated, subs: []*node{sub}}, nil
}

func (p *parser) namedGroup(closing string) (*node, error) {
	name, after, closed := strings.Cut(p.rest, closing)
	if !closed || name == "" || strings.TrimFunc(name, isWord) != "" {
		return nil, SyntaxError("syntax error in subpattern name (missing terminator?)")
	}
	p.rest, p.names[name] = after, p.groups+1
	return p.capture(p.perlAlternatives, ")", errPerlOpenParen)
}

func (p *parser) namedBackref(closing string) (*node, error) {
	name, after, closed := strings.Cut(p.rest, closing)
	group, known := p.names[name]
	if !closed || !known {
		return nil, errPerlBackref
	}
	p.rest = after
	return p.backref(group), nil
}

// flagGroup reads "i-s)" or "i-s:pattern)".
func (p *parser) flagGroup() (*node, error) {
	outer, on := p.flags, true
	for p.rest != "" {
		switch c := p.nextChar(); c {
		case 'i':
			p.flags.fold = on
		case 'm':
			p.flags.multiline = on
		case 's':
			p.flags.dotAll = on
		case 'x':
			p.flags.spaced = on
		case 'U':
			p.flags.lazy = on
		case '-':
			on = false
		case ')':
			return concat(), nil
		case ':':
			sub, err := p.perlBody()
			p.flags = outer
			return sub, err
		default:
			return nil, SyntaxError(fmt.Sprintf("(?%c is not supported", c))
		}
	}
	return nil, errPerlOpenParen
}

func (p *parser) perlEscape() (*node, error) {
	switch {
	case p.eat("b"):
		return assert(wordEdge), nil
	case p.eat("B"):
		return assert(notWordEdge), nil
	case p.eat("A"):
		return assert(textStart), nil
	case p.eat("z"):
		return assert(textEnd), nil
	case p.eat("Z"):
		return p.endOfLastLine(), nil
	case p.eat("E"):
		return concat(), nil
	case p.eat("K"):
		p.inexact = true
		return &node{kind: nodeKeep}, nil
	case p.eat("N"):
		return p.classNode(func(c rune) bool { return c == '\n' }, true), nil
	case p.eat("R"):
		return alternate([]*node{p.text("\r\n"), p.classNode(isVertical, false)}), nil
	case p.eat("k<"):
		return p.namedBackref(">")
	case p.eat("k{"):
		return p.namedBackref("}")
	case p.opts.Syntax == Rust && p.eat("<"):
		return assert(wordStart), nil
	case p.opts.Syntax == Rust && p.eat(">"):
		return assert(wordEnd), nil
	case p.eat("g"), p.rest != "" && '1' <= p.rest[0] && p.rest[0] <= '9':
		return p.numberedBackref()
	}
	m, err := p.perlMember()
	if m.class != nil {
		return p.classNode(m.class, false), nil
	}
	return p.char(m.c), err
}

func (p *parser) endOfLastLine() *node {
	p.inexact = true
	return concat(assert(lineEnd), &node{kind: nodeLook, subs: []*node{concat(repeat(p.char('\n'), 0, 1), assert(textEnd))}})
}

func (p *parser) numberedBackref() (*node, error) {
	braced := p.eat("{")
	relative := p.eat("-")
	number, ok := p.number(10, 3)
	group := p.base + int(number)
	if relative {
		group = p.groups + 1 - int(number)
	}
	if !ok || group <= p.base || braced && !p.eat("}") {
		return nil, errPerlBackref
	}
	return p.backref(group), nil
}

func isVertical(c rune) bool {
	return '\n' <= c && c <= '\r' || c == 0x85 || c == 0x2028 || c == 0x2029
}

func (p *parser) perlClass(class func(rune) bool, negated bool) member {
	if !negated {
		return member{class: class}
	}
	bytewise := p.opts.Bytes
	return member{class: func(c rune) bool { return !class(c) && (c < rawBase || bytewise) }}
}

// perlMember reads an escape that may also stand in brackets, after its backslash.
func (p *parser) perlMember() (member, error) {
	if p.rest == "" {
		return member{}, SyntaxError(`\ at end of pattern`)
	}
	if c, ok := p.number(8, 3); ok {
		return member{c: p.codePoint(c)}, nil
	}
	c := p.nextChar()
	if class := p.shorthand(unicode.ToLower(c)); class != nil {
		return p.perlClass(class, unicode.IsUpper(c)), nil
	}
	if i := strings.IndexRune("aefnrt", c); i >= 0 {
		return member{c: rune("\a\x1b\f\n\r\t"[i])}, nil
	}
	switch {
	case c == 'p' || c == 'P':
		return p.property(c == 'P')
	case c == 'x':
		return p.hexMember(2)
	case c == 'u' && p.opts.Syntax == Rust:
		return p.hexMember(4)
	case c == 'c' && p.rest != "":
		return member{c: unicode.ToUpper(p.nextChar()) ^ 0x40}, nil
	case c < utf8.RuneSelf && isAlnum(c):
		return member{}, SyntaxError(fmt.Sprintf(`the escape \%c is not supported`, c))
	}
	return member{c: c}, nil
}

func (p *parser) shorthand(letter rune) func(rune) bool {
	var class func(rune) bool
	switch letter {
	case 'h':
		return func(c rune) bool { return c == '\t' || unicode.Is(unicode.Zs, c) }
	case 'v':
		return isVertical
	case 'd':
		class = unicode.IsDigit
	case 'w':
		class = isWord
	case 's':
		class = unicode.IsSpace
	default:
		return nil
	}
	if p.opts.Syntax == Perl {
		return asciiOnly(class)
	}
	return class
}

func (p *parser) hexMember(digits int) (member, error) {
	braced := p.eat("{")
	if braced {
		digits = 7
	}
	c, _ := p.number(16, digits)
	if braced && !p.eat("}") || c > unicode.MaxRune {
		return member{}, SyntaxError(`bad character code in \x{}`)
	}
	return member{c: p.codePoint(c)}, nil
}

func (p *parser) codePoint(c rune) rune {
	if p.opts.Bytes && c <= 0xff {
		return byteChar(byte(c))
	}
	return c
}

// property reads the name in \pL or \p{Greek}.
func (p *parser) property(negated bool) (member, error) {
	var name string
	if p.eat("{") {
		negated = negated != p.eat("^")
		name, p.rest, _ = strings.Cut(p.rest, "}")
	} else if p.rest != "" {
		name = string(p.nextChar())
	}
	for _, tables := range []map[string]*unicode.RangeTable{unicode.Categories, unicode.Scripts} {
		if table := tables[name]; table != nil {
			return p.perlClass(func(c rune) bool { return unicode.Is(table, c) }, negated), nil
		}
	}
	return member{}, SyntaxError(`unknown property after \P or \p`)
}
