package awk

import (
	"slices"
	"strings"
)

const maxNesting = 2000

type parser struct {
	program
	tokens []token
	at     int
	depth  int

	function *function // being read
	inRule   bool
	loops    int
	inPrint  bool // an unparenthesized ">" or "|" redirects
}

// catch turns a panic with an error of type E into a result.
func catch[E error](err *error) {
	if problem := recover(); problem != nil {
		caught, ours := problem.(E)
		if !ours {
			panic(problem)
		}
		*err = caught
	}
}

func (p *parser) parse(source string) (err error) {
	defer catch[syntaxError](&err)
	p.functions, p.globals = map[string]*function{}, map[string]*variable{}
	p.global("ARGV").shape, p.global("ENVIRON").shape = shapeArray, shapeArray
	for name := range strings.FieldsSeq("ARGC CONVFMT FILENAME FNR FS NF NR OFMT OFS ORS RLENGTH RS RSTART SUBSEP") {
		p.global(name).shape = shapeScalar
	}
	p.tokens = tokenize(source)
	for p.skipTerminators(); p.peek().kind != tokenEnd; p.skipTerminators() {
		p.item()
	}
	p.resolveCalls()
	return nil
}

func (p *parser) peek() token { return p.tokens[p.at] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != tokenEnd {
		p.at++
	}
	return t
}

func (p *parser) sees(symbols ...string) bool {
	return p.peek().kind == tokenSymbol && slices.Contains(symbols, p.peek().text)
}

func (p *parser) eat(symbols ...string) bool {
	found := p.sees(symbols...)
	if found {
		p.at++
	}
	return found
}

func (p *parser) unexpected() {
	reject(p.peek().line, "syntax error at or near %s", strings.Replace(p.peek().text, "\n", "end of line", 1))
}

func (p *parser) expect(symbol string) {
	if !p.eat(symbol) {
		p.unexpected()
	}
}

func (p *parser) skipNewlines() {
	for p.sees("\n") {
		p.at++
	}
}

func (p *parser) skipTerminators() {
	for p.sees("\n", ";") {
		p.at++
	}
}

// deeper bounds the height of the tree, and so the stack.
func (p *parser) deeper() {
	if p.depth++; p.depth > maxNesting {
		reject(p.peek().line, "the program is nested too deeply")
	}
}

func (p *parser) restoreDepth(depth int) { p.depth = depth }

func (p *parser) name() string {
	if kind := p.peek().kind; kind != tokenName && kind != tokenCall || isBuiltin(p.peek().text) {
		p.unexpected()
	}
	return p.next().text
}

func (p *parser) item() {
	p.function, p.inRule = nil, false
	switch {
	case p.eat("BEGIN"):
		p.begin = append(p.begin, p.block())
	case p.eat("END"):
		p.end = append(p.end, p.block())
	case p.eat("function"):
		p.functionDefinition()
	default:
		p.inRule = true
		p.rules = append(p.rules, p.rule())
	}
}

func (p *parser) rule() (r rule) {
	if !p.sees("{") {
		if r.from = p.expression(); p.eat(",") {
			p.skipNewlines()
			r.to = p.expression()
		}
	}
	if p.sees("{") {
		r.action = p.block()
	} else if !p.atEndOfStatement() {
		p.unexpected()
	}
	return r
}

func (p *parser) functionDefinition() {
	name, f := p.name(), &function{}
	if p.functions[name] != nil {
		reject(p.peek().line, "redefinition of %s", name)
	}
	p.functions[name], p.function = f, f
	for p.expect("("); !p.eat(")"); p.skipNewlines() {
		if len(f.params) > 0 {
			p.expect(",")
			p.skipNewlines()
		}
		f.params = append(f.params, &variable{name: p.name(), index: len(f.params)})
	}
	p.skipNewlines()
	f.body = p.block()
}

func (p *parser) block() *stmt {
	s := &stmt{keyword: "{"}
	p.expect("{")
	for p.skipTerminators(); !p.eat("}"); p.skipTerminators() {
		if p.peek().kind == tokenEnd {
			reject(p.peek().line, "missing } near end of file")
		}
		s.block = append(s.block, p.statement())
	}
	return s
}

func (p *parser) atEndOfStatement() bool { return p.sees(";", "\n", "}") || p.peek().kind == tokenEnd }

func (p *parser) statement() *stmt {
	defer p.restoreDepth(p.depth)
	p.deeper()
	p.skipNewlines()
	var s *stmt
	switch {
	case p.sees("{"):
		return p.block()
	case p.eat(";"):
		return &stmt{keyword: "{"}
	case p.eat("if"):
		s = &stmt{keyword: "if", args: p.condition()}
		if s.body = p.statement(); p.eatAfterStatement("else") {
			s.otherwise = p.statement()
		}
		return s
	case p.eat("while"):
		s = &stmt{keyword: "for", args: p.condition()}
		s.body = p.loopBody()
		return s
	case p.eat("for"):
		s = p.forHeader()
		s.body = p.loopBody()
		return s
	case p.eat("do"):
		if s = (&stmt{keyword: "do", body: p.loopBody()}); !p.eatAfterStatement("while") {
			p.unexpected()
		}
		s.args = p.condition()
	default:
		s = p.simpleStatement()
	}
	if !p.atEndOfStatement() {
		p.unexpected()
	}
	return s
}

// eatAfterStatement consumes a keyword that may come after terminators.
func (p *parser) eatAfterStatement(keyword string) bool {
	before := p.at
	if p.skipTerminators(); p.eat(keyword) {
		return true
	}
	p.at = before
	return false
}

func (p *parser) condition() []*expr {
	p.expect("(")
	e := p.expression()
	p.expect(")")
	return []*expr{e}
}

func (p *parser) loopBody() *stmt {
	p.loops++
	defer func() { p.loops-- }()
	return p.statement()
}

func (p *parser) forHeader() *stmt {
	s := &stmt{keyword: "for"}
	if p.expect("("); !p.sees(";") {
		s.init = p.simpleStatement()
		if e := s.init.args; s.init.keyword == "" && e[0].kind == exprIn && e[0].args[0].kind == exprVar && p.eat(")") {
			return &stmt{keyword: "in", args: e}
		}
	}
	p.expect(";")
	if p.skipNewlines(); !p.sees(";") {
		s.args = []*expr{p.expression()}
	}
	p.expect(";")
	if p.skipNewlines(); !p.sees(")") {
		s.step = p.simpleStatement()
	}
	p.expect(")")
	return s
}

func (p *parser) simpleStatement() *stmt {
	t := p.peek()
	s := &stmt{keyword: t.text}
	switch {
	case p.eat("print", "printf"):
		p.printArguments(s)
	case p.eat("delete"):
		target := &expr{kind: exprElement, variable: p.arrayName()}
		if s.args = []*expr{target}; p.eat("[") {
			target.args = p.list("]")
		}
	case p.eat("break", "continue"):
		if p.loops == 0 {
			reject(t.line, "%s statement outside of loop", t.text)
		}
	case p.eat("next", "nextfile"):
		if !p.inRule && p.function == nil {
			reject(t.line, "improper use of %s", t.text)
		}
	case p.eat("exit", "return"):
		if t.text == "return" && p.function == nil {
			reject(t.line, "return outside function body")
		}
		if !p.atEndOfStatement() {
			s.args = []*expr{p.expression()}
		}
	default:
		s.keyword, s.args = "", []*expr{p.expression()}
	}
	return s
}

func (p *parser) printArguments(s *stmt) {
	p.inPrint = true
	for more := !p.atEndOfStatement() && !p.sees(">", ">>", "|"); more; {
		s.args = append(s.args, p.expression())
		if more = p.eat(","); more {
			p.skipNewlines()
		}
	}
	if len(s.args) == 1 && s.args[0].kind == exprList {
		s.args = s.args[0].args
	}
	if len(s.args) == 0 && s.keyword == "printf" {
		reject(p.peek().line, "no arguments in call to printf")
	}
	if p.sees(">", ">>", "|") {
		s.redirect = p.next().text
		s.target = p.expression()
	}
	p.inPrint = false
}
