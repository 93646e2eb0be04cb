package gitdir

import (
	"strings"
	"testing"
)

func FuzzContent(f *testing.F) {
	f.Add("pick 1234 subject\n# note", " \t")
	f.Add("gitdir: ../.git/worktrees/a\n", "")
	f.Add("[options]\n\tstrategy = ort\n", "\r")
	f.Fuzz(func(t *testing.T, text, indent string) {
		for class := range ApplyOptions + 1 {
			IsHarmless(class, []byte(text))
		}
		if target, ok := Pointer([]byte(text)); ok && !strings.HasPrefix(text, "gitdir: "+target) {
			t.Errorf("%q points to %q", text, target)
		}
		for _, step := range []string{"exec true", "x true"} {
			if todo := text + "\n" + indent + step; strings.Trim(indent, " \t\r\n") == "" && IsHarmless(Todo, []byte(todo)) {
				t.Errorf("%q passes", todo)
			}
		}
	})
}
