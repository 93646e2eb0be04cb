package agenthook

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzPatch(f *testing.F) {
	f.Add("*** Begin Patch\n*** Update File: a\n@@\n x\n-y\n+z\n*** End Patch")
	f.Add("+stray\n\n  *** Add File: b")
	f.Fuzz(func(t *testing.T, patch string) {
		if uses := new(Request).patched(patch + "\n*** Delete File: last\n"); uses[len(uses)-1].Resource != "last" {
			t.Errorf("%q hides the file after it", patch)
		}
	})
}

func FuzzSettings(f *testing.F) {
	for _, seed := range []string{"", "null", "[]", `{"a":1,"a":2}`, `{"hooks":null}`, `{"hooks":{"PreToolUse":[1]}}`, `{"hooks":[]}`} {
		f.Add([]byte(seed))
	}
	agent := Agents()[0]
	f.Fuzz(func(t *testing.T, settings []byte) {
		once, err := withHook(agent, settings, "/a b/tool")
		if err != nil || once == nil {
			return
		}
		if twice, err := withHook(agent, once, "/a b/tool"); !json.Valid(once) || !strings.Contains(string(once), "'/a b/tool' hook") || twice != nil || err != nil {
			t.Errorf("%q became %s, and then %s, %v", settings, once, twice, err)
		}
	})
}
