// Package array holds the shell's two kinds of array.
package array

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
)

// A Key picks an element: Index in an indexed array, Name in an associative one.
type Key struct {
	Index int64
	Name  string
}

// An Array is an indexed or an associative array.
type Array interface {
	Get(Key) (value string, ok bool)
	Set(Key, string)
	Delete(Key)
	Len() int
	// Keys and Values list the elements in bash's order. The caller owns the result.
	Keys() []string
	Values() []string
	// Size is roughly the memory in use, in bytes.
	Size() int
	Clone() Array
}

const elementCost = 16

// Indexed is a sparse array. The zero value is empty.
type Indexed struct {
	indices []int64 // ascending
	values  []string
	bytes   int
}

// Of returns an array that holds values from index 0.
func Of(values ...string) *Indexed {
	a := &Indexed{}
	for i, value := range values {
		a.Set(Key{Index: int64(i)}, value)
	}
	return a
}

func (a *Indexed) find(index int64) (position int, found bool) {
	if index >= a.End() {
		return len(a.indices), false
	}
	if 0 <= index && index < int64(len(a.indices)) && a.indices[index] == index {
		return int(index), true
	}
	return slices.BinarySearch(a.indices, index)
}

// End returns one more than the highest index in use.
func (a *Indexed) End() int64 {
	if len(a.indices) == 0 {
		return 0
	}
	return a.indices[len(a.indices)-1] + 1
}

// From returns at most count values, from the first whose index is at least index.
func (a *Indexed) From(index, count int64) []string {
	position, _ := a.find(index)
	rest := a.values[position:]
	return slices.Clone(rest[:min(count, int64(len(rest)))])
}

// Get implements [Array].
func (a *Indexed) Get(key Key) (string, bool) {
	if position, found := a.find(key.Index); found {
		return a.values[position], true
	}
	return "", false
}

// Set implements [Array].
func (a *Indexed) Set(key Key, value string) {
	position, found := a.find(key.Index)
	if !found {
		a.indices = slices.Insert(a.indices, position, key.Index)
		a.values = slices.Insert(a.values, position, "")
	}
	a.bytes += len(value) - len(a.values[position])
	a.values[position] = value
}

// Delete implements [Array].
func (a *Indexed) Delete(key Key) {
	if position, found := a.find(key.Index); found {
		a.bytes -= len(a.values[position])
		a.indices = slices.Delete(a.indices, position, position+1)
		a.values = slices.Delete(a.values, position, position+1)
	}
}

// Len implements [Array].
func (a *Indexed) Len() int { return len(a.values) }

// Keys implements [Array].
func (a *Indexed) Keys() []string {
	keys := make([]string, len(a.indices))
	for i, index := range a.indices {
		keys[i] = strconv.FormatInt(index, 10)
	}
	return keys
}

// Values implements [Array].
func (a *Indexed) Values() []string { return slices.Clone(a.values) }

// Size implements [Array].
func (a *Indexed) Size() int { return a.bytes + elementCost*len(a.values) }

// Clone implements [Array].
func (a *Indexed) Clone() Array {
	return &Indexed{indices: slices.Clone(a.indices), values: slices.Clone(a.values), bytes: a.bytes}
}

// Associative is an array with text for keys. The zero value is empty.
type Associative struct {
	entries map[string]entry
	added   int
	bytes   int
}

type entry struct {
	value string
	hash  uint32
	// age orders the entries of one bucket.
	age int
}

// Get implements [Array].
func (a *Associative) Get(key Key) (string, bool) {
	e, ok := a.entries[key.Name]
	return e.value, ok
}

// Set implements [Array].
func (a *Associative) Set(key Key, value string) {
	if a.entries == nil {
		a.entries = map[string]entry{}
	}
	e, ok := a.entries[key.Name]
	if !ok {
		a.added++
		a.bytes += len(key.Name)
		e = entry{hash: hash(key.Name), age: a.added}
	}
	a.bytes += len(value) - len(e.value)
	e.value = value
	a.entries[key.Name] = e
}

// hash is FNV-1 over signed bytes.
func hash(key string) uint32 {
	const basis, prime = 2166136261, 16777619
	h := uint32(basis)
	for i := range len(key) {
		h = h*prime ^ uint32(int8(key[i]))
	}
	return h
}

// Delete implements [Array].
func (a *Associative) Delete(key Key) {
	if e, ok := a.entries[key.Name]; ok {
		a.bytes -= len(key.Name) + len(e.value)
		delete(a.entries, key.Name)
	}
}

// Len implements [Array].
func (a *Associative) Len() int { return len(a.entries) }

// Keys lists the keys as bash's hash table does: by bucket, and then newest first.
func (a *Associative) Keys() []string {
	const buckets = 1024
	return slices.SortedFunc(maps.Keys(a.entries), func(x, y string) int {
		ex, ey := a.entries[x], a.entries[y]
		return cmp.Or(cmp.Compare(ex.hash%buckets, ey.hash%buckets), cmp.Compare(ey.age, ex.age))
	})
}

// Values implements [Array].
func (a *Associative) Values() []string {
	values := a.Keys()
	for i, key := range values {
		values[i] = a.entries[key].value
	}
	return values
}

// Size implements [Array].
func (a *Associative) Size() int { return a.bytes + elementCost*len(a.entries) }

// Clone implements [Array].
func (a *Associative) Clone() Array {
	return &Associative{entries: maps.Clone(a.entries), added: a.added, bytes: a.bytes}
}
