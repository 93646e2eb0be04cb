// Package keyfile reads, filters and merges other programs' settings by key. It takes JSON, with
// or without comments, TOML, and lines of "key = value" under sections.
package keyfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Format is how a file is written.
type Format uint8

// The formats.
const (
	Opaque Format = iota // it has no keys that we know of
	JSON
	TOML
	Lines
)

// FormatOf goes by a file's extension, and so never gives Lines.
func FormatOf(name string) Format {
	switch path.Ext(name) {
	case ".json", ".jsonc":
		return JSON
	case ".toml":
		return TOML
	}
	return Opaque
}

// A File is a tree of keys in JSON or TOML. One in JSON keeps its order and its comments.
type File struct {
	format Format
	root   hujson.Value
}

// A Key is the names that lead to a value.
type Key []string

// maxNesting is more than any settings need. The parsers recurse.
const maxNesting = 1000

// Parse reads a file whose top is a table. An empty one has no keys.
func Parse(format Format, data []byte) (*File, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	switch {
	case err != nil:
		return nil, err
	case format != JSON && format != TOML:
		return nil, errors.New("it is neither JSON nor TOML")
	case nesting(data) > maxNesting:
		return nil, errors.New("it is nested too deeply")
	case len(bytes.TrimSpace(data)) == 0:
		data = []byte("{}")
	case format == TOML:
		if data, err = tomlToJSON(data); err != nil {
			return nil, err
		}
	}
	root, err := hujson.Parse(data)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if tableOf(&root) == nil {
		return nil, errors.New("it is not a table of keys")
	}
	return &File{format, root}, nil
}

// nesting is at least the depth of a text: once a bracket closes inside a string, it may be
// counted as open for good.
func nesting(data []byte) (deepest int) {
	depth, quoted := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case c == '\n':
			quoted = false
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
		}
		deepest = max(deepest, depth)
	}
	return deepest
}

func tomlToJSON(data []byte) ([]byte, error) {
	var tree map[string]any // whatever another program keeps there
	if err := toml.Unmarshal(data, &tree); err != nil {
		return nil, err
	}
	if tree == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(tree)
}

// Bytes writes the file in its own format.
func (f *File) Bytes() ([]byte, error) {
	if f.format == JSON {
		return f.root.Pack(), nil
	}
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(plain(&f.root)))
	decoder.UseNumber()
	if err := decoder.Decode(&tree); err != nil {
		return nil, err
	}
	var text bytes.Buffer
	err := toml.NewEncoder(&text).SetMarshalJSONNumbers(true).Encode(tree)
	return text.Bytes(), err
}

// plain returns a value as JSON with no comments or spaces.
func plain(v *hujson.Value) []byte {
	clone := v.Clone()
	clone.Minimize()
	return clone.Pack()
}

func tableOf(v *hujson.Value) *hujson.Object {
	if v == nil {
		return nil
	}
	table, _ := v.Value.(*hujson.Object)
	return table
}

func nameOf(m *hujson.ObjectMember) string { return m.Name.Value.(hujson.Literal).String() }

// member returns the value that counts for a name, which is the last, or nil.
func member(table *hujson.Object, name string) *hujson.Value {
	if table == nil {
		return nil
	}
	for i := range slices.Backward(table.Members) {
		if nameOf(&table.Members[i]) == name {
			return &table.Members[i].Value
		}
	}
	return nil
}

// remove drops the members that gone picks. It leaves no comma after the last, which plain JSON forbids.
func remove(table *hujson.Object, gone func(*hujson.ObjectMember) bool) {
	kept := table.Members[:0]
	for i := range table.Members {
		if !gone(&table.Members[i]) {
			kept = append(kept, table.Members[i])
		}
	}
	if table.Members = kept; len(kept) > 0 {
		kept[len(kept)-1].Value.AfterExtra = nil
	}
}

// A Value is what a key holds, as JSON.
type Value struct {
	Key  Key
	JSON json.RawMessage
}

// Find returns the values that choose keeps.
func (f *File) Find(choose func(key Key, isTable bool) Choice) (found []Value) {
	var walk func(*hujson.Object, Key)
	walk = func(table *hujson.Object, above Key) {
		for i := range table.Members {
			m := &table.Members[i]
			key, inner := append(slices.Clip(above), nameOf(m)), tableOf(&m.Value)
			switch choice := choose(key, inner != nil); {
			case choice == Keep:
				found = append(found, Value{key, plain(&m.Value)})
			case choice == Enter && inner != nil:
				walk(inner, key)
			}
		}
	}
	walk(tableOf(&f.root), nil)
	return found
}

// A Choice is what becomes of a key.
type Choice uint8

// The choices, from the least that is kept to the most.
const (
	Drop  Choice = iota
	Enter        // keep it only if it is a table, and ask about each of its keys
	Keep
)

// Filter drops keys.
func (f *File) Filter(choose func(Key) Choice) { filter(tableOf(&f.root), nil, choose) }

func filter(table *hujson.Object, above Key, choose func(Key) Choice) {
	remove(table, func(m *hujson.ObjectMember) bool {
		key := append(slices.Clip(above), nameOf(m))
		choice := choose(key)
		if choice != Enter {
			return choice == Drop
		}
		inner := tableOf(&m.Value)
		if inner == nil {
			return true
		}
		filter(inner, key, choose)
		return false
	})
}

// Set replaces the value at a key, which must be there, by some JSON.
func (f *File) Set(key Key, value []byte) error {
	parsed, err := hujson.Parse(value)
	at := &f.root
	for _, name := range key {
		if table := tableOf(at); table == nil || member(table, name) == nil {
			return fmt.Errorf("there is no key %s", strings.Join(key, "."))
		}
		at = member(tableOf(at), name)
	}
	if err == nil {
		at.Value = parsed.Value
	}
	return err
}
