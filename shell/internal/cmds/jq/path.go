package jq

import (
	"math"
	"slices"
	"unicode/utf8"
)

const maxArrayIndex = 1 << 26

// A trail is a path, from its end. The root has no parent.
type trail struct {
	parent *trail
	key    value
}

func (in item) child(key value) (item, error) {
	v, err := indexValue(in.v, key)
	if in.path == nil {
		return item{v: v}, err
	}
	return item{v, &trail{in.path, key}}, err
}

// paths passes on the path of each output of f.
func (f filter) paths(e *env, in value, out func(path []value) error) error {
	return f(e, item{in, &trail{}}, func(x item) error {
		if x.path == nil {
			return throw("Invalid path expression with result %s", excerpt(x.v, 30))
		}
		var path []value
		for t := x.path; t.parent != nil; t = t.parent {
			path = append(path, t.key)
		}
		slices.Reverse(path)
		return out(path)
	})
}

func indexValue(v, key value) (value, error) {
	list, isArray := v.([]value)
	switch key := key.(type) {
	case string:
		if o, ok := v.(*object); ok {
			return o.get(key), nil
		} else if v != nil {
			return nil, throw("Cannot index %s with string \"%s\"", typeOf(v), key)
		}
		return nil, nil
	case float64:
		if i := position(key, len(list)); 0 <= i && i < len(list) && key == math.Trunc(key) {
			return list[i], nil
		} else if isArray || v == nil {
			return nil, nil
		}
	case *object:
		if text, ok := v.(string); ok {
			start, end, err := bounds(key, utf8.RuneCountInString(text), "string")
			return string([]rune(text)[start:end]), err
		} else if isArray {
			start, end, err := bounds(key, len(list), "array")
			return list[start:end:end], err
		} else if v == nil {
			return nil, nil
		}
	case []value:
		if isArray {
			return positionsOf(list, key), nil
		}
	}
	return nil, throw("Cannot index %s with %s", typeOf(v), typeOf(key))
}

// position counts a negative index from the end.
func position(index float64, length int) int {
	if index < 0 {
		return toInt(index) + length
	}
	return toInt(index)
}

func bounds(slice *object, length int, kind string) (start, end int, err error) {
	limits := [2]float64{0, float64(length)}
	for i, name := range []string{"start", "end"} {
		n, isNumber := slice.get(name).(float64)
		if !isNumber && (slice.get(name) != nil || slice.find(name) < 0) {
			return 0, 0, throw("Start and end indices of an %s slice must be numbers", kind)
		}
		if n < 0 {
			n += float64(length)
		}
		if isNumber {
			limits[i] = max(min(n, float64(length)), 0)
		}
	}
	start = toInt(limits[0])
	return start, max(start, toInt(math.Ceil(limits[1]))), nil
}

func positionsOf(list, wanted []value) (found []value) {
	for i := 0; i+len(wanted) <= len(list) && len(wanted) > 0; i++ {
		if slices.CompareFunc(list[i:i+len(wanted)], wanted, compare) == 0 {
			found = append(found, float64(i))
		}
	}
	return found
}

func follow(in item, path []value) (result item, err error) {
	for i := 0; i < len(path) && err == nil; i++ {
		in, err = in.child(path[i])
	}
	return in, err
}

// An editor makes a series of changes to a value. It copies each container once, and
// changes its own copies in place, so that .[] |= f takes linear time.
type editor struct {
	root  value
	owned ownership
}

// An ownership says whether the editor has copied a container, and which of those inside it.
type ownership struct {
	mine     bool
	children map[value]*ownership
}

// change replaces what lies at path by what f makes of it.
func (ed *editor) change(path []value, f func(old value) (value, error)) error {
	root, err := ed.owned.change(ed.root, path, f)
	ed.root = root
	return err
}

func (own *ownership) change(v value, path []value, f func(value) (value, error)) (value, error) {
	if len(path) == 0 {
		*own = ownership{} // f may keep what it is given, or use it twice
		return f(v)
	}
	key := path[0]
	if list, isArray := v.([]value); isArray && rank(key) == rank(0.0) {
		key = float64(position(key.(float64), len(list)))
		if key.(float64) < 0 {
			return nil, throw("Out of bounds negative array index")
		}
	}
	old, err := indexValue(v, key)
	if err != nil {
		return nil, err
	}
	member, err := own.child(key, len(path) > 1).change(old, path[1:], f)
	if err != nil {
		return nil, err
	}
	return own.set(v, key, member)
}

func (own *ownership) child(key value, keep bool) *ownership {
	if rank(key) > rank("") { // A slice moves what follows it.
		*own = ownership{}
		return &ownership{}
	}
	if !keep {
		delete(own.children, key)
		return &ownership{}
	}
	if own.children == nil {
		own.children = map[value]*ownership{}
	}
	if own.children[key] == nil {
		own.children[key] = &ownership{}
	}
	return own.children[key]
}

// set returns v with a new member, given a key that can index it.
func (own *ownership) set(v, key, member value) (value, error) {
	list, isArray := v.([]value)
	switch key := key.(type) {
	case string:
		o, _ := v.(*object)
		switch {
		case o == nil:
			o, own.mine = newObject(1), true
		case own.mine:
		case o.find(key) < 0:
			o = &object{o.layout, o.values} // a new key leaves the shared values alone
		default:
			o, own.mine = o.clone(), true
		}
		o.put(key, member)
		return o, nil
	case float64:
		switch i := toInt(key); {
		case i < 0:
			return nil, throw("Out of bounds negative array index")
		case i > maxArrayIndex:
			return nil, throw("Array index too large")
		case i >= len(list):
			return extend(list, append(make([]value, i-len(list)), member)...), nil
		case !own.mine:
			list, own.mine = slices.Clone(list), true
		}
		list[toInt(key)] = member
		return list, nil
	case *object:
		replacement, ok := member.([]value)
		if !isArray && v != nil {
			break
		} else if !ok {
			return nil, throw("A slice of an array can only be assigned another array")
		}
		start, end, err := bounds(key, len(list), "array")
		return slices.Concat(list[:start], replacement, list[end:]), err
	}
	return nil, throw("Cannot update field at object index of %s", typeOf(v))
}

// assign compiles =, += and their kin.
func assign(target, source filter, combine func(old, operand value) (value, error)) filter {
	return func(e *env, in item, out sink) error {
		return source.each(e, in.v, func(operand value) error {
			ed := editor{root: in.v}
			err := target.paths(e, in.v, func(path []value) error {
				return ed.change(path, func(old value) (value, error) { return combine(old, operand) })
			})
			return out.emit(ed.root, err)
		})
	}
}

// modify compiles |=, which deletes where the update yields nothing.
func modify(target, update filter) filter {
	return func(e *env, in item, out sink) error {
		ed := editor{root: in.v}
		var emptied []value
		err := target.paths(e, in.v, func(path []value) error {
			return ed.change(path, func(v value) (value, error) {
				label, found := &env{}, false
				err := label.land(update.each(e, v, func(first value) error {
					v, found = first, true
					return jump{label}
				}))
				if !found {
					emptied = append(emptied, path)
				}
				return v, err
			})
		})
		if err != nil {
			return err
		}
		return out.emit(deletePaths(ed.root, emptied))
	}
}

func setPath(in value, args []value) (value, error) {
	path, ok := args[0].([]value)
	if !ok {
		return nil, throw("Path must be specified as an array")
	}
	ed := editor{root: in}
	err := ed.change(path, func(value) (value, error) { return args[1], nil })
	return ed.root, err
}

func deletePaths(in, list value) (value, error) {
	members, ok := list.([]value)
	if !ok {
		return nil, throw("Paths must be specified as an array")
	}
	paths := make([][]value, len(members))
	for i, member := range slices.SortedFunc(slices.Values(members), compare) {
		if paths[i], ok = member.([]value); !ok {
			return nil, throw("Path must be specified as array, not %s", typeOf(member))
		}
	}
	if len(paths) == 0 {
		return in, nil
	} else if len(paths[0]) == 0 {
		return nil, nil
	}
	return deleteSorted(in, paths)
}

// deleteSorted removes the ends of paths, none of which is empty, all at once.
func deleteSorted(v value, paths [][]value) (value, error) {
	ed := editor{root: v}
	var doomed []value
	for len(paths) > 0 {
		key, tails := paths[0][0], [][]value{paths[0][1:]}
		for paths = paths[1:]; len(paths) > 0 && compare(paths[0][0], key) == 0; paths = paths[1:] {
			tails = append(tails, paths[0][1:])
		}
		member, err := indexValue(v, key)
		if len(tails[0]) == 0 {
			doomed = append(doomed, key)
		} else if member != nil {
			err = ed.change([]value{key}, func(old value) (value, error) { return deleteSorted(old, tails) })
		}
		if err != nil {
			return nil, err
		}
	}
	return deleteKeys(ed.root, doomed)
}

// deleteKeys takes sorted keys that can index v.
func deleteKeys(v value, keys []value) (value, error) {
	if len(keys) == 0 || v == nil {
		return v, nil
	}
	if o, ok := v.(*object); ok {
		result := newObject(len(o.values))
		for i, key := range o.keys() {
			if _, found := slices.BinarySearchFunc(keys, value(key), compare); !found {
				result.put(key, o.values[i])
			}
		}
		return result, nil
	}
	list, isArray := v.([]value)
	if !isArray {
		return nil, throw("Cannot delete fields from %s", typeOf(v))
	}
	list = slices.Clone(list)
	for _, key := range keys {
		var start, end int
		switch key := key.(type) {
		case float64:
			start = position(key, len(list))
			end = start + 1
		case *object:
			start, end, _ = bounds(key, len(list), "array") // the caller has tried it
		default:
			return nil, throw("Cannot delete %s element of array", typeOf(key))
		}
		for i := max(start, 0); i < min(end, len(list)); i++ {
			list[i] = unused{}
		}
	}
	return slices.DeleteFunc(list, func(member value) bool { return member == unused{} }), nil
}
