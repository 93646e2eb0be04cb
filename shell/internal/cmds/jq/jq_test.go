package jq

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/itchyny/gojq"

	"github.com/mirage-mount/mirage-mount/shell/internal/command"
	"github.com/mirage-mount/mirage-mount/shell/internal/records"
)

// Built-ins are compiled only on use, so nothing else would show a slip in a rare one.
func TestEveryBuiltinCompiles(t *testing.T) {
	s := newSession(&command.Proc{Ctx: t.Context()})
	query, err := gojq.Parse(prelude)
	if err != nil {
		t.Fatal(err)
	}
	for _, def := range query.FuncDefs {
		c := compiler{session: s, prelude: map[string]*filter{}}
		if c.fromPrelude(def.Name, len(def.Args)) == nil || c.err != nil {
			t.Errorf("%s: %v", signature(def.Name, len(def.Args)), c.err)
		}
	}
	for name := range strings.FieldsSeq(borrowed) {
		if s.borrow(name, 0) == nil && s.borrow(name, 1) == nil && s.borrow(name, 2) == nil && s.borrow(name, 3) == nil {
			t.Errorf("gojq has no %s", name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	const text = `{"b": [1.5e300, -0, true, null, {}], "a\n": "\ud83d\ude00é\\", "b": []}`
	for end := range len(text) + 1 {
		f.Add(text[:end])
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := parseJSON(text)
		if err != nil {
			return
		}
		encoded := toJSON(v)
		d := decoder{in: records.NewReader(t.Context(), iotest.OneByteReader(strings.NewReader(encoded)))}
		if again, err := d.next(); err != nil || toJSON(again) != encoded || !json.Valid([]byte(encoded)) {
			t.Errorf("%q became %q, then %v, %v", text, encoded, again, err)
		}
	})
}
