package interp

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mirage-mount/mirage-mount/policy"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/arith"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A deniedError is a write to the named variable that the host refused.
type deniedError string

func (e deniedError) Error() string { return string(e) + ": permission denied" }

func isDenied(err error) bool {
	_, denied := errors.AsType[deniedError](err)
	return denied
}

func readOnlyError(name string) error { return fmt.Errorf("%s: readonly variable", name) }

func invalidName(name string) error { return fmt.Errorf("`%s': not a valid identifier", name) }

// guard is the one door for the writes that a script makes: it runs apply between the
// host's hooks, and undoes it if they refuse.
func (sh *shell) guard(verb policy.Verb, target arith.Ref, value string, apply func()) error {
	hooks := sh.runner.config.Vars
	write := VarWrite{Verb: verb, Name: target.Name, Value: value}
	if sh.runner.hooked {
		write.Old, write.WasSet = sh.describeOld(target)
	}
	if sh.isHidden(target.Name) {
		if hooks.HiddenWrite != nil {
			hooks.HiddenWrite(sh.ctx, VarWrite{Verb: verb, Name: target.Name})
		}
		return deniedError(target.Name)
	}
	if hooks.Before != nil && !hooks.Before(sh.ctx, write) {
		return deniedError(target.Name)
	}
	var saved *variable
	if hooks.After != nil {
		saved = sh.snapshot(target.Name)
	}
	apply()
	if hooks.After != nil && !hooks.After(sh.ctx, write) {
		sh.bind(target.Name, saved)
		return deniedError(target.Name)
	}
	sh.noticeWrite(target.Name)
	return nil
}

func (sh *shell) describeOld(target arith.Ref) (old string, wasSet bool) {
	v := sh.vars[target.Name]
	if target.IsElement {
		return v.get(target.Key)
	}
	return strings.Join(v.values(), " "), v.isSet()
}

// follow returns what a name stands for after namerefs, which may have a subscript.
func (sh *shell) follow(name string) (target string, err error) {
	const maxHops = 8
	target = name
	for range maxHops {
		v := sh.vars[target]
		if !v.is(NameRef) || v.value == "" {
			return target, nil
		}
		target = v.value
	}
	return name, fmt.Errorf("warning: %s: circular name reference", name)
}

// cutSubscript splits name[subscript]. It reports whether text is that or a plain name.
func (sh *shell) cutSubscript(text string) (name, subscript string, ok bool) {
	length := tree.NameLength(text)
	if length == 0 || length == len(text) {
		return text, "", length > 0
	}
	if text[length] != '[' || len(text) < length+3 || !strings.HasSuffix(text, "]") {
		return text, "", false
	}
	if end := tree.SubscriptEnd(text, length, sh.reading()); end >= 0 && end < len(text) {
		return text, "", false
	}
	return text[:length], text[length+1 : len(text)-1], true
}

// locate resolves a name or name[subscript], as a builtin's argument or a nameref has it.
func (sh *shell) locate(text string) (arith.Ref, error) {
	target, err := sh.follow(text)
	if err != nil {
		return arith.Ref{}, err
	}
	name, subscript, ok := sh.cutSubscript(target)
	switch {
	case !ok:
		return arith.Ref{}, invalidName(target)
	case subscript == "":
		return arith.Ref{Name: name, Key: zeroKey}, nil
	}
	sh.nest()
	defer sh.unnest()
	return sh.element(name, sh.expandSubscript(subscript))
}

func (sh *shell) expandSubscript(text string) string {
	if !strings.ContainsAny(text, "$`\\'\"") {
		return text
	}
	word, err := tree.ReadFragment(text, sh.reading())
	if err != nil {
		return text
	}
	return sh.expandText(word)
}

var errBadSubscript = errors.New("bad array subscript")

// element resolves a subscript that has been expanded.
func (sh *shell) element(name, subscript string) (arith.Ref, error) {
	name, err := sh.follow(name)
	if err != nil {
		return arith.Ref{}, err
	}
	if !tree.IsName(name) {
		return arith.Ref{}, invalidName(name)
	}
	key, err := sh.key(sh.lookup(name), subscript)
	if errors.Is(err, errBadSubscript) {
		err = fmt.Errorf("%s[%s]: %w", name, subscript, err)
	}
	return arith.Ref{Name: name, Key: key, IsElement: true}, err
}

func (sh *shell) key(v *variable, subscript string) (array.Key, error) {
	if v.is(Associative) {
		if subscript == "" {
			return array.Key{}, errBadSubscript
		}
		return array.Key{Name: subscript}, nil
	}
	index, err := sh.evaluate(subscript)
	if index < 0 && v.is(Indexed) {
		index += v.end()
	}
	if index < 0 && err == nil {
		err = errBadSubscript
	}
	return array.Key{Index: index}, err
}

// assignName gives a value to a name or name[subscript].
func (sh *shell) assignName(name, value string) error {
	target, err := sh.locate(name)
	if err != nil {
		return err
	}
	return sh.store(target, value, false)
}

// store gives a value to a variable or an element, or appends to it.
func (sh *shell) store(target arith.Ref, value string, appends bool) error {
	if !target.IsElement {
		target.Key = zeroKey
	}
	v := sh.lookup(target.Name)
	if v.is(ReadOnly) {
		return readOnlyError(target.Name)
	}
	value, err := sh.shape(v, target.Key, value, appends)
	if err != nil {
		return err
	}
	if v.is(NameRef) && !target.IsElement {
		if _, _, ok := sh.cutSubscript(value); !ok {
			return invalidName(value)
		}
	}
	return sh.guard(policy.VerbSet, target, value, func() {
		if v != nil && sh.vars[target.Name] == nil {
			sh.setSpecial(target.Name, value)
			return
		}
		own := sh.writable(target.Name)
		if target.IsElement {
			own.makeArray(Indexed)
		}
		if own.put(target.Key, value); own.array != nil {
			sh.checkSize(own.array.Size())
		} else if sh.opts.allexport {
			own.attrs |= Exported
		}
	})
}

// shape returns what a variable's attributes make of a value.
func (sh *shell) shape(v *variable, key array.Key, value string, appends bool) (string, error) {
	var old string
	if appends {
		old, _ = v.get(key)
	}
	if v.is(Integer) {
		base, baseErr := sh.evaluate(old)
		n, err := sh.evaluate(value)
		return strconv.FormatInt(base+n, 10), errors.Join(baseErr, err)
	}
	sh.checkSize(len(old) + len(value))
	switch value = old + value; {
	case v.is(Lower):
		return sh.mapCase(value, ",,", nil), nil
	case v.is(Upper):
		return sh.mapCase(value, "^^", nil), nil
	}
	return value, nil
}

// assign carries out an assignment.
func (sh *shell) assign(a *tree.Assign) error {
	if a.Value == nil {
		if a.Index != nil {
			return fmt.Errorf("%s[%s]: cannot assign list to array member", a.Name, a.Index.Raw)
		}
		name, _ := sh.follow(a.Name)
		items := sh.expandItems(a.Elements, sh.vars[name].is(Associative))
		sh.traceText(a.Raw)
		return sh.storeArray(a.Name, items, a.Append)
	}
	value := sh.expandText(a.Value)
	sh.traceAssignment(a, value)
	var target arith.Ref
	var err error
	switch {
	case a.Index == nil:
		target, err = sh.locate(a.Name)
	case a.Index.Raw == "":
		err = fmt.Errorf("%s[]: %w", a.Name, errBadSubscript)
	default:
		target, err = sh.element(a.Name, sh.expandText(a.Index))
	}
	if err != nil {
		return err
	}
	return sh.store(target, value, a.Append)
}

// assignForCommand carries out an assignment that stands before a command, in the top scope.
func (sh *shell) assignForCommand(a *tree.Assign) error {
	if a.Index != nil {
		return invalidName(a.Name + "[" + a.Index.Raw + "]")
	}
	_, value, _ := strings.Cut(a.Raw, "=")
	if a.Value != nil {
		value = sh.expandText(a.Value)
	}
	name, err := sh.arrayName(a.Name)
	if err != nil {
		return err
	}
	if a.Append {
		if value, err = sh.shape(sh.vars[name], zeroKey, value, true); err != nil {
			return err
		}
	}
	sh.traceAssignment(a, value)
	return sh.guard(policy.VerbSet, arith.Ref{Name: name}, value, func() {
		sh.shadow(name, len(sh.scopes)-1)
		v := sh.writable(name)
		v.attrs, v.value = Exported, value
	})
}

// unset removes a variable, without following a nameref.
func (sh *shell) unset(name string) error {
	v := sh.lookup(name)
	if v.is(ReadOnly) {
		return fmt.Errorf("%s: cannot unset: readonly variable", name)
	}
	return sh.guard(policy.VerbUnset, arith.Ref{Name: name}, "", func() {
		switch {
		case v == nil:
		case sh.vars[name] == nil:
			sh.unspecial = with(sh.unspecial, name, true)
		case v.level > 0 && v.level == sh.functionLevel():
			sh.bind(name, &variable{attrs: Unset, level: v.level, outer: v.outer})
		default:
			sh.bind(name, v.outer)
		}
	})
}

func (sh *shell) unsetElement(target arith.Ref) error {
	switch v := sh.vars[target.Name]; {
	case v == nil:
		return sh.unset(target.Name)
	case v.is(ReadOnly):
		return fmt.Errorf("%s: cannot unset: readonly variable", target.Name)
	case v.array == nil && target.Key.Index == 0:
		return sh.unset(target.Name)
	case v.array == nil:
		return fmt.Errorf("%s: not an array variable", target.Name)
	}
	return sh.guard(policy.VerbUnset, target, "", func() { sh.writable(target.Name).array.Delete(target.Key) })
}
