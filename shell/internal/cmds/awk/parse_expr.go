package awk

// arity returns how many arguments a function of the language takes; most is 0 and
// least is 1 if there is no such function.
func arity(name string) (least, most int) {
	switch name {
	case "rand", "systime":
		return 0, 0
	case "length", "srand", "fflush":
		return 0, 1
	case "strftime":
		return 0, 3
	case "int", "sqrt", "exp", "log", "sin", "cos", "tolower", "toupper", "system", "close", "mktime":
		return 1, 1
	case "index", "atan2":
		return 2, 2
	case "substr", "split", "sub", "gsub", "match":
		return 2, 3
	case "gensub":
		return 3, 4
	case "sprintf":
		return 1, 1 << 30
	}
	return 1, 0
}

func isBuiltin(name string) bool {
	least, most := arity(name)
	return least <= most
}

func (p *parser) node(kind exprKind, text string, args ...*expr) *expr {
	return &expr{kind: kind, line: p.tokens[max(p.at-1, 0)].line, text: text, args: args}
}

func number(n float64) *expr { return &expr{kind: exprNumber, number: n} }

func (p *parser) expression() *expr {
	defer p.restoreDepth(p.depth)
	p.deeper()
	condition := p.logical(exprOr, "||", func() *expr { return p.logical(exprAnd, "&&", p.membership) })
	if !p.eat("?") {
		return condition
	}
	p.skipNewlines()
	yes := p.expression()
	p.skipNewlines()
	p.expect(":")
	p.skipNewlines()
	return p.node(exprChoice, "", condition, yes, p.expression())
}

func (p *parser) logical(kind exprKind, operator string, operand func() *expr) *expr {
	left := operand()
	for p.eat(operator) {
		p.deeper()
		p.skipNewlines()
		left = p.node(kind, operator, left, operand())
	}
	return left
}

func (p *parser) membership() *expr {
	left := p.matching()
	for p.eat("in") {
		if left = p.in(left); p.sees("==", "!=") {
			left = p.node(exprCompare, p.next().text, left, nil)
			left.args[1] = p.piped()
		}
	}
	return left
}

// in reads the array after "in".
func (p *parser) in(key *expr) *expr {
	p.deeper()
	e := p.node(exprIn, "", key)
	if e.variable = p.arrayName(); key.kind == exprList {
		e.args = key.args
	}
	return e
}

// binary reads operands joined by operators of one precedence.
func (p *parser) binary(kind exprKind, operand func() *expr, operators ...string) *expr {
	left := operand()
	for p.sees(operators...) && (!p.inPrint || !p.sees(">")) {
		p.deeper()
		left = p.node(kind, p.next().text, left, nil)
		left.args[1] = operand()
	}
	return left
}

func (p *parser) matching() *expr { return p.binary(exprMatch, p.comparison, "~", "!~") }

func (p *parser) comparison() *expr {
	return p.binary(exprCompare, p.piped, "<", "<=", "==", "!=", ">=", ">")
}

func (p *parser) piped() *expr {
	source := p.concatenation()
	for !p.inPrint && p.eat("|") {
		p.deeper()
		p.expect("getline")
		source = p.node(exprGetline, "|", p.getlineTarget(), source)
	}
	return source
}

func (p *parser) concatenation() *expr {
	parts := []*expr{p.sum()}
	for kind := p.peek().kind; kind != tokenSymbol && kind != tokenEnd || p.sees("(", "$", "!", "++", "--"); kind = p.peek().kind {
		parts = append(parts, p.sum())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return p.node(exprConcat, "", parts...)
}

func (p *parser) sum() *expr     { return p.binary(exprArithmetic, p.product, "+", "-") }
func (p *parser) product() *expr { return p.binary(exprArithmetic, p.unary, "*", "/", "%") }

func (p *parser) unary() *expr {
	defer p.restoreDepth(p.depth)
	p.deeper()
	switch {
	case p.eat("!"):
		return p.node(exprNot, "", p.unary())
	case p.eat("-"):
		return p.node(exprArithmetic, "*", p.unary(), number(-1))
	case p.eat("+"):
		return p.node(exprArithmetic, "*", p.unary(), number(1))
	}
	base := p.postfix()
	if p.eat("^") {
		return p.node(exprArithmetic, "^", base, p.unary())
	}
	return base
}

// postfix also reads assignments, which bind tightly on their left: a && b = 1 sets b.
func (p *parser) postfix() *expr {
	e := p.primary()
	switch {
	case !e.assignable():
	case p.sees("=", "+=", "-=", "*=", "/=", "%=", "^="):
		operator := p.next().text
		p.skipNewlines()
		return p.node(exprAssign, operator, e, p.expression())
	case p.eat("++"):
		return &expr{kind: exprPostfix, number: 1, args: []*expr{e}}
	case p.eat("--"):
		return &expr{kind: exprPostfix, number: -1, args: []*expr{e}}
	}
	return e
}

func (p *parser) primary() *expr {
	defer p.restoreDepth(p.depth)
	p.deeper()
	switch t := p.peek(); {
	case t.kind == tokenNumber:
		return number(parseNumber(p.next().text))
	case t.kind == tokenString:
		return p.node(exprString, p.next().text)
	case t.kind == tokenRegex:
		return p.node(exprRegex, p.next().text)
	case t.kind == tokenName || t.kind == tokenCall:
		return p.named()
	case p.eat("$"):
		if p.sees("-", "+", "!") {
			return p.node(exprField, "", p.unary())
		}
		return p.node(exprField, "", p.primary())
	case p.eat("++", "--"):
		return p.node(exprAssign, t.text[:1]+"=", p.lvalue(), number(1))
	case p.eat("("):
		return p.parenthesized()
	case p.eat("getline"):
		e := p.node(exprGetline, "<", p.getlineTarget(), nil)
		if p.eat("<") {
			e.args[1] = p.primary()
		}
		return e
	}
	p.unexpected()
	return nil
}

func (p *parser) parenthesized() *expr {
	items := p.list(")")
	switch {
	case len(items) == 0:
		p.at--
		p.unexpected()
	case len(items) > 1 && p.eat("in"):
		return p.in(p.node(exprList, "", items...))
	}
	return p.node(exprList, "", items...)
}

func (p *parser) lvalue() *expr {
	e := p.primary()
	if !e.assignable() {
		p.at--
		p.unexpected()
	}
	return e
}

func (p *parser) getlineTarget() *expr {
	if p.peek().kind == tokenName || p.sees("$") {
		return p.lvalue()
	}
	return nil
}

// list reads expressions up to a closing bracket.
func (p *parser) list(closing string) (items []*expr) {
	outer := p.inPrint
	p.inPrint = false
	for p.skipNewlines(); !p.eat(closing); p.skipNewlines() {
		if len(items) > 0 {
			p.expect(",")
			p.skipNewlines()
		}
		items = append(items, p.expression())
	}
	if p.inPrint = outer; len(items) == 0 && closing == "]" {
		p.at--
		p.unexpected()
	}
	return items
}

func (p *parser) variable() *variable {
	name := p.name()
	if p.function != nil {
		for _, param := range p.function.params {
			if param.name == name {
				return param
			}
		}
	}
	return p.global(name)
}

func (p *parser) arrayName() *variable {
	v := p.variable()
	v.use(shapeArray, p.peek().line)
	return v
}

func (p *parser) named() *expr {
	t := p.peek()
	if isBuiltin(t.text) {
		return p.builtin()
	}
	if t.kind == tokenCall {
		p.at += 2
		e := p.node(exprCall, t.text, p.list(")")...)
		p.calls = append(p.calls, e)
		return e
	}
	e := &expr{kind: exprVar, line: t.line, variable: p.variable()}
	if p.eat("[") {
		e.variable.use(shapeArray, t.line)
		e.kind, e.args = exprElement, p.list("]")
	}
	return e
}

func (p *parser) builtin() *expr {
	e := p.node(exprBuiltin, p.next().text)
	if e.text != "length" || p.sees("(") {
		p.expect("(")
		e.args = p.list(")")
	}
	if least, most := arity(e.text); len(e.args) < least || len(e.args) > most {
		reject(e.line, "wrong number of arguments in call to %s", e.text)
	}
	var table *expr
	switch {
	case e.text == "split":
		table = e.args[1]
	case e.text == "match" && len(e.args) == 3:
		table = e.args[2]
	case (e.text == "sub" || e.text == "gsub") && len(e.args) == 3 && !e.args[2].assignable():
		reject(e.line, "the third argument of %s must be a variable or a field", e.text)
	}
	if table != nil && table.kind != exprVar {
		reject(e.line, "%s needs the name of an array", e.text)
	} else if table != nil {
		table.variable.use(shapeArray, e.line)
	}
	return e
}
