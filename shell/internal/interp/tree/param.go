package tree

import "strings"

// param reads the inside of ${...}.
func (sc *scanner) param(quoted bool) Part {
	start := sc.pos
	param := &Param{}
	sc.prefix(param)
	if sc.name(param) && sc.operator(param, quoted) {
		return param
	}
	return &Bad{Message: "${" + sc.text[start:] + "}: bad substitution"}
}

// prefix reads a leading # or ! unless that is itself the parameter.
func (sc *scanner) prefix(param *Param) {
	next := sc.at(sc.pos + 1)
	named := isLetter(next) || isDigit(next) || next == '_'
	switch sc.at(sc.pos) {
	case '#':
		param.Length = named || isSpecialParam(next) && sc.pos+2 == len(sc.text)
	case '!':
		param.Indirect = named || next != 0 && strings.IndexByte("#?@*", next) >= 0
	}
	if param.Length || param.Indirect {
		sc.pos++
	}
}

func (sc *scanner) name(param *Param) bool {
	start := sc.pos
	switch c := sc.at(start); {
	case isSpecialParam(c):
		sc.pos++
	case isDigit(c):
		for isDigit(sc.at(sc.pos)) {
			sc.pos++
		}
	default:
		sc.pos += NameLength(sc.text[start:])
	}
	param.Name = sc.text[start:sc.pos]
	if sc.at(sc.pos) == '[' && IsName(param.Name) {
		param.Index = sc.subscript()
		return param.Index != nil && param.Index.Raw != ""
	}
	return param.Name != ""
}

// subscript reads [...], or returns nil if it is not closed.
func (sc *scanner) subscript() *Word {
	start, end := sc.pos+1, sc.closing(sc.pos+1, '[', ']')
	if end < 0 {
		return nil
	}
	sc.pos = end + 1
	index := sc.scan(start, end).word(inOperand)
	if len(index.Parts) > 0 {
		if tilde, ok := index.Parts[0].(*Tilde); ok {
			index.Parts[0] = &Text{Value: "~" + tilde.User}
		}
	}
	return index
}

func (sc *scanner) operator(param *Param, quoted bool) bool {
	rest := sc.text[sc.pos:]
	if rest == "" || param.Length {
		return rest == ""
	}
	if param.Indirect && param.Index == nil && (rest == "*" || rest == "@") {
		param.Op = rest
		return IsName(param.Name)
	}
	takeOp := func(ops ...string) bool {
		for _, op := range ops {
			if sc.take(op) {
				param.Op = op
				return true
			}
		}
		return false
	}
	switch {
	case takeOp(":-", ":=", ":+", ":?", "-", "=", "+", "?"):
		if quoted {
			param.Word = sc.word(inQuotedOperand)
		} else {
			param.Word = sc.word(inOperand)
		}
	case takeOp("##", "#", "%%", "%", "^^", "^", ",,", ",", "~~", "~"):
		param.Word = sc.word(inOperand)
	case takeOp("//", "/#", "/%", "/"):
		sc.replacement(param)
	case takeOp(":"):
		sc.slice(param)
		return rest != ":"
	default:
		param.Op = rest
		return len(rest) == 2 && rest[0] == '@' && strings.IndexByte("QEPAKakUuL", rest[1]) >= 0
	}
	return true
}

func (sc *scanner) replacement(param *Param) {
	from := sc.pos
	if param.Op == "//" && sc.at(from) == '/' {
		from++
	}
	slash := sc.find(from, '/')
	param.Word = sc.scan(sc.pos, slash).word(inOperand)
	if slash < len(sc.text) {
		param.With = sc.scan(slash+1, len(sc.text)).word(inOperand)
	}
}

// slice reads offset:length, in which a colon may also belong to a "?".
func (sc *scanner) slice(param *Param) {
	end, questions := sc.pos, 0
	for ; end < len(sc.text) && (sc.text[end] != ':' || questions > 0); end = sc.skip(end) {
		switch sc.text[end] {
		case '?':
			questions++
		case ':':
			questions--
		}
	}
	param.Word = sc.scan(sc.pos, end).word(inArithmetic)
	if end < len(sc.text) {
		param.With = sc.scan(end+1, len(sc.text)).word(inArithmetic)
	}
}

// assignment reads an assignment, or nothing if there is none here.
func (sc *scanner) assignment() *Assign {
	start := sc.pos
	sc.pos += NameLength(sc.text[start:])
	assign := &Assign{Name: sc.text[start:sc.pos]}
	if assign.Name == "" || !sc.equals(assign) {
		sc.pos = start
		return nil
	}
	valueStart := sc.pos
	if sc.at(sc.pos) != '(' {
		assign.Value = sc.word(inValue)
	} else if assign.Elements = sc.elements(); !sc.done() && !isMeta(sc.text[sc.pos]) {
		// With text after the parenthesis, it is a string after all.
		sc.word(inValue)
		assign.Value, assign.Elements = sc.scan(valueStart, sc.pos).word(inOperand), nil
	}
	assign.Raw = sc.text[start:sc.pos]
	return assign
}

// equals reads an optional subscript and then "=" or "+=".
func (sc *scanner) equals(assign *Assign) bool {
	if sc.at(sc.pos) == '[' && sc.try(func() { assign.Index = sc.subscript() }) != nil {
		return false
	}
	assign.Append = sc.take("+=")
	return assign.Append || sc.take("=")
}

// elements reads (...).
func (sc *scanner) elements() []*Assign {
	open := sc.pos
	sc.pos++
	var elements []*Assign
	for !sc.take(")") {
		switch c := sc.at(sc.pos); {
		case sc.done():
			sc.unclosed(open, 1)
		case sc.take(" ") || sc.take("\t") || sc.take("\n") || sc.take("\\\n"):
		case c == '#':
			for !sc.done() && sc.text[sc.pos] != '\n' {
				sc.pos++
			}
		default:
			elements = append(elements, sc.element())
		}
	}
	return elements
}

func (sc *scanner) element() *Assign {
	start := sc.pos
	element := &Assign{}
	if sc.text[start] == '[' && sc.equals(element) {
		element.Value = sc.word(inValue)
	} else {
		sc.pos = start
		element = &Assign{Value: sc.word(inWord)}
	}
	if sc.pos == start {
		sc.fail(start, "unexpected %#q in an array", sc.text[start:start+1])
	}
	element.Raw = sc.text[start:sc.pos]
	return element
}

// declared reads an argument of declare or its kin.
func (sc *scanner) declared() *Word {
	assign := sc.assignment()
	if assign == nil {
		return sc.word(inWord)
	}
	return &Word{Raw: assign.Raw, Assign: assign, Braces: assign.Value != nil && assign.Value.Braces}
}
