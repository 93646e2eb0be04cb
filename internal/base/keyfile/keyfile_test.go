package keyfile

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	for _, c := range []struct {
		format                            Format
		base, ours, theirs, want, clashes string
	}{
		{JSON, `{"a":1,"b":1}`, `{"b":2,"a":1}`, `{"a":3,"b":1,"c":4}`, `{"b":2,"a":3,"c":4}`, ""},
		{JSON, `{"a":1,"b":1}`, `{"a":2,"b":1}`, `{"a":3}`, `{"a":2}`, "a"},
		{JSON, `{"p":{"deny":["x","y"]}}`, `{"p":{"deny":["x","y","in"]}}`, `{"p":{"deny":["y","out"]}}`, `{"p":{"deny":["y","in","out"]}}`, ""},
		{JSON, `{"a":1}`, `{}`, `{"a":1,"b":2}`, `{"b":2}`, ""},
		{JSON, ``, `{/* mine */"a":1}`, "\ufeff{\"b\":2}\r\n", `{/* mine */"a":1,"b":2}`, ""},
		{TOML, "a = 1\n", "a = 1\n[p.'/x.y']\nt = true\n", "a = 20000000000\n", "a = 20000000000\n\n[p]\n[p.'/x.y']\nt = true\n", ""},
		{Lines, "[user]\nname = a\nemail = b\n", "[user]\n\tname = a\n\temail = in\n[alias]\n\ts = status\n", "[user]\nname = c\nemail = d\n[core]\npager = x\n",
			"[user]\nname = c\n\temail = in\n[alias]\n\ts = status\n[core]\npager = x\n", "[user] email"},
		{Lines, "a=1\nb=2\n", "a=1\nb=2\nmine=3\n", "b=2\nc=4\n", "b=2\nmine=3\nc=4\n", ""},
	} {
		got, clashes, err := Merge(c.format, []byte(c.base), []byte(c.ours), []byte(c.theirs))
		if err != nil || string(got) != c.want || strings.Join(clashes, ",") != c.clashes {
			t.Errorf("%q into %q: %q with clashes %q (%v), want %q with %q", c.theirs, c.ours, got, clashes, err, c.want, c.clashes)
		}
	}
}

func TestWhatIsNoTableIsRefused(t *testing.T) {
	for _, text := range []string{"[]", "text", `{"a":`, `{"a":` + strings.Repeat("[", 1<<20)} {
		if _, err := Parse(JSON, []byte(text)); err == nil {
			t.Errorf("%.20q was taken", text)
		}
	}
}

func TestSetChangesOnlyValuesThatExist(t *testing.T) {
	file, _ := Parse(JSON, []byte(`{"t": {"token": "old", "n":1}}`))
	if file.Set(Key{"t", "token"}, []byte(`"new"`)) != nil || file.Set(Key{"t", "n", "more"}, []byte("1")) == nil {
		t.Error("it took the wrong keys")
	}
	if got, _ := file.Bytes(); string(got) != `{"t": {"token": "new", "n":1}}` {
		t.Errorf("got %s", got)
	}
}

func FuzzMerge(f *testing.F) {
	f.Add(`{"a":[1],"b":{"c":1 }}`, `{"a":[2 ],"b":{"c":1,"d":1 } }`, `{"a":[1,3 ],"b":{},"e":null }`)
	f.Fuzz(func(t *testing.T, base, ours, theirs string) {
		_, _, _ = Merge(TOML, []byte(base), []byte(ours), []byte(theirs))
		_, _, _ = Merge(Lines, []byte(base), []byte(ours), []byte(theirs))
		merged, _, err := Merge(JSON, []byte(base), []byte(ours), []byte(theirs))
		if err == nil && json.Valid([]byte(ours)) && json.Valid([]byte(theirs)) && !json.Valid(merged) {
			t.Errorf("plain JSON became %q", merged)
		}
	})
}
