// Package expr is the command of that name, with integers of any size.
package expr

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/regex"
)

// Commands returns the commands of this package.
func Commands() []command.Command { return []command.Command{{Name: "expr", Run: run}} }

const (
	statusNull    = 1
	statusInvalid = 2
	statusFailure = 3
	maxNesting    = 1000
)

// levels lists the binary operators, the loosest first.
var levels = [...]string{"|", "&", "< <= = == != >= >", "+ -", "* / %", ":"}

func run(p *command.Proc) int {
	words := p.Args[1:]
	if len(words) > 0 && words[0] == "--" {
		words = words[1:]
	}
	if len(words) == 0 {
		return p.UsageError(statusInvalid, errors.New("missing operand"))
	}
	e := evaluator{words: words, regex: regex.Options{AtStart: true, Bytes: regex.BytesLocale(p.LookupEnv), Ctx: p.Ctx}}
	value, err := e.binary(0, true)
	if err == nil && e.at < len(words) {
		err = fmt.Errorf("syntax error: unexpected argument ‘%s’", words[e.at])
	}
	if err != nil {
		p.Errorf("%v", err)
		return statusInvalid
	}
	if _, err := fmt.Fprintln(p.Stdout, value); err != nil {
		return p.WriteError(statusFailure, err)
	}
	if isNull(value) {
		return statusNull
	}
	return 0
}

// An evaluator parses and evaluates in one pass. Where the result is not needed, as on
// the right of a true "|", it only parses.
type evaluator struct {
	words     []string
	at, depth int
	regex     regex.Options
}

func integer(text string) (*big.Int, bool) {
	if strings.HasPrefix(text, "+") {
		return nil, false
	}
	return new(big.Int).SetString(text, 10)
}

func isNull(value string) bool {
	n, isInteger := integer(value)
	return value == "" || isInteger && n.Sign() == 0
}

func (e *evaluator) binary(level int, needed bool) (string, error) {
	if level == len(levels) {
		return e.operand(needed)
	}
	left, err := e.binary(level+1, needed)
	for err == nil && e.at < len(e.words) && slices.Contains(strings.Fields(levels[level]), e.words[e.at]) {
		operator := e.words[e.at]
		e.at++
		decided := operator == "|" && !isNull(left) || operator == "&" && isNull(left)
		var right string
		if right, err = e.binary(level+1, needed && !decided); err == nil && needed {
			left, err = e.apply(operator, left, right)
		}
	}
	return left, err
}

func (e *evaluator) next() (string, error) {
	if e.at == len(e.words) {
		return "", fmt.Errorf("syntax error: missing argument after ‘%s’", e.words[e.at-1])
	}
	e.at++
	return e.words[e.at-1], nil
}

func (e *evaluator) operand(needed bool) (string, error) {
	if e.depth++; e.depth > maxNesting {
		return "", errors.New("expression is nested too deeply")
	}
	defer func() { e.depth-- }()
	word, err := e.next()
	switch word {
	case "+":
		return e.next()
	case ")":
		return "", errors.New("syntax error: unexpected ')'")
	case "(":
		return e.parenthesized(needed)
	case "length", "match", "index", "substr":
		args := make([]string, map[string]int{"length": 1, "match": 2, "index": 2, "substr": 3}[word])
		for i := range args {
			if args[i], err = e.operand(needed); err != nil {
				return "", err
			}
		}
		if needed {
			return e.call(word, args)
		}
	}
	return word, err
}

func (e *evaluator) parenthesized(needed bool) (string, error) {
	value, err := e.binary(0, needed)
	switch {
	case err != nil:
		return "", err
	case e.at == len(e.words):
		return "", fmt.Errorf("syntax error: expecting ')' after ‘%s’", e.words[e.at-1])
	case e.words[e.at] != ")":
		return "", fmt.Errorf("syntax error: expecting ')' instead of ‘%s’", e.words[e.at])
	}
	e.at++
	return value, nil
}

func (e *evaluator) apply(operator, left, right string) (string, error) {
	switch operator {
	case "|":
		if i := slices.IndexFunc([]string{left, right}, func(v string) bool { return !isNull(v) }); i >= 0 {
			return []string{left, right}[i], nil
		}
		return "0", nil
	case "&":
		if isNull(left) || isNull(right) {
			return "0", nil
		}
		return left, nil
	case ":":
		return e.match(left, right)
	case "+", "-", "*", "/", "%":
		return calculate(operator, left, right)
	}
	order := strings.Compare(left, right)
	if a, ok := integer(left); ok {
		if b, ok := integer(right); ok {
			order = a.Cmp(b)
		}
	}
	if holds := [...]string{"< <= !=", "<= = == >=", "> >= !="}[order+1]; slices.Contains(strings.Fields(holds), operator) {
		return "1", nil
	}
	return "0", nil
}

func calculate(operator, left, right string) (string, error) {
	a, leftOK := integer(left)
	b, rightOK := integer(right)
	switch {
	case !leftOK || !rightOK:
		return "", errors.New("non-integer argument")
	case operator == "+":
		a.Add(a, b)
	case operator == "-":
		a.Sub(a, b)
	case operator == "*":
		a.Mul(a, b)
	case b.Sign() == 0:
		return "", errors.New("division by zero")
	case operator == "/":
		a.Quo(a, b)
	default:
		a.Rem(a, b)
	}
	return a.String(), nil
}

func (e *evaluator) characters(text string) []string {
	if !e.regex.Bytes {
		return strings.Split(text, "")
	}
	chars := make([]string, len(text))
	for i := range chars {
		chars[i] = text[i : i+1]
	}
	return chars
}

func (e *evaluator) call(function string, args []string) (string, error) {
	chars := e.characters(args[0])
	switch function {
	case "length":
		return strconv.Itoa(len(chars)), nil
	case "match":
		return e.match(args[0], args[1])
	case "index":
		wanted := e.characters(args[1])
		return strconv.Itoa(1 + slices.IndexFunc(chars, func(c string) bool { return slices.Contains(wanted, c) })), nil
	}
	// What is not a number reads as 0, and one too large as the largest.
	position, _ := strconv.Atoi(args[1])
	length, _ := strconv.Atoi(args[2])
	if position < 1 || position > len(chars) || length < 1 {
		return "", nil
	}
	chars = chars[position-1:]
	return strings.Join(chars[:min(length, len(chars))], ""), nil
}

func (e *evaluator) match(text, pattern string) (string, error) {
	re, err := regex.Compile(pattern, e.regex)
	if err != nil {
		return "", err
	}
	spans, err := re.SubmatchString(text, 0)
	switch {
	case re.Groups() > 0 && (spans == nil || spans[2] < 0):
		return "", err
	case re.Groups() > 0:
		return text[spans[2]:spans[3]], nil
	case spans == nil:
		return "0", err
	}
	return strconv.Itoa(len(e.characters(text[:spans[1]]))), nil
}
