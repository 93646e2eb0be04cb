package interp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A parameter is what ${...} names, before any operator.
type parameter struct {
	// target is the variable or element. Its Name is also that of a special parameter.
	target   arith.Ref
	variable *variable
	set      bool
	text     string
	// sigil is '@' or '*' if the parameter is a list.
	sigil byte
	list  []string
}

func (b *builder) param(p *tree.Param, quoted bool) {
	sh := b.sh
	sh.nest()
	defer sh.unnest()
	if p.Length {
		b.expansion(strconv.Itoa(sh.length(p)), quoted)
		return
	}
	value := sh.resolve(p)
	switch op := strings.TrimPrefix(p.Op, ":"); op {
	case "-", "=", "?", "+":
		missing := !value.set || op != p.Op && sh.isNull(value, quoted)
		switch {
		case op == "-" && missing, op == "+" && !missing:
			b.parts(p.Word.Parts, quoted, true)
			return
		case op == "+":
			value.text, value.list = "", value.list[:min(len(value.list), 1)]
		case missing:
			value = sh.supply(p, value)
		}
	default:
		sh.checkBound(p, value)
		value = sh.operate(p, value)
	}
	if value.sigil != 0 {
		b.list(value.list, value.sigil, quoted)
	} else {
		b.expansion(value.text, quoted)
	}
}

func (sh *shell) checkBound(p *tree.Param, value parameter) {
	if !value.set && value.sigil == 0 && sh.opts.nounset {
		sh.fatal("%s: unbound variable", displayName(p))
	}
}

func displayName(p *tree.Param) string {
	switch {
	case p.Index != nil:
		return p.Name + "[" + p.Index.Raw + "]"
	case p.Indirect:
		return "!" + p.Name
	case !tree.IsName(p.Name) && p.Op == "":
		return "$" + p.Name
	}
	return p.Name
}

func (sh *shell) isNull(value parameter, quoted bool) bool {
	if value.sigil == '*' && quoted && sh.separator() == "" {
		return strings.Join(value.list, "") == ""
	}
	return value.text == "" && (len(value.list) == 0 || len(value.list) == 1 && value.list[0] == "")
}

// supply carries out ${x=word} or ${x?word} for a missing x.
func (sh *shell) supply(p *tree.Param, value parameter) parameter {
	text := sh.expandText(p.Word)
	switch {
	case p.Op == "?":
		sh.fatal("%s: %s", displayName(p), cmp.Or(text, "parameter not set"))
	case p.Op == ":?":
		sh.fatal("%s: %s", displayName(p), cmp.Or(text, "parameter null or not set"))
	case !tree.IsName(value.target.Name) || value.sigil != 0:
		sh.abandon(fmt.Errorf("$%s: cannot assign in this way", displayName(p)))
	}
	if err := sh.store(value.target, text, false); err != nil {
		sh.abandon(err)
	}
	return sh.fetch(value.target)
}

func (sh *shell) length(p *tree.Param) int {
	if name, _ := sh.follow(p.Name); listSigil(p.Index) != 0 && sh.vars[name].is(Indexed|Associative) {
		return sh.vars[name].array.Len()
	}
	value := sh.parameter(p.Name, p.Index)
	if value.sigil != 0 {
		return len(value.list)
	}
	if p.Index == nil || value.variable == nil {
		sh.checkBound(p, value)
	}
	if count := utf8.RuneCountInString(value.text); count == len(value.text) || !sh.bytewise() {
		return count
	}
	return len(value.text)
}

func listSigil(index *tree.Word) byte {
	if index != nil && (index.Raw == "@" || index.Raw == "*") {
		return index.Raw[0]
	}
	return 0
}

// resolve finds the parameter, through ${!...} if that is asked for.
func (sh *shell) resolve(p *tree.Param) parameter {
	if !p.Indirect {
		return sh.parameter(p.Name, p.Index)
	}
	if p.Op == "@" || p.Op == "*" {
		names := slices.DeleteFunc(sh.variableNames(), func(name string) bool {
			return !strings.HasPrefix(name, p.Name) || !sh.vars[name].isSet()
		})
		return parameter{sigil: p.Op[0], list: names, set: true}
	}
	if v := sh.vars[p.Name]; v.is(NameRef) && p.Index == nil {
		name, _ := sh.follow(p.Name)
		return parameter{text: name, set: v.isSet()}
	}
	pointer := sh.parameter(p.Name, p.Index)
	if listSigil(p.Index) != 0 && p.Op == "" {
		return parameter{sigil: pointer.sigil, list: pointer.variable.keys(), set: true}
	}
	if !pointer.set {
		if pointer.variable == nil && tree.IsName(p.Name) {
			sh.abandon(fmt.Errorf("%s: invalid indirect expansion", p.Name))
		}
		return parameter{}
	}
	return sh.named(pointer.text + strings.Join(pointer.list, " "))
}

// named returns the parameter that a text such as "x", "1" or "a[i]" names.
func (sh *shell) named(text string) parameter {
	if text != "" && (strings.Trim(text, "0123456789") == "" || len(text) == 1 && strings.ContainsAny(text, "@*#?-$!")) {
		return sh.parameter(text, nil)
	}
	name, subscript, ok := sh.cutSubscript(text)
	if !ok {
		sh.abandon(fmt.Errorf("%s: invalid variable name", text))
	}
	if subscript == "" {
		return sh.parameter(name, nil)
	}
	index, err := tree.ReadFragment(subscript, sh.reading())
	sh.mustRead(err)
	sh.nest()
	defer sh.unnest()
	return sh.parameter(name, index)
}

func (sh *shell) parameter(name string, index *tree.Word) parameter {
	if tree.NameLength(name[:1]) == 0 {
		return sh.specialParameter(name)
	}
	target, err := sh.follow(name)
	if err != nil {
		sh.report(err)
		return parameter{}
	}
	if sigil := listSigil(index); sigil != 0 {
		v := sh.lookup(target)
		list := v.values()
		return parameter{target: arith.Ref{Name: target}, variable: v, sigil: sigil, list: list, set: len(list) > 0}
	}
	switch {
	case target != name && !tree.IsName(target) && index == nil:
		return sh.named(target)
	case target != name && !tree.IsName(target):
		return parameter{}
	case index == nil:
		return sh.fetch(arith.Ref{Name: target, Key: zeroKey})
	}
	element, err := sh.element(target, sh.expandText(index))
	if errors.Is(err, errBadSubscript) {
		sh.report(err)
		return parameter{}
	} else if err != nil {
		sh.abandon(err)
	}
	return sh.fetch(element)
}

func (sh *shell) fetch(target arith.Ref) parameter {
	value := parameter{target: target, variable: sh.lookup(target.Name)}
	value.text, value.set = value.variable.get(target.Key)
	return value
}

func (sh *shell) specialParameter(name string) parameter {
	value := parameter{target: arith.Ref{Name: name}, set: true}
	switch name {
	case "@", "*":
		value.sigil, value.list, value.set = name[0], sh.params, len(sh.params) > 0
	case "#":
		value.text = strconv.Itoa(len(sh.params))
	case "?":
		value.text = strconv.Itoa(sh.status)
	case "$":
		value.text = strconv.Itoa(sh.rootPID)
	case "-":
		if value.text = sh.opts.letters(); sh.file == "" {
			value.text += "c"
		}
	case "!":
		if value.set = sh.lastJob != 0; value.set {
			value.text = strconv.Itoa(sh.lastJob)
		}
	default:
		n, _ := strconv.Atoi(name)
		if value.set = n <= len(sh.params); n == 0 {
			value.text = sh.name
		} else if value.set {
			value.text = sh.params[n-1]
		}
	}
	return value
}

// slice carries out ${x:offset:length}.
func (sh *shell) slice(p *tree.Param, value parameter) parameter {
	offset, length := sh.mustEvaluate(p.Word), int64(math.MaxInt64)
	if p.With != nil {
		length = sh.mustEvaluate(p.With)
	}
	if value.sigil != 0 && value.variable.isSet() && value.variable.array == nil {
		value = parameter{text: value.variable.value}
	}
	ok := length >= 0
	if value.sigil == 0 {
		value.text, ok = sh.substring(value.text, offset, length)
	} else if ok {
		value.list = sh.sublist(value, offset, length)
	}
	if !ok {
		sh.abandon(fmt.Errorf("%d: substring expression < 0", length))
	}
	return value
}

func (sh *shell) sublist(value parameter, offset, length int64) []string {
	var elements *array.Indexed
	switch v := value.variable; {
	case v.is(Indexed):
		elements = v.array.(*array.Indexed)
	case v.is(Associative):
		// Bash counts these from 1, and takes 0 for 1.
		if elements = array.Of(value.list...); offset > 0 {
			offset--
		}
	case tree.IsName(value.target.Name):
		return nil
	default:
		elements = array.Of(slices.Concat([]string{sh.name}, value.list)...)
	}
	if offset < 0 {
		offset += elements.End()
	}
	if offset < 0 {
		return nil
	}
	return elements.From(offset, length)
}

func (sh *shell) substring(text string, offset, length int64) (_ string, ok bool) {
	count := int64(utf8.RuneCountInString(text))
	if count < int64(len(text)) && sh.bytewise() {
		count = int64(len(text))
	}
	if offset < 0 {
		offset += count
	}
	if offset < 0 || offset > count {
		return "", true
	}
	if length < 0 {
		length += count - offset
	}
	if length = min(length, count-offset); length < 0 {
		return "", false
	}
	if count == int64(len(text)) {
		return text[offset : offset+length], true
	}
	text = text[runeOffset(text, offset):]
	return text[:runeOffset(text, length)], true
}

// runeOffset returns the offset just past the first count characters.
func runeOffset(text string, count int64) int {
	for offset := range text {
		if count == 0 {
			return offset
		}
		count--
	}
	return len(text)
}
