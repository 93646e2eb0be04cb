package regex

import "strings"

const (
	errOpenBracket = SyntaxError("Unmatched [, [^, [:, [., or [=")
	errBareClass   = SyntaxError("character class syntax is [[:space:]], not [:space:]")
	errClassName   = SyntaxError("Invalid character class name")
	errCollation   = SyntaxError("Invalid collation character")
	errRange       = SyntaxError("Invalid range end")
)

// A member of a bracket expression is a class, or else a character.
type member struct {
	class func(rune) bool
	c     rune
}

// bracket reads a bracket expression, after its "[".
func (p *parser) bracket() (*node, error) {
	set := &charSet{negated: p.eat("^"), fold: p.flags.fold}
	if body, _, closed := strings.Cut(p.rest, "]"); closed && p.opts.Syntax != Awk && p.opts.Syntax != Rust &&
		len(body) > 2 && body[0] == ':' && body[len(body)-1] == ':' && namedClass(body[1:len(body)-1]) != nil {
		return nil, errBareClass
	}
	for first := true; first || !p.eat("]"); first = false {
		if err := p.bracketItem(set); err != nil {
			return nil, err
		}
		// A range cannot start at a class or at the end of another range.
		if p.at("-") && !p.at("-]") && p.opts.longest() && p.opts.Syntax != Awk {
			return nil, errRange
		}
	}
	if set.negated && p.opts.Multiline && p.opts.longest() {
		set.addRange('\n', '\n')
	}
	return p.setNode(set), nil
}

func (p *parser) bracketItem(set *charSet) error {
	low, err := p.member()
	if err != nil {
		return err
	}
	if low.class != nil {
		set.classes = append(set.classes, low.class)
		return nil
	}
	high := low
	if !p.at("-]") && p.eat("-") {
		if high, err = p.member(); err != nil {
			return err
		}
		if high.class != nil || high.c < low.c {
			return errRange
		}
	}
	set.addRange(low.c, high.c)
	return nil
}

func (p *parser) member() (member, error) {
	perl := !p.opts.longest()
	switch {
	case p.rest == "" && perl:
		return member{}, SyntaxError("missing terminating ] for character class")
	case p.rest == "":
		return member{}, errOpenBracket
	case p.at("[:") && (!perl || strings.Contains(p.rest, ":]")):
		return p.classMember()
	case !perl && (p.at("[.") || p.at("[=")):
		name, after, closed := strings.Cut(p.rest[2:], p.rest[1:2]+"]")
		if !closed {
			return member{}, errOpenBracket
		}
		if name != "" {
			if c, size := decode(view(name), p.opts.Bytes); size == len(name) {
				p.rest = after
				return member{c: c}, nil
			}
		}
		return member{}, errCollation
	case p.opts.Syntax == Rust && (p.at("[") || p.at("&&") || p.at("~~")):
		return member{}, SyntaxError(`nested classes and class operators are not supported; write \[ for a bracket`)
	case perl && p.eat(`\b`):
		return member{c: '\b'}, nil
	case perl && p.eat(`\`):
		return p.perlMember()
	case p.opts.Syntax == Awk && len(p.rest) > 1 && p.eat(`\`):
		if c, ok := p.awkEscape(); ok {
			return member{c: c}, nil
		}
	}
	return member{c: p.nextChar()}, nil
}

func (p *parser) classMember() (member, error) {
	name, after, closed := strings.Cut(p.rest[2:], ":]")
	if !closed {
		return member{}, errOpenBracket
	}
	p.rest = after
	if p.opts.longest() {
		if class := namedClass(name); class != nil {
			return member{class: class}, nil
		}
		return member{}, errClassName
	}
	name, negated := strings.CutPrefix(name, "^")
	class := namedClass(name)
	switch {
	case name == "word":
		class = isWord
	case name == "ascii":
		class = func(rune) bool { return true }
	case class == nil:
		return member{}, errClassName
	}
	return p.perlClass(asciiOnly(class), negated), nil
}
