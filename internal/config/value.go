package config

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mirage-mount/mirage-mount/internal/base/suggest"
	"github.com/mirage-mount/mirage-mount/mounts"
)

// A value is a node at its place in a document. A method that cannot read it as the
// type asked for fails the document and returns the zero value.
type value struct {
	*node
	doc *document
	// key is the dotted path to the value, and keyLine the line of its last part.
	key     string
	keyLine int
}

// keys maps each key of a map to the function that reads its value.
type keys map[string]func(value)

func (v value) source() string { return v.doc.source(v.line) }

func (v value) fail(format string, args ...any) { v.failOn(v.line, format, args...) }

func (v value) failOn(line int, format string, args ...any) {
	if v.key == "" {
		v.doc.failAt(line, format, args...)
		return
	}
	v.doc.failAt(line, "%s: %s", v.key, fmt.Sprintf(format, args...))
}

func (v value) absent() bool { return v.kind == kindBlank || v.kind == kindNull }

// pairs yields the keys of a map with their values.
func (v value) pairs() iter.Seq2[string, value] {
	return func(yield func(string, value) bool) {
		if v.kind != kindMap && !v.absent() {
			v.fail(`expected lines of the form "key: value", with a space after the colon`)
		}
		for _, p := range v.node.pairs {
			name := value{node: p.key, doc: v.doc, key: v.key}.str()
			child := value{p.value, v.doc, strings.TrimPrefix(v.key+"."+name, "."), p.key.line}
			if v.doc.err != nil || !yield(name, child) {
				return
			}
		}
	}
}

// fields reads a map whose keys are fixed.
func (v value) fields(known keys) {
	for name, child := range v.pairs() {
		if read := known[name]; read != nil {
			read(child)
			continue
		}
		v.failOn(child.keyLine, "unknown key %q: %s", name, keyFix(name, known))
	}
}

func keyFix(name string, known keys) string {
	_, isPathKey := new(Layer).pathKeys("")[name]
	if isPathKey && known["paths"] != nil {
		return `indent it under "paths:"`
	}
	return suggest.Fix(name, slices.Collect(maps.Keys(known)))
}

// list returns the items of a list. Any other value stands for a list of one.
func (v value) list() []value {
	if v.kind == kindBlank || v.kind == kindNull && v.text != "~" {
		return nil
	}
	if v.kind != kindList {
		return []value{v}
	}
	var items []value
	for _, item := range v.items {
		if item.kind != kindBlank {
			items = append(items, value{item, v.doc, v.key, item.line})
		}
	}
	return items
}

func (v value) str() string {
	if v.kind == kindList || v.kind == kindMap {
		v.fail(`expected text: put it in quotes if it starts with "[" or "{", or holds ": "`)
	}
	return v.expand()
}

// entry reads text that something will be matched against, where a slip would switch a
// rule off unseen.
func (v value) entry() Entry {
	text := v.str()
	switch {
	case strings.TrimSpace(text) == "":
		v.fail("an entry is empty: fill it in or remove it")
	case strings.IndexAny(text, "“”‘’„") == 0:
		v.fail(`%s has typographic quotes, which YAML takes for part of the text: use " instead`, text)
	case v.folded:
		v.fail(`%q runs over several lines: start each entry with "- ", all indented alike`, text)
	case strings.Contains(text, "\n"):
		v.fail(`an entry has several lines: write a list, with "- " before each`)
	case strings.TrimSpace(text) != text:
		v.fail("%q starts or ends with a space: remove it", text)
	case strings.ContainsAny(text, "\u00ad\u200b\u200e\u200f\u2060\ufeff"):
		v.fail("%q holds a character that cannot be seen: remove it", text)
	}
	return Entry{text, v.source()}
}

func (v value) entries() []Entry {
	var entries []Entry
	for _, item := range v.list() {
		entries = append(entries, item.entry())
	}
	return entries
}

func (v value) choice(choices ...string) string {
	text := strings.ToLower(v.str())
	if !slices.Contains(choices, text) {
		v.fail("unknown value %q: %s", text, suggest.Fix(text, choices))
	}
	return text
}

func (v value) boolean() bool {
	switch text := v.str(); strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		v.fail("expected true or false, not %q", text)
	}
	return false
}

func (v value) mode() mounts.Mode {
	mode, err := mounts.ParseMode(v.str())
	if err != nil {
		v.fail("%v", err)
	}
	return mode
}

func (v value) count() int64 {
	n, err := strconv.ParseInt(v.str(), 10, 64)
	if err != nil || n <= 0 {
		v.fail("expected a whole number above 0, not %q", v.text)
	}
	return n
}

func (v value) seconds() time.Duration {
	n, err := strconv.ParseFloat(v.str(), 64)
	if inRange := n >= 0.001 && n <= math.MaxInt32; err != nil || !inRange {
		v.fail("expected a number of seconds above 0, not %q", v.text)
	}
	return time.Duration(n * float64(time.Second))
}

// size reads a number of bytes with an optional binary unit: 512, 64K, 96MB, 2 GiB.
func (v value) size() int64 {
	text := strings.ToUpper(v.str())
	digits := strings.TrimRight(text, "KMGIB ")
	shifts := map[string]int{
		"": 0, "B": 0, "K": 10, "KB": 10, "KIB": 10, "M": 20, "MB": 20, "MIB": 20, "G": 30, "GB": 30, "GIB": 30,
	}
	shift, known := shifts[strings.TrimSpace(text[len(digits):])]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n <= 0 || n > math.MaxInt64>>shift {
		v.fail("expected a size such as 512K, 64MB or 2G, not %q", v.text)
	}
	return n << shift
}

// unsupported reads a key of Mirage's that this version cannot honour.
func unsupported(fix string) func(value) {
	return func(v value) { v.failOn(v.keyLine, "this version does not support the key: %s", fix) }
}

// trusted reads a key that can give an agent more than it would have without the file.
func trusted(read func(value)) func(value) {
	return func(v value) {
		if v.needTrust(); !v.doc.NarrowOnly {
			read(v)
		}
	}
}

func (v value) needTrust() {
	v.doc.widening = append(v.doc.widening, Entry{v.key, v.doc.source(v.keyLine)})
}

// expand fills in each ${NAME}. Anything else in braces stays as it is.
func (v value) expand() string {
	var done strings.Builder
	rest := v.text
	for {
		before, after, found := strings.Cut(rest, "${")
		if done.WriteString(before); !found {
			return done.String()
		}
		tail := strings.TrimLeft(after, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789")
		name := after[:len(after)-len(tail)]
		if isVariableName(name) && strings.HasPrefix(tail, "}") {
			done.WriteString(v.variable(name))
			rest = tail[1:]
		} else {
			done.WriteString("${")
			rest = after
		}
	}
}

// variable needs trust because a rule's text reaches the agent in refusals.
func (v value) variable(name string) string {
	v.doc.widening = append(v.doc.widening, Entry{"${" + name + "}", v.source()})
	if v.doc.Lookup == nil {
		v.fail("${%s} is filled in only in a trusted file: read it, then run: mirage-mount trust -f %s", name, v.doc.Name)
		return ""
	}
	text, ok := v.doc.Lookup(name)
	if !ok {
		v.fail("the variable %s is not set: export it, or write the value in place of ${%[1]s}", name)
	}
	return text
}

func isVariableName(name string) bool {
	for i, c := range []byte(name) {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}
