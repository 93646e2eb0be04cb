// Package arith evaluates bash's integer arithmetic, straight from its text.
package arith

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A Ref names a variable, or one element of an array.
type Ref struct {
	Name string
	// Key is the subscript after evaluation, if IsElement is set.
	Key       array.Key
	IsElement bool
}

// Env gives an expression its variables.
type Env interface {
	// Element evaluates a subscript.
	Element(name, subscript string) (Ref, error)
	// Load returns a variable's value, which it evaluates in turn.
	Load(Ref) (int64, error)
	Store(Ref, int64) error
}

// Eval evaluates an expression that has already been expanded.
func Eval(text string, env Env) (int64, error) {
	e := evaluator{text: text, env: env}
	if e.skipSpace(); e.pos == len(text) {
		return 0, nil
	}
	value := e.sequence()
	if e.skipSpace(); e.pos < len(text) {
		if c := text[e.pos]; isWordByte(c) && c != '#' && c != '@' || strings.IndexByte("():=!~", c) >= 0 {
			e.fail("syntax error in expression", e.pos)
		} else {
			e.fail("syntax error: invalid arithmetic operator", e.pos)
		}
	}
	return value, e.err
}

// Decimal is the fast path of [Eval], for text that is a plain decimal number.
func Decimal(text string) (value int64, ok bool) {
	const maxDigits = 18
	if text == "" || len(text) > maxDigits || text[0] == '0' && len(text) > 1 {
		return 0, false
	}
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		value = value*10 + int64(digit)
	}
	return value, true
}

type evaluator struct {
	text string
	pos  int
	env  Env
	// skipping is set within an operand that &&, || or ?: leaves out.
	skipping bool
	depth    int
	// last is the offset of the latest token, for messages.
	last int
	// err is the first error. It moves pos to the end, so that evaluation winds down.
	err error
}

func (e *evaluator) fail(message string, token int) {
	if e.err != nil {
		return
	}
	e.check(fmt.Errorf(`%s: %s (error token is "%s")`, strings.TrimLeft(e.text, " \t\n"), message, e.text[token:]))
}

func (e *evaluator) check(err error) {
	if err != nil && e.err == nil {
		e.err, e.pos, e.skipping = err, len(e.text), true
	}
}

func (e *evaluator) active() bool { return !e.skipping && e.err == nil }

func (e *evaluator) skipSpace() {
	for e.pos < len(e.text) && (e.text[e.pos] == ' ' || e.text[e.pos] == '\t' || e.text[e.pos] == '\n') {
		e.pos++
	}
}

func (e *evaluator) take(token string) bool {
	if e.skipSpace(); !strings.HasPrefix(e.text[e.pos:], token) {
		return false
	}
	e.last, e.pos = e.pos, e.pos+len(token)
	return true
}

// nest evaluates a nested operand, or only reads it if skip is set.
func (e *evaluator) nest(skip bool, operand func(*evaluator) int64) int64 {
	const maxDepth = 1024
	if e.depth++; e.depth > maxDepth {
		e.check(errors.New("expression recursion level exceeded"))
		return 0
	}
	outer := e.skipping
	e.skipping = outer || skip
	value := operand(e)
	e.skipping = outer
	e.depth--
	return value
}

func (e *evaluator) sequence() int64 {
	value := e.assignment()
	for e.take(",") {
		value = e.assignment()
	}
	return value
}

func (e *evaluator) assignment() int64 {
	e.skipSpace()
	start := e.pos
	if target := e.target(); target.name != "" {
		if op, ok := e.assignmentOperator(); ok {
			return e.assign(target, op)
		}
	}
	e.pos = start
	value := e.conditional()
	if _, ok := e.assignmentOperator(); ok {
		e.fail("attempted assignment to non-variable", e.last)
	}
	return value
}

// assignmentOperator reads "=", for which op is empty, or one such as "+=".
func (e *evaluator) assignmentOperator() (op string, ok bool) {
	e.skipSpace()
	rest := e.text[e.pos:]
	op, _ = operatorAt(rest)
	switch op {
	case "", "+", "-", "*", "/", "%", "<<", ">>", "&", "^", "|":
		return op, strings.HasPrefix(rest[len(op):], "=") && e.take(rest[:len(op)+1])
	}
	return "", false
}

func (e *evaluator) assign(target target, op string) int64 {
	if op == "" {
		value := e.nest(false, (*evaluator).assignment)
		e.store(e.resolve(target), value)
		return value
	}
	ref := e.resolve(target)
	old, operand := e.load(ref), e.pos
	value := e.apply(op, old, e.nest(false, (*evaluator).assignment), operand)
	e.store(ref, value)
	return value
}

func (e *evaluator) conditional() int64 {
	condition := e.binary(1)
	if !e.take("?") {
		return condition
	}
	then := e.nest(condition == 0, (*evaluator).sequence)
	if !e.take(":") {
		e.fail("`:' expected for conditional expression", e.last)
	}
	otherwise := e.nest(condition != 0, (*evaluator).conditional)
	if condition != 0 {
		return then
	}
	return otherwise
}

// operatorAt returns the binary operator that text starts with, and its precedence.
func operatorAt(text string) (op string, precedence int) {
	if len(text) >= 2 {
		switch op = text[:2]; op {
		case "||":
			return op, 1
		case "&&":
			return op, 2
		case "==", "!=":
			return op, 6
		case "<=", ">=":
			return op, 7
		case "<<", ">>":
			return op, 8
		case "**":
			return op, 11
		}
	}
	if text != "" {
		if i := strings.IndexByte("|^&<>+-*/%", text[0]); i >= 0 {
			return text[:1], [...]int{3, 4, 5, 7, 7, 9, 9, 10, 10, 10}[i]
		}
	}
	return "", 0
}

func (e *evaluator) binary(least int) int64 {
	left := e.unary()
	for {
		e.skipSpace()
		op, precedence := operatorAt(e.text[e.pos:])
		if precedence < least || strings.HasPrefix(e.text[e.pos+len(op):], "=") {
			return left
		}
		e.take(op)
		e.skipSpace()
		operand := e.pos
		if op != "**" {
			precedence++
		}
		skip := op == "&&" && left == 0 || op == "||" && left != 0
		right := e.nest(skip, func(e *evaluator) int64 { return e.binary(precedence) })
		left = e.apply(op, left, right, operand)
	}
}

func (e *evaluator) apply(op string, x, y int64, operand int) int64 {
	if !e.active() {
		return 0
	}
	switch op {
	case "+":
		return x + y
	case "-":
		return x - y
	case "*":
		return x * y
	case "/", "%":
		if y == 0 {
			e.fail("division by 0", operand)
			return 0
		}
		if op == "/" {
			return x / y
		}
		return x % y
	case "**":
		if y < 0 {
			e.fail("exponent less than 0", e.last)
		}
		return power(x, y)
	case "<<":
		return x << (y & 63)
	case ">>":
		return x >> (y & 63)
	case "&":
		return x & y
	case "^":
		return x ^ y
	case "|":
		return x | y
	}
	return truth(compare(op, x, y))
}

func compare(op string, x, y int64) bool {
	switch op {
	case "<":
		return x < y
	case ">":
		return x > y
	case "<=":
		return x <= y
	case ">=":
		return x >= y
	case "==":
		return x == y
	case "!=":
		return x != y
	case "&&":
		return x != 0 && y != 0
	}
	return x != 0 || y != 0
}

func truth(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func power(base, exponent int64) int64 {
	result := int64(1)
	for ; exponent > 0; exponent >>= 1 {
		if exponent&1 != 0 {
			result *= base
		}
		base *= base
	}
	return result
}

func (e *evaluator) unary() int64 {
	if e.skipSpace(); e.pos < len(e.text) && isWordByte(e.text[e.pos]) {
		return e.operand()
	}
	start := e.pos
	if step := e.step(); step != 0 {
		if target := e.target(); target.name != "" {
			return e.increase(target, step) + step
		}
		e.pos = start
	}
	switch {
	case e.take("!"):
		return truth(e.nest(false, (*evaluator).unary) == 0)
	case e.take("~"):
		return ^e.nest(false, (*evaluator).unary)
	case e.take("-"):
		return -e.nest(false, (*evaluator).unary)
	case e.take("+"):
		return e.nest(false, (*evaluator).unary)
	case e.take("("):
		value := e.nest(false, (*evaluator).sequence)
		if !e.take(")") {
			e.fail("missing `)'", e.last)
		}
		return value
	}
	return e.operand()
}

// step reads ++ or --.
func (e *evaluator) step() int64 {
	switch {
	case e.take("++"):
		return 1
	case e.take("--"):
		return -1
	}
	return 0
}

// increase adds to a variable, and returns its old value.
func (e *evaluator) increase(target target, step int64) int64 {
	ref := e.resolve(target)
	old := e.load(ref)
	e.store(ref, old+step)
	return old
}

func (e *evaluator) operand() int64 {
	if e.pos < len(e.text) {
		e.last = e.pos
		if c := e.text[e.pos]; '0' <= c && c <= '9' {
			return e.number()
		}
	}
	target := e.target()
	if target.name == "" {
		e.fail("syntax error: operand expected", e.last)
		return 0
	}
	if step := e.step(); step != 0 {
		return e.increase(target, step)
	}
	return e.load(e.resolve(target))
}

// A target is a variable as it is written.
type target struct {
	name, subscript string
	isElement       bool
}

func (e *evaluator) target() target {
	e.skipSpace()
	t := target{name: e.text[e.pos : e.pos+tree.NameLength(e.text[e.pos:])]}
	e.pos += len(t.name)
	if t.name == "" || !strings.HasPrefix(e.text[e.pos:], "[") {
		return t
	}
	for i, depth := e.pos, 0; i < len(e.text); i++ {
		switch e.text[i] {
		case '\\':
			i++
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				t.subscript, t.isElement, e.pos = e.text[e.pos+1:i], true, i+1
				return t
			}
		}
	}
	e.fail("bad array subscript", e.pos-len(t.name))
	return target{}
}

func (e *evaluator) resolve(t target) Ref {
	if !t.isElement || !e.active() {
		return Ref{Name: t.name}
	}
	ref, err := e.env.Element(t.name, t.subscript)
	e.check(err)
	return ref
}

func (e *evaluator) load(ref Ref) int64 {
	if !e.active() {
		return 0
	}
	value, err := e.env.Load(ref)
	e.check(err)
	return value
}

func (e *evaluator) store(ref Ref, value int64) {
	if e.active() {
		e.check(e.env.Store(ref, value))
	}
}

const allDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ@_"

func isWordByte(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c == '@' || c == '#'
}

func (e *evaluator) number() int64 {
	start := e.pos
	for e.pos < len(e.text) && isWordByte(e.text[e.pos]) {
		e.pos++
	}
	text := e.text[start:e.pos]
	if value, ok := Decimal(text); ok {
		return value
	}
	value, problem := parseNumber(text)
	if problem != "" {
		e.check(fmt.Errorf(`%s: %s (error token is "%s")`, strings.TrimLeft(e.text[:e.pos], " \t\n"), problem, text))
	}
	return value
}

func parseNumber(text string) (value int64, problem string) {
	base := 10
	if prefix, digits, ok := strings.Cut(text, "#"); ok {
		base, _ = strconv.Atoi(prefix)
		switch text = digits; {
		case prefix[0] == '0' || strings.Contains(digits, "#"):
			return 0, "invalid number"
		case base < 2 || base > len(allDigits):
			return 0, "invalid arithmetic base"
		case digits == "":
			return 0, "invalid integer constant"
		}
	} else if strings.HasPrefix(text, "0x") || strings.HasPrefix(text, "0X") {
		base, text = 16, text[2:]
	} else if text[0] == '0' {
		base = 8
	}
	if base <= 36 {
		text = strings.ToLower(text)
	}
	for i := range len(text) {
		digit := strings.IndexByte(allDigits, text[i])
		if digit >= base {
			return 0, "value too great for base"
		}
		value = value*int64(base) + int64(digit)
	}
	return value, ""
}
