package jq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A value is nil, a bool, a float64, a string, a []value or an *object. It never
// changes once a filter has seen it.
type value = any

// unused fills the spare capacity of a slice that extend made.
type unused struct{}

// extend returns list with more after it, and leaves list as it was. The first to
// extend a list takes its spare capacity, so building one an element at a time is linear.
func extend(list []value, more ...value) []value {
	if size := len(list) + len(more); len(more) == 0 || size <= cap(list) && list[:size][len(list)] == (unused{}) {
		return append(list, more...)
	}
	longer := withRoom(2*len(list) + len(more))
	return append(append(longer, list...), more...)
}

func withRoom(size int) []value {
	list := make([]value, size)
	for i := range list {
		list[i] = unused{}
	}
	return list[:0]
}

// A layout is a list of keys that only grows. Objects share it, each using a prefix.
type layout struct {
	keys  []string
	index map[string]int // of the first len(index) keys, once there are many
}

// An object keeps its keys in the order in which they were added.
type object struct {
	layout *layout
	values []value
}

func newObject(size int) *object { return &object{&layout{}, withRoom(size)} }

// objectOf takes keys and values in turn.
func objectOf(pairs ...value) *object {
	o := newObject(len(pairs) / 2)
	for pair := range slices.Chunk(pairs, 2) {
		o.put(pair[0].(string), pair[1])
	}
	return o
}

func (o *object) keys() []string { return o.layout.keys[:len(o.values)] }

func (o *object) sortedKeys() []string { return slices.Sorted(slices.Values(o.keys())) }

func (o *object) find(key string) int {
	const few = 12
	l := o.layout
	if len(o.values) <= few {
		return slices.Index(o.keys(), key)
	}
	if l.index == nil {
		l.index = map[string]int{}
	}
	for i := len(l.index); i < len(o.values); i++ {
		l.index[l.keys[i]] = i
	}
	if i, found := l.index[key]; found && i < len(o.values) {
		return i
	}
	return -1
}

func (o *object) get(key string) value {
	if i := o.find(key); i >= 0 {
		return o.values[i]
	}
	return nil
}

// expects reports whether the layout has key next, so that it cannot be in o yet.
func (o *object) expects(key string) bool {
	return len(o.values) < len(o.layout.keys) && o.layout.keys[len(o.values)] == key
}

// put changes o, whose values no other object may share.
func (o *object) put(key string, v value) {
	if !o.expects(key) {
		if i := o.find(key); i >= 0 {
			o.values[i] = v
			return
		}
		if len(o.values) < len(o.layout.keys) {
			o.layout = &layout{keys: slices.Clone(o.keys())}
		}
		o.layout.keys = append(o.layout.keys, key)
	}
	o.values = extend(o.values, v)
}

func (o *object) clone() *object { return &object{o.layout, slices.Clone(o.values)} }

// merged returns o with the members of other. It shares o's values unless it replaces one.
func (o *object) merged(other *object) *object {
	result := &object{o.layout, o.values}
	if slices.ContainsFunc(other.keys(), func(key string) bool { return o.find(key) >= 0 }) {
		result = o.clone()
	}
	for i, key := range other.keys() {
		result.put(key, other.values[i])
	}
	return result
}

func listOf[T any](items []T) []value {
	list := make([]value, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func truthy(v value) bool { return v != nil && v != false }

// rank orders the types.
func rank(v value) int {
	switch v.(type) {
	case nil:
		return 0
	case bool:
		return 1
	case float64:
		return 2
	case string:
		return 3
	case []value:
		return 4
	}
	return 5
}

func typeOf(v value) string {
	return [...]string{"null", "boolean", "number", "string", "array", "object"}[rank(v)]
}

func compare(a, b value) int {
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	switch a := a.(type) {
	case bool:
		if a == b {
			return 0
		} else if a {
			return 1
		}
		return -1
	case float64:
		if a != a { // NaN is less than everything, even itself.
			return -1
		}
		return cmp.Compare(a, b.(float64))
	case string:
		return strings.Compare(a, b.(string))
	case []value:
		return slices.CompareFunc(a, b.([]value), compare)
	case *object:
		return compareObjects(a, b.(*object))
	}
	return 0
}

func compareObjects(a, b *object) int {
	keys := a.sortedKeys()
	order := slices.Compare(keys, b.sortedKeys())
	for i := 0; order == 0 && i < len(keys); i++ {
		order = compare(a.get(keys[i]), b.get(keys[i]))
	}
	return order
}

// A thrown is an error that try can catch.
type thrown struct{ payload value }

func (t *thrown) Error() string { return toText(t.payload) }

func throw(format string, args ...any) error { return &thrown{fmt.Sprintf(format, args...)} }

// describe shows a value in a message.
func describe(v value) string { return typeOf(v) + " (" + excerpt(v, 15) + ")" }

func excerpt(v value, size int) string {
	text := toJSON(v)
	if len(text) >= size {
		return strings.ToValidUTF8(text[:size-4], "\ufffd") + "..."
	}
	return text
}
