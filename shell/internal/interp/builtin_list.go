package interp

import (
	"maps"
	"slices"
	"strings"

	"github.com/mirage-mount/mirage-mount/shell/internal/interp/format"
)

// declaration returns what declare -p prints, without the newline.
func declaration(name string, v *variable) string {
	letters := attributeLetters(v)
	if letters == "" {
		letters = "-"
	}
	switch head := "declare -" + letters + " " + name; {
	case !v.isSet():
		return head
	case v.array == nil:
		return head + "=" + format.Double(v.value)
	default:
		return head + "=" + arrayLiteral(v)
	}
}

func arrayLiteral(v *variable) string {
	elements := v.values()
	for i, key := range v.keys() {
		elements[i] = "[" + format.Key(key) + "]=" + format.Double(elements[i])
	}
	if v.is(Associative) && len(elements) > 0 {
		elements = append(elements, "")
	}
	return "(" + strings.Join(elements, " ") + ")"
}

// list prints the variables that have the attributes asked for.
func (d *declarer) list() int {
	var out strings.Builder
	for _, name := range d.sh.variableNames() {
		v := d.sh.vars[name]
		kinds, others := d.add&(Indexed|Associative), d.add&^(Indexed|Associative)
		if (kinds == 0 || v.is(kinds)) && (others == 0 || v.is(others)) && (d.name != "local" || v.level == d.level) {
			out.WriteString(declaration(name, v) + "\n")
		}
	}
	return d.print(out.String())
}

func (d *declarer) show(names []string) (status int) {
	for _, name := range names {
		if v := d.sh.lookup(name); v != nil && (d.name != "local" || v.level == d.level) {
			status = max(status, d.print(declaration(name, v)+"\n"))
		} else {
			status = d.fail("%s: not found", name)
		}
	}
	return status
}

// listVariables prints what a bare set does.
func (c *builtinCall) listVariables() int {
	var out strings.Builder
	for _, name := range c.sh.variableNames() {
		if v := c.sh.vars[name]; v.isSet() && v.array != nil {
			out.WriteString(name + "=" + arrayLiteral(v) + "\n")
		} else if v.isSet() {
			out.WriteString(name + "=" + format.Value(v.value) + "\n")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.sh.funcs)) {
		out.WriteString(c.sh.funcs[name].String() + "\n")
	}
	return c.print(out.String())
}

func (f *function) attrs() *variable {
	v := &variable{}
	if f.exported {
		v.attrs |= Exported
	}
	if f.readOnly {
		v.attrs |= ReadOnly
	}
	return v
}

// functions prints functions, or marks them.
func (d *declarer) functions(names []string) (status int) {
	sh := d.sh
	if d.add&^(Exported|ReadOnly) != 0 {
		return d.usage("-%s is not supported for functions", attributeLetters(&variable{attrs: d.add}))
	}
	if len(names) == 0 {
		return d.listFunctions()
	}
	for _, name := range names {
		switch f := sh.funcs[name]; {
		case f == nil && (d.name == "export" || d.name == "readonly"):
			status = d.fail("%s: not a function", name)
		case f == nil:
			status = 1
		case d.add|d.remove != 0:
			marked := *f
			marked.exported = (f.exported || d.add&Exported != 0) && d.remove&Exported == 0
			marked.readOnly = f.readOnly || d.add&ReadOnly != 0
			sh.funcs, sh.changed = with(sh.funcs, name, &marked), true
		case d.has("F"):
			status = max(status, d.print(name+"\n"))
		default:
			status = max(status, d.print(f.String()+"\n"))
		}
	}
	return status
}

func (d *declarer) listFunctions() int {
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(d.sh.funcs)) {
		f := d.sh.funcs[name]
		if d.add != 0 && !f.attrs().is(d.add) {
			continue
		}
		if !d.has("F") {
			out.WriteString(f.String() + "\n")
		}
		if letters := attributeLetters(f.attrs()); d.has("F") || letters != "" {
			out.WriteString("declare -f" + letters + " " + name + "\n")
		}
	}
	return d.print(out.String())
}
