package interp

import (
	"maps"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/array"
	"github.com/mirage-mount/mirage-mount/shell/internal/interp/tree"
)

// A variable is the innermost binding of a name. Subshells share it until one writes.
type variable struct {
	attrs Attrs
	value string
	array array.Array
	// level is the index of its scope, and outer the binding that it shadows.
	level int
	outer *variable
	// Only owner may change it in place, and only within the epoch.
	owner *shell
	epoch uint64
}

// A scope is the globals, a function's locals, or the assignments before a command.
type scope struct {
	names    []string
	function bool
	// options, if set, are restored at its end, as "local -" asks.
	options *options
}

// zeroKey is the element that an array's bare name stands for.
var zeroKey = array.Key{Name: "0"}

func (v *variable) is(attrs Attrs) bool { return v != nil && v.attrs&attrs != 0 }

func (v *variable) isSet() bool { return v != nil && !v.is(Unset) }

// get returns an element. A scalar is its own element 0.
func (v *variable) get(key array.Key) (value string, ok bool) {
	switch {
	case !v.isSet():
		return "", false
	case v.array != nil:
		return v.array.Get(key)
	case key.Index != 0:
		return "", false
	}
	return v.value, true
}

func (v *variable) values() []string {
	switch {
	case !v.isSet():
		return nil
	case v.array != nil:
		return v.array.Values()
	}
	return []string{v.value}
}

func (v *variable) keys() []string {
	switch {
	case !v.isSet():
		return nil
	case v.array != nil:
		return v.array.Keys()
	}
	return []string{"0"}
}

// end returns one more than the highest index.
func (v *variable) end() int64 {
	if !v.isSet() {
		return 0
	}
	if list, ok := v.array.(*array.Indexed); ok {
		return list.End()
	}
	return 1
}

// makeArray turns a scalar into an array of the given kind, and leaves an array as it is.
func (v *variable) makeArray(kind Attrs) {
	if v.array != nil {
		return
	}
	if v.array = (&array.Indexed{}); kind == Associative {
		v.array = &array.Associative{}
	}
	if v.isSet() {
		v.array.Set(zeroKey, v.value)
	}
	v.attrs, v.value = v.attrs&^NameRef|kind, ""
}

// lookup returns a variable without following namerefs, or nil.
func (sh *shell) lookup(name string) *variable {
	if v := sh.vars[name]; v != nil {
		return v
	}
	return sh.special(name)
}

// text returns the value of a variable that the shell itself consults.
func (sh *shell) text(name string) string {
	value, _ := sh.vars[name].get(zeroKey)
	return value
}

func (sh *shell) isHidden(name string) bool {
	hidden := sh.runner.config.Vars.Hidden
	return hidden != nil && hidden(name)
}

// writable returns a variable that may be changed in place, making it if need be.
func (sh *shell) writable(name string) *variable {
	sh.changed = true
	v, epoch := sh.vars[name], sh.runner.epoch.Load()
	if v != nil && v.owner == sh && v.epoch == epoch {
		return v
	}
	own := &variable{attrs: Unset}
	if v != nil {
		*own = *v
		if v.array != nil {
			own.array = v.array.Clone()
		}
	}
	own.owner, own.epoch, sh.vars[name] = sh, epoch, own
	return own
}

// snapshot returns a variable in a form that later writes leave alone, for bind.
func (sh *shell) snapshot(name string) *variable {
	v := sh.vars[name]
	if v != nil && v.owner == sh && v.epoch == sh.runner.epoch.Load() {
		v.owner = nil
	}
	return v
}

func (sh *shell) bind(name string, v *variable) {
	sh.changed = true
	if v == nil {
		delete(sh.vars, name)
	} else {
		sh.vars[name] = v
	}
}

// keep sets a variable that the shell keeps up by itself. No hook sees it, so it follows
// no nameref.
func (sh *shell) keep(name, value string) {
	if !sh.isHidden(name) && !sh.vars[name].is(ReadOnly|NameRef) {
		sh.writable(name).put(zeroKey, value)
	}
}

func (v *variable) put(key array.Key, value string) {
	if v.attrs &^= Unset; v.array != nil {
		v.array.Set(key, value)
	} else {
		v.value = value
	}
}

func (sh *shell) pushScope(function bool) { sh.scopes = append(sh.scopes, scope{function: function}) }

func (sh *shell) popScope() {
	level := len(sh.scopes) - 1
	for _, name := range sh.scopes[level].names {
		if v := sh.vars[name]; v != nil && v.level == level {
			sh.bind(name, v.outer)
			sh.noticeWrite(name)
		}
	}
	if saved := sh.scopes[level].options; saved != nil {
		for name := range strings.FieldsSeq(setOptionNames) {
			sh.opts.set(name, saved.on(name))
		}
	}
	sh.scopes = sh.scopes[:level]
}

// functionLevel returns the index of the running function's scope, or 0.
func (sh *shell) functionLevel() int {
	level := len(sh.scopes) - 1
	for level > 0 && !sh.scopes[level].function {
		level--
	}
	return level
}

// shadow gives a name a new, unset binding in a scope, unless it has one there.
func (sh *shell) shadow(name string, level int) {
	outer := sh.vars[name]
	if outer != nil && outer.level == level {
		return
	}
	v := &variable{attrs: Unset, level: level, outer: outer, owner: sh, epoch: sh.runner.epoch.Load()}
	if outer.is(Exported) {
		v.attrs |= Exported
	}
	sh.vars[name] = v
	sh.scopes[level].names = append(sh.scopes[level].names, name)
}

// within runs change while the bindings of name in scopes above level are out of the way.
func (sh *shell) within(name string, level int, change func() error) error {
	v := sh.vars[name]
	if v == nil || v.level <= level {
		return change()
	}
	inner := *v
	sh.bind(name, v.outer)
	defer func() {
		inner.outer = sh.vars[name]
		sh.bind(name, &inner)
	}()
	return sh.within(name, level, change)
}

func (sh *shell) variableNames() []string {
	names := slices.Sorted(maps.Keys(sh.vars))
	return slices.DeleteFunc(names, func(name string) bool { return !tree.IsName(name) })
}

const functionPrefix, functionSuffix = "BASH_FUNC_", "%%"

// environment returns the exported variables and functions as NAME=value.
func (sh *shell) environment() []string {
	env := make([]string, 0, len(sh.vars))
	for name, v := range sh.vars {
		for v.is(Unset) {
			v = v.outer
		}
		if v.is(Exported) && v.array == nil {
			env = append(env, name+"="+v.value)
		}
	}
	for name, f := range sh.funcs {
		if f.exported {
			body := strings.TrimPrefix(f.String(), name+" () \n")
			env = append(env, functionPrefix+name+functionSuffix+"=() "+body)
		}
	}
	slices.Sort(env)
	return env
}
