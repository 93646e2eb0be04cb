package awk

import (
	"math"
	"strconv"
	"strings"
)

// An expression is compiled to a closure of the type that its user wants: asValue,
// asNumber, asText or asTruth. Each kind of expression is built by the one that suits
// it, and the others convert.

type resultType uint8

const (
	anyResult resultType = iota
	numberResult
	textResult
	truthResult
)

func resultOf(e *expr) resultType {
	switch e.kind {
	case exprNumber, exprArithmetic, exprPostfix, exprGetline:
		return numberResult
	case exprString, exprConcat:
		return textResult
	case exprRegex, exprIn, exprAnd, exprOr, exprNot, exprMatch, exprCompare:
		return truthResult
	case exprAssign:
		if e.text != "=" {
			return numberResult
		}
	case exprBuiltin:
		switch e.text {
		case "substr", "sprintf", "tolower", "toupper", "gensub", "strftime":
			return textResult
		}
		return numberResult
	}
	return anyResult
}

// bare removes parentheses.
func bare(e *expr) *expr {
	for e.kind == exprList {
		if len(e.args) > 1 {
			reject(e.line, "syntax error at or near ,")
		}
		e = e.args[0]
	}
	return e
}

func (m *machine) asValue(e *expr) func() value {
	switch e = bare(e); resultOf(e) {
	case numberResult, truthResult:
		n := m.asNumber(e)
		return func() value { return num(n()) }
	case textResult:
		s := m.asText(e)
		return func() value { return str(s()) }
	}
	switch e.kind {
	case exprField:
		if index := e.args[0]; index.kind == exprNumber {
			i := truncate(index.number)
			return func() value { return m.field(i) }
		}
		index := m.asNumber(e.args[0])
		return func() value { return m.field(truncate(index())) }
	case exprAssign:
		return m.assignment(e)
	case exprChoice:
		condition, yes, no := m.asTruth(e.args[0]), m.asValue(e.args[1]), m.asValue(e.args[2])
		return func() value {
			if condition() {
				return yes()
			}
			return no()
		}
	case exprCall:
		return m.call(e)
	}
	if v := m.fixedPlace(e); v != nil {
		return func() value { return *v }
	}
	find := m.place(e).find
	return func() value { return *find() }
}

func (m *machine) asValues(list []*expr) []func() value {
	values := make([]func() value, len(list))
	for i, e := range list {
		values[i] = m.asValue(e)
	}
	return values
}

func (m *machine) asNumber(e *expr) func() float64 {
	switch e = bare(e); {
	case resultOf(e) == truthResult:
		truth := m.asTruth(e)
		return func() float64 { return boolean(truth()) }
	case resultOf(e) != numberResult:
		if v := m.fixedPlace(e); v != nil {
			return func() float64 { return v.number() }
		}
		v := m.asValue(e)
		return func() float64 { return v().number() }
	case e.kind == exprNumber:
		n := e.number
		return func() float64 { return n }
	case e.kind == exprArithmetic:
		return arithmetic(e.text[0], m.asNumber(e.args[0]), m.asNumber(e.args[1]))
	case e.kind == exprGetline:
		return m.getline(e)
	case e.kind == exprBuiltin:
		return m.numberFunction(e)
	}
	return m.update(e)
}

func arithmetic(operator byte, left, right func() float64) func() float64 {
	switch operator {
	case '+':
		return func() float64 { return left() + right() }
	case '-':
		return func() float64 { return left() - right() }
	case '*':
		return func() float64 { return left() * right() }
	}
	return func() float64 { return calculate(operator, left(), right()) }
}

func calculate(operator byte, a, b float64) float64 {
	switch operator {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	case '/':
		return a / b
	case '^':
		return math.Pow(a, b)
	}
	if x, ok := asInteger(a); ok {
		if y, ok := asInteger(b); ok && y != 0 {
			return float64(x % y)
		}
	}
	return math.Mod(a, b)
}

func (m *machine) asText(e *expr) func() string {
	switch e = bare(e); {
	case resultOf(e) != textResult:
		v := m.asValue(e)
		return func() string { return m.text(v()) }
	case e.kind == exprString:
		s := e.text
		return func() string { return s }
	case e.kind == exprBuiltin:
		return m.textFunction(e)
	}
	return m.joined(e.args, &value{})
}

func (m *machine) joined(list []*expr, separator *value) func() string {
	parts := make([]func() string, len(list))
	for i, e := range list {
		parts[i] = m.asText(e)
	}
	return func() string {
		texts := make([]string, 0, 8)
		for _, part := range parts {
			texts = append(texts, part())
		}
		return strings.Join(texts, m.text(*separator))
	}
}

func (m *machine) text(v value) string {
	if v.kind != kindNumber {
		return v.s
	}
	return m.formatNumber(v.n, m.convfmt)
}

func (m *machine) formatNumber(n float64, format *value) string {
	if whole, ok := asInteger(n); ok {
		return strconv.FormatInt(whole, 10)
	}
	// A format with %s would call for itself.
	if strings.Contains(format.s, "s") && m.converting {
		return strconv.FormatFloat(n, 'g', 6, 64)
	}
	m.converting = true
	text := string(m.appendFormatted(make([]byte, 0, 32), "sprintf", format.s, []value{num(n)}))
	m.converting = false
	return text
}

func (m *machine) asTruth(e *expr) func() bool {
	switch e = bare(e); e.kind {
	case exprRegex:
		re := m.constantRegex(e)
		return func() bool { return m.matches(re, m.line()) }
	case exprMatch:
		text, re, want := m.asText(e.args[0]), m.asRegex(e.args[1]), e.text == "~"
		return func() bool {
			s := text()
			return m.matches(re(), s) == want
		}
	case exprIn:
		subscript, table := m.subscript(e.args), m.arrayOf(e.variable)
		return func() bool { return table().find(subscript()) != nil }
	case exprAnd:
		left, right := m.asTruth(e.args[0]), m.asTruth(e.args[1])
		return func() bool { return left() && right() }
	case exprOr:
		left, right := m.asTruth(e.args[0]), m.asTruth(e.args[1])
		return func() bool { return left() || right() }
	case exprNot:
		operand := m.asTruth(e.args[0])
		return func() bool { return !operand() }
	case exprCompare:
		return m.comparison(e)
	}
	v := m.asValue(e)
	return func() bool { return v().truth() }
}

// A relation is the set of outcomes for which a comparison holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unordered
)

func (r relation) holds(a, b float64) bool {
	switch {
	case a < b:
		return r&less != 0
	case a > b:
		return r&greater != 0
	case a == b:
		return r&equal != 0
	}
	return r&unordered != 0
}

func (m *machine) comparison(e *expr) func() bool {
	r := map[string]relation{
		"<": less, "<=": less | equal, "==": equal, "!=": less | greater | unordered, ">=": greater | equal, ">": greater,
	}[e.text]
	left, right := m.asValue(e.args[0]), m.asValue(e.args[1])
	return func() bool {
		a, b := left(), right()
		if a.kind == kindNumber && b.kind == kindNumber {
			return r.holds(a.n, b.n)
		}
		if b.kind != kindString {
			if x, ok := a.numeric(); ok {
				if y, ok := b.numeric(); ok {
					return r.holds(x, y)
				}
			}
		}
		return r.holds(float64(strings.Compare(m.text(a), m.text(b))), 0)
	}
}
