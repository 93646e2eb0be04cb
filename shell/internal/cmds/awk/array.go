package awk

import (
	"slices"
	"strconv"
	"strings"
)

// A key is a subscript. One that is a plain integer is kept as such, to spare formatting it.
type key struct {
	text      string
	index     int64
	isInteger bool
}

func integerKey(index int64) key { return key{index: index, isInteger: true} }

func textKey(text string) key {
	digits := strings.TrimPrefix(text, "-")
	if digits == "" || digits[0] == '0' && text != "0" {
		return key{text: text}
	}
	for i := range len(digits) {
		if !isDigit(digits[i]) {
			return key{text: text}
		}
	}
	if index, err := strconv.ParseInt(text, 10, 64); err == nil {
		return integerKey(index)
	}
	return key{text: text}
}

func (k key) String() string {
	if k.isInteger {
		return strconv.FormatInt(k.index, 10)
	}
	return k.text
}

type element struct {
	value
	serial int // 0 if this place in a run is empty
}

// An array remembers the order in which its elements were made.
type array struct {
	run     []element // elements 1, 2, 3 and on, for as long as they are made in order
	holes   int
	byIndex map[int64]*element
	byText  map[string]*element
	made    int
}

func (a *array) len() int { return len(a.run) - a.holes + len(a.byIndex) + len(a.byText) }

func (a *array) find(k key) *element {
	switch {
	case !k.isInteger:
		return a.byText[k.text]
	case uint64(k.index-1) >= uint64(len(a.run)):
		return a.byIndex[k.index]
	case a.run[k.index-1].serial == 0:
		return nil
	}
	return &a.run[k.index-1]
}

// at returns an element, which it makes if need be. The pointer is valid until the next is made.
func (a *array) at(k key) *value {
	if e := a.find(k); e != nil {
		return &e.value
	}
	a.made++
	fresh := element{serial: a.made}
	switch {
	case k.isInteger && uint64(k.index-1) < uint64(len(a.run)):
		a.run[k.index-1], a.holes = fresh, a.holes-1
	case k.isInteger && k.index == int64(len(a.run))+1:
		a.run = append(a.run, fresh)
	case k.isInteger:
		return &insert(&a.byIndex, k.index, fresh).value
	default: // The copy lets go of the record that the key was cut from.
		return &insert(&a.byText, strings.Clone(k.text), fresh).value
	}
	return &a.run[k.index-1].value
}

func insert[K comparable](table *map[K]*element, k K, e element) *element {
	if *table == nil {
		*table = map[K]*element{}
	}
	(*table)[k] = &e
	return &e
}

func (a *array) remove(k key) {
	switch e := a.find(k); {
	case e == nil:
	case !k.isInteger:
		delete(a.byText, k.text)
	case uint64(k.index-1) >= uint64(len(a.run)):
		delete(a.byIndex, k.index)
	default:
		// A sliding window over the input must not leave a place behind for every line.
		if *e, a.holes = (element{}), a.holes+1; a.holes > 64+len(a.run)/2 {
			a.disperse()
		}
	}
}

func (a *array) disperse() {
	for i, e := range a.run {
		if e.serial != 0 {
			insert(&a.byIndex, int64(i+1), e)
		}
	}
	a.run, a.holes = nil, 0
}

func (a *array) clear() { *a = array{run: a.run[:0]} }

func (a *array) keys() []key {
	type numbered struct {
		key
		serial int
	}
	all := make([]numbered, 0, a.len())
	for i, e := range a.run {
		if e.serial != 0 {
			all = append(all, numbered{integerKey(int64(i + 1)), e.serial})
		}
	}
	for index, e := range a.byIndex {
		all = append(all, numbered{integerKey(index), e.serial})
	}
	for text, e := range a.byText {
		all = append(all, numbered{key{text: text}, e.serial})
	}
	slices.SortFunc(all, func(x, y numbered) int { return x.serial - y.serial })
	keys := make([]key, len(all))
	for i, entry := range all {
		keys[i] = entry.key
	}
	return keys
}
