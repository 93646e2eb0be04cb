package interp

import (
	"fmt"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// attributeOrder holds the letters of attributeBits, in the order in which they are printed.
const attributeOrder = "aAinrtxlu"

var attributeBits = [...]Attrs{Indexed, Associative, Integer, NameRef, ReadOnly, Traced, Exported, Lower, Upper}

func attributeLetters(v *variable) string {
	var letters []byte
	for i, bit := range attributeBits {
		if v.is(bit) {
			letters = append(letters, attributeOrder[i])
		}
	}
	return string(letters)
}

func asksForAssociative(arg string) bool {
	return strings.HasPrefix(arg, "-") && strings.Contains(arg, "A")
}

// A declarer is one run of declare or its kin.
type declarer struct {
	*builtinCall
	add, remove Attrs
	// flags holds the letters that are not attributes.
	flags string
	// level is the scope to declare in, or -1 for wherever the name is bound.
	level int
}

func (d *declarer) has(flag string) bool { return strings.Contains(d.flags, flag) }

// parse reads the options, of which letters are allowed, and returns the operands.
func (d *declarer) parse(letters string) (operands []string, ok bool) {
	for operands = d.args; len(operands) > 0; operands = operands[1:] {
		arg := operands[0]
		if arg == "--" {
			return operands[1:], true
		}
		if len(arg) < 2 || arg[0] != '-' && arg[0] != '+' {
			break
		}
		for _, letter := range arg[1:] {
			switch i := strings.IndexRune(attributeOrder, letter); {
			case !strings.ContainsRune(letters, letter):
				d.usage("%c%c: invalid option", arg[0], letter)
				return nil, false
			case i < 0:
				d.flags += string(letter)
			case arg[0] == '-':
				d.add |= attributeBits[i]
			default:
				d.remove |= attributeBits[i]
			}
		}
	}
	return operands, true
}

func builtinDeclare(c *builtinCall) int {
	d := &declarer{builtinCall: c, level: c.sh.functionLevel()}
	if c.name == "local" && d.level == 0 {
		return c.fail("can only be used in a function")
	}
	operands, ok := d.parse(attributeOrder + "fFgp")
	if !ok {
		return 2
	}
	if d.has("g") {
		d.level = 0
	} else if d.level == 0 {
		d.level = -1
	}
	switch {
	case d.has("f") || d.has("F"):
		return d.functions(operands)
	case len(operands) == 0 && len(c.args) == 0 && c.name != "local":
		return c.listVariables()
	case len(operands) == 0:
		return d.list()
	case d.has("p"):
		return d.show(operands)
	}
	return d.declareAll(operands)
}

func builtinExport(c *builtinCall) int {
	d := &declarer{builtinCall: c, level: -1}
	operands, ok := d.parse("aAfnp")
	if !ok {
		return 2
	}
	attr := Exported
	if c.name == "readonly" {
		attr = ReadOnly
	}
	if d.add&NameRef != 0 {
		d.add, d.remove = d.add&^NameRef, attr&Exported
	} else {
		d.add |= attr
	}
	switch {
	case d.has("f"):
		return d.functions(operands)
	case len(operands) == 0:
		return d.list()
	}
	return d.declareAll(operands)
}

func (d *declarer) declareAll(operands []string) (status int) {
	for _, operand := range operands {
		if operand == "-" && d.name == "local" {
			saved := d.sh.opts
			d.sh.scopes[d.sh.functionLevel()].options = &saved
			continue
		}
		status = max(status, d.failure(d.declare(operand)))
	}
	return status
}

// A declared is one operand of declare.
type declared struct {
	name, subscript, value string
	assigns, appends       bool
	// items are the elements of name=(...), if isArray is set.
	items   []item
	isArray bool
}

func (d *declarer) split(operand string) (declared, error) {
	end := tree.NameLength(operand)
	o := declared{name: operand[:end]}
	if strings.HasPrefix(operand[end:], "[") && d.name != "export" && d.name != "readonly" {
		if closed := tree.SubscriptEnd(operand, end, d.sh.reading()); closed > end+2 {
			o.subscript, end = operand[end+1:closed-1], closed
		}
	}
	rest, appends := strings.CutPrefix(operand[end:], "+")
	o.value, o.assigns = strings.CutPrefix(rest, "=")
	if o.appends = appends; o.name == "" || !o.assigns && end < len(operand) {
		return o, invalidName(operand)
	}
	o.items, o.isArray = d.arrays[operand]
	return o, nil
}

func (d *declarer) declare(operand string) error {
	o, err := d.split(operand)
	if err != nil {
		return err
	}
	sh := d.sh
	v := sh.vars[o.name]
	if (d.add|d.remove)&NameRef == 0 && (d.level <= 0 || v != nil && v.level == d.level) {
		target, err := sh.follow(o.name)
		if err != nil {
			return err
		}
		if target != o.name {
			o.name, o.subscript, _ = sh.cutSubscript(target)
			return d.change(o)
		}
	}
	if d.level < 0 {
		return d.change(o)
	}
	if !o.assigns && d.level > 0 && v.isSet() && v.level == d.level-1 && v.level > 0 && !sh.scopes[v.level].function {
		o.value, o.assigns = v.value, true // the value from "name=value function"
	}
	return sh.within(o.name, d.level, func() error { return d.changeIn(o) })
}

// changeIn is change, with a binding of its own in the declarer's scope.
func (d *declarer) changeIn(o declared) error {
	sh := d.sh
	outer := sh.vars[o.name]
	if d.level == 0 || outer != nil && outer.level == d.level {
		return d.change(o)
	}
	if v := sh.lookup(o.name); v.is(ReadOnly) && v.level == 0 {
		return readOnlyError(o.name)
	}
	if o.assigns {
		sh.shadow(o.name, d.level)
	} else if err := sh.guard(policy.VerbMark, arith.Ref{Name: o.name}, "", func() { sh.shadow(o.name, d.level) }); err != nil {
		return err
	}
	err := d.change(o)
	if err != nil {
		sh.bind(o.name, outer)
	}
	return err
}

// change sets the attributes that shape a value, then the value, then the others. If the
// host refuses any step, none stays.
func (d *declarer) change(o declared) (err error) {
	sh := d.sh
	if sh.runner.hooked {
		saved := sh.snapshot(o.name)
		defer func() {
			if isDenied(err) {
				sh.bind(o.name, saved)
			}
		}()
	}
	if err := d.check(o); err != nil {
		return err
	}
	const late = Exported | ReadOnly
	shaping := d.add &^ late
	if o.subscript != "" && !sh.vars[o.name].is(Associative) && shaping&Associative == 0 {
		shaping |= Indexed
	}
	if shaping|d.remove != 0 || !o.assigns && d.add == 0 && sh.vars[o.name] == nil {
		if err := sh.mark(o.name, shaping, d.remove); err != nil {
			return err
		}
	}
	if o.assigns {
		if err := d.assign(o); err != nil {
			return err
		}
	}
	if d.add&late == 0 {
		return nil
	}
	return sh.mark(o.name, d.add&late, 0)
}

func (d *declarer) check(o declared) error {
	v := d.sh.lookup(o.name)
	switch {
	case v.is(ReadOnly) && (o.assigns || d.remove&ReadOnly != 0):
		return readOnlyError(o.name)
	case v.is(Indexed) && d.add&Associative != 0:
		return fmt.Errorf("%s: cannot convert indexed to associative array", o.name)
	case v.is(Associative) && d.add&Indexed != 0:
		return fmt.Errorf("%s: cannot convert associative to indexed array", o.name)
	case v.is(d.remove & (Indexed | Associative)):
		return fmt.Errorf("%s: cannot destroy array variables in this way", o.name)
	case d.add&NameRef == 0:
		return nil
	case v.is(Indexed|Associative) || o.subscript != "" || o.isArray:
		return fmt.Errorf("%s: reference variable cannot be an array", o.name)
	}
	target, given := o.value, o.assigns
	if !given {
		target, given = v.get(zeroKey)
	}
	if _, _, ok := d.sh.cutSubscript(target); given && !ok {
		return fmt.Errorf("`%s': invalid variable name for name reference", target)
	}
	if target == o.name {
		return fmt.Errorf("%s: nameref variable self references not allowed", o.name)
	}
	return nil
}

func (d *declarer) assign(o declared) error {
	sh := d.sh
	v := sh.vars[o.name]
	mayParse := v.is(Indexed|Associative) && (d.add&(Indexed|Associative) != 0 || d.name != "export" && d.name != "readonly")
	if !o.isArray && mayParse && o.subscript == "" && strings.HasPrefix(o.value, "(") && strings.HasSuffix(o.value, ")") {
		elements, err := tree.ReadArray(o.value, sh.reading())
		if err != nil {
			return err
		}
		o.items, o.isArray = sh.expandItems(elements, v.is(Associative)), true
	}
	switch {
	case o.isArray && o.subscript != "":
		return fmt.Errorf("%s[%s]: cannot assign list to array member", o.name, o.subscript)
	case o.isArray:
		return sh.storeArray(o.name, o.items, o.appends)
	case o.subscript == "":
		return sh.store(arith.Ref{Name: o.name}, o.value, o.appends)
	}
	target, err := sh.element(o.name, sh.expandSubscript(o.subscript))
	if err != nil {
		return err
	}
	return sh.store(target, o.value, o.appends)
}

// mark changes a variable's attributes, and declares it if need be.
func (sh *shell) mark(name string, add, remove Attrs) error {
	current := sh.lookup(name)
	value, _ := current.get(zeroKey)
	return sh.guard(policy.VerbMark, arith.Ref{Name: name}, value, func() {
		if current != nil && sh.vars[name] == nil || current == nil && add == 0 && remove != 0 {
			return
		}
		v := sh.writable(name)
		if add&(Lower|Upper) != 0 {
			v.attrs &^= Lower | Upper
		}
		if add&Associative != 0 {
			v.makeArray(Associative)
		} else if add&Indexed != 0 {
			v.makeArray(Indexed)
		}
		v.attrs = (v.attrs | add&^(Indexed|Associative)) &^ remove
	})
}
